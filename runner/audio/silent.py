"""An output that makes no sound. Its clock moves only when a simulated box moves it."""

from calibration import SafeSound


class SilentOutput:
    description = "silent"

    def __init__(self) -> None:
        self.time_s = 0.0
        self._onset_s: float | None = None

    def now(self) -> float:
        return self.time_s

    def play(self, sound: SafeSound, not_before_s: float) -> None:
        self._onset_s = max(not_before_s, self.time_s)

    def poll(self) -> float | None:
        return self._onset_s

    def was_intact(self) -> bool:
        return True

    def stop(self) -> None:
        pass

    def close(self) -> None:
        pass
