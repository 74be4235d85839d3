"""Keeps a stream on the sink where it began.

When a sink goes, a sound server moves its streams to another, with the sound that they have queued. Nobody
who is told of that afterwards can take the sound back. A pinned stream ends instead.
"""

import contextlib
import ctypes
import os
import re
from collections.abc import Iterator
from pathlib import Path

from calibration import Hardware
from rtcore import pulse_pin
from runner.audio.system import UnreadablePath, ask

PIPEWIRE_PIN = "node.dont-reconnect=true"


def pin_streams() -> None:
    """Call this before ALSA loads its plugins. It holds for the rest of the process."""
    ctypes.CDLL(pulse_pin.__file__, ctypes.RTLD_GLOBAL)
    properties = os.environ.get("PIPEWIRE_PROPS", "").strip().removeprefix("{").removesuffix("}")
    if PIPEWIRE_PIN not in properties:
        os.environ["PIPEWIRE_PROPS"] = f"{{ {properties} {PIPEWIRE_PIN} }}"


def pin_pulse_plugin() -> bool:
    """Pin the streams of ALSA's pulse plugin from now on, and return False if PipeWire serves it.

    On a busy machine PipeWire may refuse a pinned stream of that plugin, and PortAudio then hangs as it
    starts. So there it is not pinned, and must not be used to measure.
    """
    server = ""
    if b"libpulse" in Path("/proc/self/maps").read_bytes():  # or asking could start a server
        with contextlib.suppress(UnreadablePath):
            server = ask("pactl", "info")
    switch = ctypes.c_int.in_dll(ctypes.CDLL(pulse_pin.__file__), "hearsteer_pins_streams")
    switch.value = bool(server) and "(on PipeWire" not in server
    return "(on PipeWire" not in server


@contextlib.contextmanager
def aimed_at(calibrated: Hardware | None) -> Iterator[None]:
    """Under PipeWire, a stream that is opened meanwhile asks for the calibrated sink by its name.

    Otherwise WirePlumber 0.5 links a pinned stream to each new default sink as well, which pactl hides.
    """
    sink = re.fullmatch(r"sink '(.*)' of the sound server", calibrated.card if calibrated else "")
    if sink is None or "PIPEWIRE_NODE" in os.environ:
        yield
        return
    os.environ["PIPEWIRE_NODE"] = sink[1]
    try:
        yield
    finally:
        del os.environ["PIPEWIRE_NODE"]
