"""The real output: one PortAudio stream that stays open, fed by the core's callback."""

import contextlib
import time

from calibration import RATE_HZ, SafeSound
from rtcore.playback import Player
from runner.audio.devices import find_output, list_devices, portaudio_session
from runner.audio.portaudio import Stream
from runner.errors import DeviceLost

BUFFER_FRAMES = 256
LATENCY_S = 0.05  # a Raspberry Pi underruns at PortAudio's default; timing does not depend on it
STALL_S = 2.0
SETTLE_S = 0.5  # a stream's first timestamps are wrong

# A lost device's stream cannot be closed without the risk of a hang, and its callback may run again.
_abandoned: list[object] = []


class SoundCard:
    def __init__(self, device_name: str) -> None:
        self._session = contextlib.ExitStack()
        device = find_output(list_devices(self._session.enter_context(portaudio_session())), device_name)
        self._player = player = Player(RATE_HZ, LATENCY_S)
        self._stream = Stream(
            device.index, RATE_HZ, BUFFER_FRAMES, LATENCY_S, player.callback_address, player.state_address
        )
        self.description = f"{device.name}, {RATE_HZ} Hz, latency {1000 * self._stream.latency_s:.0f} ms"
        # A gap is noticed only once the device's queue has drained, and a few callbacks have confirmed it.
        self._notice_frames = round(self._stream.latency_s * RATE_HZ) + 4 * BUFFER_FRAMES
        self._length = 0
        self._intact: bool | None = None
        self._stopped = self._lost = False
        self._seen_frames, self._seen_s = 0, self.now()
        self._wait_for_frame(round(SETTLE_S * RATE_HZ))

    def now(self) -> float:
        return time.clock_gettime(time.CLOCK_MONOTONIC)

    def play(self, sound: SafeSound, not_before_s: float) -> None:
        self._length, self._intact, self._stopped = len(sound.samples), None, False
        self._player.schedule(sound.samples, not_before_s)

    def poll(self) -> float | None:
        frames, now = self._player.frames, self.now()
        if frames != self._seen_frames:
            self._seen_frames, self._seen_s = frames, now
        elif now - self._seen_s > STALL_S:
            self._lost = True
            raise DeviceLost("The sound card stopped playing.")
        if self._player.start is None:
            return None
        first_frame, onset_s = self._player.start
        if self._intact is None and frames >= first_frame + self._length + self._notice_frames:
            self._intact = self._player.last_dropout_frame < first_frame
        return onset_s

    def was_intact(self) -> bool:
        while self._intact is None and not self._stopped:
            time.sleep(0.002)
            self.poll()
        return bool(self._intact)

    def stop(self) -> None:
        self._stopped = True
        self._player.stop()

    def close(self) -> None:
        self.stop()
        with contextlib.suppress(DeviceLost):
            self._wait_for_frame(self._player.frames + 2 * self._notice_frames)  # lets the fade be heard
        if self._lost:
            _abandoned.append(self)
        else:
            self._stream.close()
            self._session.close()

    def _wait_for_frame(self, frame: int) -> None:
        while self._player.frames < frame:
            time.sleep(0.005)
            self.poll()
