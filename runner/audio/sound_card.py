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
from runner.audio.alsa import UNIT
from runner.audio.alsa_plugins import plugin_gains
from runner.audio.devices import find_output, list_devices, namesakes, open_session, portaudio_session
from runner.audio.hardware import find_path, open_sound_files, with_outputs
from runner.audio.pinning import aimed_at, pin_pulse_plugin
from runner.audio.portaudio import Stream
from runner.audio.priority import GUARD_PRIORITY, SOUND_PRIORITY, real_time, start_thread
from runner.audio.watch import PathWatch
from runner.errors import DeviceLost, InputError

BUFFER_FRAMES = 256
LATENCY_S = 0.05  # a Raspberry Pi underruns at PortAudio's default; timing does not depend on it
STALL_S = 2.0
ROUTED_S = 0.15  # by then a sound server has given the stream its sink and volume
SETTLE_S = 0.5  # a stream's first timestamps are wrong
EVENT_DELAY_S = 0.05  # a sound server may tell of a change this long after it took effect
RETRY_S = 1.0
STUCK_S = 600.0

# A running callback writes to its player, so none may be collected before its stream is closed.
_in_use: set[Player] = set()


class Connection:
    """One opening of the device, with the callback's state. Closing it can hang if the device is frozen."""

    def __init__(self, device_name: str, calibrated: Hardware | None, watched: bool, outputs: int) -> None:
        with contextlib.ExitStack() as stack:
            session = open_session()
            stack.callback(session.terminate)
            device = find_output(list_devices(session), device_name)
            if device.outputs < outputs:
                raise InputError(f"'{device.name}' has {device.outputs} outputs, and {outputs} are needed.")
            self.player = player = Player(RATE_HZ, LATENCY_S, outputs)
            _in_use.add(player)
            stack.callback(_in_use.discard, player)
            addresses = player.callback_address, player.state_address
            gains = {}
            if not device.hw_address:
                pins_pulse = pin_pulse_plugin()
                gains = plugin_gains(device.name, pins_pulse) if watched else {}
            other_files = open_sound_files()
            # Unlike PortAudio's own option, this also reaches the threads of ALSA's plugins.
            with aimed_at(calibrated), real_time(SOUND_PRIORITY) as self.is_real_time:
                stream = Stream(device.index, RATE_HZ, BUFFER_FRAMES, LATENCY_S, *addresses, outputs)
            stack.callback(stream.close)
            guard = start_thread(player.guard, GUARD_PRIORITY)
            stack.callback(guard.join)
            stack.callback(player.end_guard)
            self.name, self.latency_s = device.name, stream.latency_s
            self._seen_frames, self._seen_s = 0, time.monotonic()
            self._wait_for_stream(ROUTED_S)
            self.watch: PathWatch | None = None
            if watched:
                files = [file for _, file in open_sound_files() - other_files]
                self.watch = PathWatch(
                    lambda: with_outputs(find_path(files, gains), outputs), calibrated, player
                )
                stack.callback(self.watch.close)
            self._wait_for_stream(SETTLE_S)
            self.close = stack.pop_all().close

    def is_alive(self) -> bool:
        frames, now = self.player.frames, time.monotonic()
        if frames != self._seen_frames:
            self._seen_frames, self._seen_s = frames, now
        return now - self._seen_s <= STALL_S

    def reaches(self, frame: int) -> bool:
        while self.player.frames < frame and self.is_alive():
            time.sleep(0.005)
        return self.player.frames >= frame

    def failure(self) -> str | None:
        """Why the device must be opened again, if it must."""
        if self.watch and self.watch.failure:
            return self.watch.failure
        return None if self.is_alive() else "The sound card stopped playing."

    def _wait_for_stream(self, played_s: float) -> None:
        if not self.reaches(round(played_s * RATE_HZ)):
            raise InputError(f"The sound device '{self.name}' opened, but does not play. Plug it in again.")


def connect(device_name: str, calibrated: Hardware | None, watched: bool, outputs: int = 2) -> Connection:
    """Open the device, or else a namesake: another card of its model may have taken its number."""
    try:
        return Connection(device_name, calibrated, watched, outputs)
    except (CalibrationError, InputError) as error:
        if calibrated is None or UNIT not in calibrated.mixer:  # then any of them could pass for it
            raise
        errors = [error]
    with portaudio_session() as session:
        others = namesakes(list_devices(session), device_name)
    for device in others:
        try:
            return Connection(device.name, calibrated, watched, outputs)
        except CalibrationError as error:
            errors.append(error)
    # What is wrong with the calibrated card says more than that another card is not it.
    of_its_own = [error for error in errors if isinstance(error, CalibrationError) and UNIT not in str(error)]
    raise (of_its_own or errors)[0]


