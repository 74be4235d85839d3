"""Lists sound devices and finds one by name, through PyAudio."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from runner.errors import InputError, require, suggest


@dataclass(frozen=True)
class Device:
    index: int  # valid only while this PortAudio session lasts, so it is never stored
    name: str
    outputs: int
    inputs: int


@contextlib.contextmanager
def portaudio_session() -> Iterator[Any]:
    """PortAudio, initialised, as a PyAudio object."""
    pyaudio = require("pyaudio", "booth")
    # While it probes for devices, ALSA prints a hundred harmless lines straight to descriptor 2.
    saved, nowhere = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 2)
    try:
        session = pyaudio.PyAudio()
    finally:
        os.dup2(saved, 2)
        os.close(saved)
        os.close(nowhere)
    yield session
    # Not reached after an error: terminating can hang on a frozen device.
    session.terminate()


def list_devices(session: Any) -> list[Device]:
    infos = map(session.get_device_info_by_index, range(session.get_device_count()))
    return [
        Device(info["index"], info["name"], info["maxOutputChannels"], info["maxInputChannels"])
        for info in infos
    ]


def find_output(devices: list[Device], name: str) -> Device:
    """The stereo output of that name, or the only one whose name contains it."""
    stereo = [device for device in devices if device.outputs >= 2]
    if not stereo:
        raise InputError("There is no stereo sound output. Is the sound card plugged in, and not in use?")
    matches = [device for device in stereo if device.name == name]
    # ALSA's "sysdefault" is another device than "default", at another level.
    if not matches and name != "default":
        matches = [device for device in stereo if name.lower() in device.name.lower()]
    if not matches:
        raise InputError(
            f"No stereo output is called '{name}'. {suggest(name, (item.name for item in stereo))}"
        )
    if len(matches) > 1:
        raise InputError(
            f"'{name}' could be any of: {', '.join(item.name for item in matches)}. Name one of them."
        )
    return matches[0]
