"""Options that the booth's commands share."""

import math
import re
from pathlib import Path
from typing import Any

import click

from hearsteer.cli.options import FOLDER

BOX_HELP = (
    "keyboard, serial:PORT, xid:PORT, srbox:PORT, evdev:PATH, or your own as FILE.py:CLASS. "
    "Map buttons as in xid:PORT,1=2,5=stop."
)
UNWEIGHTED = re.compile(r"\s*dB[\s(]*(SPL|Z|lin)?[\s)]*$", re.IGNORECASE)
WEIGHTED = re.compile(r"dB[\s(]*[AC]", re.IGNORECASE)


class Decibels(click.FloatRange):
    name = "level in dB"

    def get_metavar(self, *_: Any, **__: Any) -> str:
        return "DB"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        """As a meter shows it, with a decimal comma or a unit. NaN would pass every range."""
        text: Any = UNWEIGHTED.sub("", str(value)).replace(",", ".")
        if WEIGHTED.search(text):
            self.fail(f"{value} is weighted. Set the meter to Z (flat), or low tones would play too loud.")
        level = super().convert(text, param, ctx)
        if math.isnan(level):
            self.fail(f"{value} is not a number.", param, ctx)
        return level


own_output_option = click.option(
    "--output", metavar="FILE.py:CLASS", help="A lab's own output, in place of the sound card."
)
calibration_option = click.option(
    "--calibration", required=True, type=click.Path(path_type=Path), help="A file from `hearsteer calibrate`."
)
data_option = click.option(
    "--data", type=FOLDER, default="data", show_default=True, help="Folder for the logs and the queue."
)
