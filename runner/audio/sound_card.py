"""The real output: one PortAudio stream that stays open, fed by the core's callback."""

import contextlib
import hashlib
import os
import socket
import threading
import time

from calibration import RATE_HZ, Calibration, CalibrationError, Hardware, SafeSound
from rtcore.playback import Player
from runner.audio import DriverStuck
from runner.audio.devices import find_output, list_devices, open_session
from runner.audio.hardware import check_hardware, find_hardware
from runner.audio.portaudio import Stream
from runner.audio.priority import SOUND_PRIORITY, real_time
from runner.errors import DeviceLost, InputError

BUFFER_FRAMES = 256
LATENCY_S = 0.05  # a Raspberry Pi underruns at PortAudio's default; timing does not depend on it
STALL_S = 2.0
SETTLE_S = 0.5  # a stream's first timestamps are wrong
RETRY_S = 1.0
STUCK_S = 600.0

# A running callback writes to its player, so none may be collected before its stream is closed.
_in_use: set[Player] = set()


class Connection:
    """One opening of the device, with the callback's state. Closing it can hang if the device is frozen."""

    def __init__(self, device_name: str, calibrated: Hardware | None) -> None:
        with contextlib.ExitStack() as stack:
            session = open_session()
            stack.callback(session.terminate)
            device = find_output(list_devices(session), device_name)
            self.player = player = Player(RATE_HZ, LATENCY_S)
            _in_use.add(player)
            stack.callback(_in_use.discard, player)
            addresses = player.callback_address, player.state_address
            # Unlike PortAudio's own option, this also reaches the threads of ALSA's plugins.
            with real_time(SOUND_PRIORITY) as self.is_real_time:
                stream = Stream(device.index, RATE_HZ, BUFFER_FRAMES, LATENCY_S, *addresses)
            stack.callback(stream.close)
            self.name, self.latency_s = device.name, stream.latency_s
            self.hardware = find_hardware()
            check_hardware(self.hardware, calibrated)
            self.close = stack.pop_all().close
        self._seen_frames, self._seen_s = 0, time.monotonic()

    def is_alive(self) -> bool:
        frames, now = self.player.frames, time.monotonic()
        if frames != self._seen_frames:
            self._seen_frames, self._seen_s = frames, now
        return now - self._seen_s <= STALL_S

    def reaches(self, frame: int) -> bool:
        while self.player.frames < frame and self.is_alive():
            time.sleep(0.005)
        return self.player.frames >= frame


class SoundCard:
    """After a loss it reopens the device by itself, and accepts it only with the same mixer and format."""

    def __init__(self, device_name: str, calibrated: Hardware | None = None) -> None:
        self._trouble: str | None = None
        self._closed = threading.Event()
        self._busy_since_s: float | None = None  # while a call into the driver has not returned
        self._length = 0
        self._intact: bool | None = None
        self._stopped = False
        self._connection = connection = Connection(device_name, calibrated)
        self.name, self.hardware = connection.name, connection.hardware
        try:
            self._claim = _claim(self.hardware.card if self.hardware else self.name)
        except InputError:
            connection.close()
            raise
        self.description = f"{self.name}, {RATE_HZ} Hz, latency {1000 * connection.latency_s:.0f} ms"
        self.description += ", real-time priority" if connection.is_real_time else ""
        if not connection.reaches(round(SETTLE_S * RATE_HZ)):
            self.close()
            raise InputError(f"The sound device '{self.name}' opened, but does not play. Plug it in again.")

    def now(self) -> float:
        return time.clock_gettime(time.CLOCK_MONOTONIC)

    def play(self, sound: SafeSound, not_before_s: float) -> None:
        self.poll()
        while self._connection.player.busy:  # with the last sound's fade or ringing
            time.sleep(0.002)
            self.poll()
        self._length, self._intact, self._stopped = len(sound.samples), None, False
        self._connection.player.schedule(sound.samples, not_before_s)

    def poll(self) -> float | None:
        if self._trouble is None and not self._connection.is_alive():
            self.stop()
            self._trouble = "The sound card stopped playing."
            threading.Thread(target=self._reconnect, daemon=True).start()
        if trouble := self._trouble:
            if (since_s := self._busy_since_s) and self.now() - since_s > STUCK_S:
                raise DriverStuck("The sound card's driver has hung.")
            raise DeviceLost(trouble)
        player = self._connection.player
        if player.start is None:
            return None
        first_frame, onset_s = player.start
        if self._intact is None and player.frames >= first_frame + self._length + self._notice_frames:
            self._intact = player.last_dropout_frame < first_frame and not player.was_cut
        return onset_s

    def was_intact(self) -> bool:
        while self._intact is None and not self._stopped:
            time.sleep(0.002)
            self.poll()
        return bool(self._intact)

    def stop(self) -> None:
        self._stopped = True
        self._connection.player.stop()

    def close(self) -> None:
        self.stop()
        self._closed.set()
        if self._trouble is None:
            connection = self._connection
            if connection.reaches(connection.player.frames + 2 * self._notice_frames):  # lets the fade sound
                connection.close()
            else:
                threading.Thread(target=self._reconnect, daemon=True).start()
        self._claim.close()

    @property
    def _notice_frames(self) -> int:
        """A gap is noticed only once the device's queue has drained, and a few callbacks confirm it."""
        return round(self._connection.latency_s * RATE_HZ) + 4 * BUFFER_FRAMES

    def _reconnect(self) -> None:
        """In a thread of its own, since any call into the driver may hang."""
        self._busy_since_s = self.now()
        self._connection.close()
        while not self._closed.wait(RETRY_S):
            self._busy_since_s = self.now()
            try:
                connection = Connection(self.name, self.hardware)
            except CalibrationError as error:
                self._trouble = str(error)
            except InputError:
                continue
            else:
                if connection.reaches(round(SETTLE_S * RATE_HZ)) and not self._closed.is_set():
                    self._connection, self._trouble = connection, None
                    return
                connection.close()


def open_calibrated(calibration: Calibration) -> SoundCard:
    return SoundCard(calibration.device, calibration.hardware)


def _claim(card: str) -> socket.socket:
    """A sound server would mix two runs. An abstract socket is a lock across users that leaves no file."""
    where = [card] + [os.environ.get(name) for name in ("ALSA_CONFIG_PATH", "PULSE_SERVER")]
    claim = socket.socket(socket.AF_UNIX)
    try:
        claim.bind(f"\0hearsteer-{hashlib.sha256(repr(where).encode()).hexdigest()}")
    except OSError:
        claim.close()
        raise InputError(f"Another run is playing through {card}. Stop that one first.") from None
    return claim
