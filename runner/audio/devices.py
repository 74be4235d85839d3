"""Lists sound devices and finds one by name, through PyAudio."""

import contextlib
import logging
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from runner.audio.pinning import pin_streams
from runner.errors import InputError, require, suggest

HW_ADDRESS = re.compile(r"\(hw:(\d+),(\d+)\)$")


@dataclass(frozen=True)
class Device:
    index: int  # valid only while this PortAudio session lasts, so it is never stored
    name: str
    outputs: int
    inputs: int

    @property
    def hw_address(self) -> tuple[int, int] | None:
        """ALSA's numbers of card and device, if this is a card's own `hw:` device."""
        match = HW_ADDRESS.search(self.name)
        return (int(match[1]), int(match[2])) if match else None


def open_session() -> Any:
    """PortAudio, initialised, as a PyAudio object. It sees new devices only after all sessions have ended."""
    pyaudio = require("pyaudio", "booth")
    pin_streams()
    # While it probes for devices, ALSA prints a hundred harmless lines straight to descriptor 2.
    with _stderr_muted():
        return pyaudio.PyAudio()


@contextlib.contextmanager
def _stderr_muted() -> Iterator[None]:
    """Another thread's warnings wait meanwhile, or they would be lost."""
    handlers = [*logging.getLogger("hearsteer").handlers, *logging.getLogger().handlers, logging.lastResort]
    with contextlib.ExitStack() as stack:
        for handler in filter(None, handlers):
            handler.acquire()
            stack.callback(handler.release)
        saved, nowhere = os.dup(2), os.open(os.devnull, os.O_WRONLY)
        os.dup2(nowhere, 2)
        try:
            yield
        finally:
            os.dup2(saved, 2)
            os.close(saved)
            os.close(nowhere)


@contextlib.contextmanager
def portaudio_session() -> Iterator[Any]:
    session = open_session()
    try:
        yield session
    finally:
        session.terminate()


def list_devices(session: Any) -> list[Device]:
    infos = map(session.get_device_info_by_index, range(session.get_device_count()))
    return [
        Device(info["index"], info["name"], info["maxOutputChannels"], info["maxInputChannels"])
        for info in infos
    ]


def find_output(devices: list[Device], name: str) -> Device:
    return _find([device for device in devices if device.outputs >= 2], name, "stereo output")


def find_input(devices: list[Device], name: str) -> Device:
    return _find([device for device in devices if device.inputs], name, "sound input")


def namesakes(devices: list[Device], name: str) -> list[Device]:
    """The other stereo outputs of the same model, whose names differ only in the card's number."""
    same_model = [device for device in devices if _lasting(device.name) == _lasting(name)]
    return [device for device in same_model if device.outputs >= 2 and device.name != name]


def _find(devices: list[Device], name: str, kind: str) -> Device:
    """The device of that name, or the only one whose name contains it. A card goes before its aliases."""
    if not devices:
        raise InputError(f"There is no {kind}. Is the sound card plugged in, and not in use?")
    matches = [device for device in devices if device.name == name]
    # ALSA's "sysdefault" is another device than "default", at another level.
    if not matches and name.strip() not in ("default", ""):
        matches = [device for device in devices if name.lower() in device.name.lower()]
        matches = [device for device in matches if device.hw_address] or matches
        matches = matches or [device for device in devices if _lasting(device.name) == _lasting(name)]
    if not matches:
        raise InputError(f"No {kind} is called '{name}'. {suggest(name, (item.name for item in devices))}")
    if len(matches) > 1:
        raise InputError(
            f"'{name}' could be any of: {', '.join(item.name for item in matches)}. Name one of them."
        )
    return matches[0]


def _lasting(name: str) -> str:
    """Without the card's number, which can change whenever it is plugged in."""
    return re.sub(r"\(hw:\d+,", "(hw:,", name)
