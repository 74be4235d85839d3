"""Response boxes: what the listener presses, and what they are shown."""

import functools
import importlib

from runner.boxes.base import Box, Cue
from runner.boxes.keys import OWN_EDITING, ButtonMap
from runner.boxes.plugged import PluggedBox
from runner.errors import InputError
from runner.plugins import open_own

__all__ = ["Box", "Cue", "mapped_buttons", "open_box"]

# Loaded on use, since an analysis PC may have neither terminals nor serial ports of this kind.
DRIVERS = {
    "serial": ("plain_serial", "PlainSerial"),
    "xid": ("xid", "Xid"),
    "srbox": ("srbox", "SrBox"),
    "evdev": ("evdev", "Evdev"),
}


def mapped_buttons(name: str) -> tuple[int, ...]:
    """The only buttons that a box of that name can give, or none if its map does not say."""
    return () if name.rpartition(":")[0].endswith(".py") else ButtonMap(name.split(",")[1:]).mapped


def open_box(name: str, may_be_absent: bool = False) -> Box:
    """`name` is as on the command line: "keyboard" or "KIND:PORT", then any ",KEY=BUTTON" pairs.

    A lab's own is "file.py:Class".
    """
    if name.rpartition(":")[0].endswith(".py"):
        return open_own(name, Box)
    device, *pairs = name.split(",")
    kind, _, port = device.partition(":")
    buttons = ButtonMap(pairs, OWN_EDITING.get(kind))
    if device == "keyboard":
        from runner.boxes.keyboard import Keyboard

        return Keyboard(buttons)
    if kind not in DRIVERS or not port:
        raise InputError(
            f"'{name}' is no response box. Use keyboard, serial:PORT, xid:PORT, srbox:PORT or evdev:PATH, "
            "as in serial:/dev/ttyUSB0."
        )
    module, driver = DRIVERS[kind]
    connect = functools.partial(getattr(importlib.import_module(f"{__name__}.{module}"), driver), port)
    return PluggedBox(name, connect, buttons, may_be_absent)
