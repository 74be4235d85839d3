"""Response boxes: what the listener presses, and what they are shown."""

from runner.boxes.base import Box, Cue
from runner.errors import InputError

__all__ = ["Box", "Cue", "open_box"]


def open_box(name: str) -> Box:
    """`name` is as on the command line: "keyboard" or "serial:PORT"."""
    kind, _, port = name.partition(":")
    if name == "keyboard":
        from runner.boxes.keyboard import Keyboard

        return Keyboard()
    if kind == "serial" and port:
        from runner.boxes.plain_serial import PlainSerialBox

        return PlainSerialBox(port)
    raise InputError(
        f"'{name}' is no response box. Use 'keyboard', or 'serial:PORT' as in serial:/dev/ttyUSB0."
    )
