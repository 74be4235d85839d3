"""Options that the booth's commands share."""

import math
from pathlib import Path
from typing import Any

import click

from hearsteer.cli.options import FOLDER

BOX_HELP = "keyboard, serial:PORT, xid:PORT, srbox:PORT or evdev:PATH. Map buttons as in xid:PORT,1=2,5=stop."


class Decibels(click.FloatRange):
    name = "dB"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        """NaN passes every range, and a decimal comma is what many meters show."""
        text: Any = str(value).replace(",", ".")
        level = super().convert(text, param, ctx)
        if math.isnan(level):
            self.fail(f"{value} is not a number.", param, ctx)
        return level


calibration_option = click.option(
    "--calibration", required=True, type=click.Path(path_type=Path), help="A file from `hearsteer calibrate`."
)
data_option = click.option(
    "--data", type=FOLDER, default="data", show_default=True, help="Folder for the logs and the queue."
)
cap_option = click.option(
    "--cap-db-spl",
    type=Decibels(0, 120),
    help="This listener's own cap, if lower than the booth's. It holds until another is given.",
)