class SoundCard:
    """Plays only while the path to the ear is as it was at the opening, and reopens a lost device by itself.

    Parameters
    ----------
    device_name
        The device's name, or a part of it.
    calibrated
        What the path must be at the opening.
    watched
        False leaves the path unread and the volume free, which suits only sound that measures nothing.
    outputs
        How many of the card's to open. Those that a sound leaves out are silent.
    """

    def __init__(
        self, device_name: str, calibrated: Hardware | None = None, watched: bool = True, outputs: int = 2
    ) -> None:
        if outputs > 2 and not watched:
            raise CalibrationError("Named channels need a path that is watched, or they could reach an ear.")
        self._watched, self._outputs = watched, outputs
        self._trouble: str | None = None
        self._closed = threading.Event()
        self._busy_since_s: float | None = None  # while a call into the driver has not returned
        self._length = 0
        self._intact: bool | None = None
        self._stopped = False
        self._connection = connection = connect(device_name, calibrated, watched, outputs)
        self.name = connection.name
        self.hardware = connection.watch.path.hardware if connection.watch else None
        self.hw_address = connection.watch.path.hw_address if connection.watch else None
        try:
            self._claim = _claim(self.hardware.card if self.hardware else self.name)
        except InputError:
            connection.close()
            raise
        self.description = f"{self.name}, {RATE_HZ} Hz, latency {1000 * connection.latency_s:.0f} ms"
        self.description += ", real-time priority" if connection.is_real_time else ""

    def now(self) -> float:
        return time.clock_gettime(time.CLOCK_MONOTONIC)

    def play(self, sound: SafeSound, not_before_s: float) -> None:
        self.poll()
        while self._connection.player.busy:  # with the last sound's fade or ringing
            time.sleep(0.002)
            self.poll()
        self._length, self._intact, self._stopped = len(sound.samples), None, False
        self._connection.player.schedule(sound.samples, not_before_s)

    def play_background(self, loop: SafeSound, for_s: float) -> None:
        self.poll()
        while self._connection.player.loop_busy:
            self.keep_background(0)
            time.sleep(0.002)
            self.poll()
        self._connection.player.loop(loop.samples, for_s)

    def keep_background(self, for_s: float) -> bool:
        return self._connection.player.keep_looping(for_s)

    def background_frame(self) -> int | None:
        player = self._connection.player
        return player.loop_position(player.start[0], self._length) if player.start else None

    def poll(self) -> float | None:
        if self._trouble is None and (failure := self._connection.failure()):
            self.stop()
            self._trouble = failure
            threading.Thread(target=self._reconnect, daemon=True).start()
        if trouble := self._trouble:
            if (since_s := self._busy_since_s) and self.now() - since_s > STUCK_S:
                raise DriverStuck("The sound card's driver has hung.")
            raise DeviceLost(trouble)
        watch = self._connection.watch
        if watch and (change := watch.take_change()):
            self.stop()
            raise DeviceLost(change)
        start = self._connection.player.start
        if start is None:
            return None
        if self._intact is None:
            self._intact = self._judge(*start)
        return start[1]

    def was_intact(self) -> bool:
        while self._intact is None and not self._stopped:
            time.sleep(0.002)
            self.poll()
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
            if connection.reaches(connection.player.frames + self._notice_frames):  # lets the fade sound
                connection.close()
            else:
                threading.Thread(target=self._reconnect, daemon=True).start()
        self._claim.close()

    def _judge(self, first_frame: int, onset_s: float) -> bool | None:
        """Whether the sound was intact, or None while a gap or a change could still come to light."""
        player, watch = self._connection.player, self._connection.watch
        if player.frames < first_frame + self._length + self._notice_frames:
            return None
        if watch and watch.seen_until_s < onset_s + self._length / RATE_HZ + EVENT_DELAY_S:
            return None
        if watch and watch.disturbed_s >= onset_s:
            return False
        return player.last_dropout_frame < first_frame and not player.was_cut

    @property
    def _notice_frames(self) -> int:
        """A gap is noticed only once the device's queue has drained, and three timestamps confirm it.

        There is one for each period, and PortAudio's latency is three periods. The queue is longer than that.
        """
        return self._connection.player.queued_frames + round(self._connection.latency_s * RATE_HZ)

    def _reconnect(self) -> None:
        """In a thread of its own, since any call into the driver may hang."""
        self._busy_since_s = self.now()
        self._connection.close()
        while not self._closed.wait(RETRY_S):
            self._busy_since_s = self.now()
            try:
                connection = connect(self.name, self.hardware, self._watched, self._outputs)
            except CalibrationError as error:
                self._trouble = str(error)
            except InputError:
                continue
            else:
                if not self._closed.is_set():
                    self._connection, self._trouble = connection, None
                    return
                connection.close()


def open_calibrated(calibration: Calibration, watched: bool = True) -> SoundCard:
    # Outputs come in pairs, and a sound server would take a third channel for a centre, and mix it.
    outputs = calibration.outputs + calibration.outputs % 2
    return SoundCard(calibration.device, calibration.hardware, watched, outputs)


def hw_device_behind(device_name: str) -> str | None:
    """The name of the card's own `hw:` device that a name such as `default` leads to.

    This opens the device for a moment. It gives None if there is no such card, or a sound server holds it.
    """
    with portaudio_session() as session:
        devices = list_devices(session)  # first, since a card that plays is not listed
    if (named := find_output(devices, device_name)).hw_address:
        return named.name
    with contextlib.closing(SoundCard(device_name)) as card:
        address = card.hw_address
    own = [device.name for device in devices if device.hw_address == address and device.outputs >= 2]
    return own[0] if address and own else None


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
