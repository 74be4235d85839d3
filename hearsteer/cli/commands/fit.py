from pathlib import Path
from typing import Literal

import click

from hearsteer.cli.options import INPUT_FILE, json_option
from hearsteer.cli.output import print_json, print_table


@click.command("fit")
@click.argument("files", nargs=-1, required=True, type=INPUT_FILE)
@click.option("--study", help="Whose model to fit.  [default: the one in the log]")
@click.option("--listener", metavar="ID", help="Picks one, where the files hold several.")
@click.option(
    "--estimator",
    type=click.Choice(["posterior", "parabola"]),
    default="posterior",
    show_default=True,
    help="The parabola is the published estimator, and the weaker one.",
)
@json_option
def command(
    files: tuple[Path, ...],
    study: str | None,
    listener: str | None,
    estimator: Literal["posterior", "parabola"],
    as_json: bool,
) -> None:
    """Estimate a listener's parameters from logs or tables of trials."""
    from hearsteer.results.fitting import fit
    from hearsteer.results.summary import estimate_table

    result = fit(files, study, listener=listener, estimator=estimator)
    if as_json:
        print_json(result)
    else:
        lapse = {"lapse rate": result.lapse} if estimator == "posterior" else {}
        print_table(*estimate_table(result.estimates | lapse))
        click.echo(f"\n{result.trials} counted trials")
