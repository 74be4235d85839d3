from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click

from hearsteer.cli.options import FILE_OR_FOLDER, json_option
from hearsteer.cli.output import print_json, print_table, rarely_collecting
from hearsteer.cli.reading_options import reading_options

if TYPE_CHECKING:
    from hearsteer.io.formats.reading import Reading


@click.command("fit")
@click.argument("files", nargs=-1, required=True, type=FILE_OR_FOLDER)
@click.option("--study", help="Whose model to fit.  [default: the one in the log]")
@click.option("--listener", metavar="ID", help="Picks one, where the files hold several.")
@click.option(
    "--estimator",
    type=click.Choice(["posterior", "parabola"]),
    default="posterior",
    show_default=True,
    help="The parabola is the published estimator, and the weaker one.",
)
@click.option(
    "--function",
    type=click.Choice(["cumulative_normal", "logistic"]),
    default="cumulative_normal",
    show_default=True,
    help="For other programs' files without a study.",
)
@click.option(
    "--percent",
    type=float,
    multiple=True,
    help="Also give the thresholds at this percentage correct. A table of thresholds tracks it.",
)
@click.option(
    "--long-term/--this-day", default=None, help="Whether a single day's intervals hold for other days too."
)
@rarely_collecting()
@reading_options
@json_option
def command(
    files: tuple[Path, ...],
    study: str | None,
    listener: str | None,
    estimator: Literal["posterior", "parabola"],
    function: Literal["cumulative_normal", "logistic"],
    percent: tuple[float, ...],
    long_term: bool | None,
    reading: "Reading",
    as_json: bool,
) -> None:
    """Estimate a listener's parameters from logs, tables or other programs' files."""
    from hearsteer.analysis.fitting import fit
    from hearsteer.report.estimate_table import estimate_table

    result = fit(
        files,
        study,
        listener=listener,
        estimator=estimator,
        reading=reading,
        function=function,
        percent=percent,
        long_term=long_term,
    )
    if as_json:
        print_json(result)
    else:
        lapse = {"lapse rate": result.lapse} if result.lapse else {}
        print_table(*estimate_table(result.estimates | lapse | result.habits, units=result.units))
        click.echo(f"\nCounted trials: {result.trials}" if result.trials else "\nFrom the stored thresholds")
