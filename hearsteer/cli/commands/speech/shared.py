"""What the speech commands have in common."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from hearsteer.cli.audiogram_options import audiogram_options
from hearsteer.cli.options import INPUT_FILE, OUTPUT_FILE, SEED, json_option
from hearsteer.cli.output import print_json, print_table

if TYPE_CHECKING:
    from hearsteer.speech.cohort import Ear
    from hearsteer.speech.reports import Report
    from hearsteer.speech.summaries import Summary

MATERIAL_HELP = "en, de, piper-en, piper-de, espeak-en, espeak-de, a folder of recordings, or a Piper voice."


def together(*decorators: Callable) -> Callable:
    def apply(command: Callable) -> Callable:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def noise_name(name: str) -> str:
    """Letter case matters only in the name of a sound file."""
    return name if Path(name).is_file() else name.casefold()


def given(*names: str) -> list[str]:
    """Those of the command's options that the user typed."""
    source = click.get_current_context().get_parameter_source
    return [f"--{name.replace('_', '-')}" for name in names if source(name) != ParameterSource.DEFAULT]


material_option = click.option("--material", default="en", show_default=True, help=MATERIAL_HELP)
seed_option = click.option("--seed", type=SEED, default=0, show_default=True)
uncertainty_option = click.option(
    "--uncertainty", type=float, default=0.0, show_default=True, help="Level uncertainty, 0 to 50 dB."
)
noise_option = click.option(
    "--noise",
    type=noise_name,
    metavar="NOISE",
    default="stationary",
    show_default=True,
    help="stationary, fluctuating, quiet, icra1-like, icra5-like, one of the material's, or a sound file.",
)
noise_level_option = click.option(
    "--noise-level", type=float, default=65.0, show_default=True, help="In dB SPL."
)
reference_option = click.option(
    "--reference-snr",
    type=click.FloatRange(-30, 20),
    default=-7.1,
    show_default=True,
    help="Normal hearing's SRT in stationary noise, which sets the SII's criterion.",
)
result_options = together(
    click.option("--out", type=OUTPUT_FILE, metavar="REPORT.html", help="Write a report too."), json_option
)
one_ear_options = together(
    click.option(
        "--audiogram", metavar="NAME|FILE", help="N0 to N7, S1 to S3, a file or a log.  [default: N0]"
    ),
    click.option("--listener", metavar="ID", help="If the file holds several."),
    click.option(
        "--ear", type=click.Choice(["left", "right"], case_sensitive=False), help="If it holds both."
    ),
    audiogram_options,
)
cohort_options = together(
    click.argument("sources", nargs=-1, required=True),
    click.option("--srts", type=INPUT_FILE, multiple=True, help="A table of measured SRTs."),
    click.option("--database", type=INPUT_FILE, help="[default: the shipped one, for piper-en]"),
    click.option("--material", help=f"{MATERIAL_HELP}  [default: the database's]"),
    click.option(
        "--other-material", is_flag=True, help="Accept SRTs that were measured with other material."
    ),
    audiogram_options,
)


def one_ear(audiogram: str | None, listener: str | None, ear: str | None, reading: dict) -> "Ear":
    from hearsteer.speech.cohort import read_ears
    from runner.errors import InputError

    ears = read_ears([audiogram or "N0"], **reading)
    chosen = [
        item
        for item in ears
        if listener in (None, item.listener) and (not ear or item.side in (ear, "unspecified"))
    ]
    if len(chosen) != 1:
        names = "; ".join(item.name for item in (chosen or ears)[:6])
        raise InputError(
            f"{audiogram} holds {len(chosen)} such ears ({'among them' if chosen else 'it has'}: {names}). "
            "Pick one with --listener, --ear and --visit, or take all with `hearsteer speech predict`."
        )
    return chosen[0]


def show(
    result: Any,
    summary: "Summary",
    as_json: bool,
    out: Path | None = None,
    draw: Callable[["Report"], None] = lambda _: None,
    warnings: Sequence[str] = (),
) -> None:
    """The result is printed first, so that a report that cannot be written does not lose it."""
    if as_json:
        print_json(result)
    else:
        print_table(summary.columns, summary.rows)
        click.echo("\n".join(["", *map(click.wrap_text, summary.remarks)]))
    if out:
        save(summary, out, draw, warnings)


def save(
    summary: "Summary", out: Path, draw: Callable[["Report"], None], warnings: Sequence[str] = ()
) -> None:
    from hearsteer.speech.reports import Report

    report = Report(summary, warnings)
    draw(report)
    report.save(out)
