"""Records one channel of a sound input through PyAudio, for calibration and the daily check."""

import time
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from calibration import RATE_HZ
from runner.audio.devices import find_input, list_devices, open_session
from runner.audio.priority import SOUND_PRIORITY, real_time
from runner.errors import InputError, require

BUFFER_FRAMES = 2048
SETTLE_S = 0.5  # a stream's first timestamps are wrong
PATIENCE_S = 3.0


@dataclass(frozen=True)
class Recording:
    samples: NDArray
    start_s: float  # of the first sample, on the monotonic clock
    intact: bool


class Recorder:
    """The stream stays open, and what it brings is kept from `start` to `finish`."""

    def __init__(self, device_name: str, channel: int = 1) -> None:
        self._pyaudio = require("pyaudio", "booth")
        self._channel = channel
        self._blocks: list[tuple[bytes, float, int]] | None = None
        self._session = open_session()
        try:
            self._open(device_name)
        except BaseException:
            self._session.terminate()
            raise
        time.sleep(SETTLE_S)

    def start(self) -> None:
        self._blocks = []

    def finish(self, at_s: float) -> Recording:
        """Waits until the sound of that moment has come in."""
        blocks = self._blocks
        assert blocks is not None
        while not blocks or blocks[-1][1] < at_s:
            if time.monotonic() > at_s + PATIENCE_S:
                raise InputError(f"The sound input '{self.name}' brings nothing. Plug it in again.")
            time.sleep(0.01)
        self._blocks = None
        data, times_s, flags = zip(*blocks[:], strict=True)
        samples = np.frombuffer(b"".join(data), np.float32).reshape(-1, self._channels)[:, self._channel - 1]
        # This callback needs the GIL, so some of its stamps are late.
        start_s = np.median(np.array(times_s) - np.arange(len(times_s)) * BUFFER_FRAMES / RATE_HZ)
        return Recording(samples.astype(float), float(start_s), not any(flags))

    def close(self) -> None:
        self._session.terminate()

    def _open(self, device_name: str) -> None:
        device = find_input(list_devices(self._session), device_name)
        if self._channel > device.inputs:
            raise InputError(f"'{device.name}' has {device.inputs} inputs, so no channel {self._channel}.")
        # A sound server would mix two channels down if asked for one.
        self.name, self._channels = device.name, min(max(self._channel, 2), device.inputs)
        try:
            with real_time(SOUND_PRIORITY - 1):
                self._session.open(
                    rate=RATE_HZ,
                    channels=self._channels,
                    format=self._pyaudio.paFloat32,
                    input=True,
                    input_device_index=device.index,
                    frames_per_buffer=BUFFER_FRAMES,
                    stream_callback=self._take,
                )
        except OSError as error:
            raise InputError(f"'{device.name}' cannot record at 48 kHz. PortAudio says: {error}.") from None

    def _take(self, data: bytes, frames: int, times: dict[str, float], flags: int) -> tuple[None, int]:
        stamped = times["input_buffer_adc_time"] > 0 and times["current_time"] > 0
        age_s = times["current_time"] - times["input_buffer_adc_time"] if stamped else frames / RATE_HZ
        if (blocks := self._blocks) is not None:
            blocks.append((data, time.monotonic() - age_s, flags))
        return None, self._pyaudio.paContinue
