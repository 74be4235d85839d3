from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from hearsteer.cli.audiogram_options import audiogram_options
from hearsteer.cli.column_output import protect, records, table_options, write_columns
from hearsteer.cli.group_options import participants_option
from hearsteer.cli.listing import WholeLineGroup
from hearsteer.cli.options import (
    FILE_OR_FOLDER,
    FOLDER,
    INPUT_FILE,
    OUTPUT_FILE,
    SEED,
    scheduler_option,
    together,
)
from hearsteer.cli.output import print_json, print_table, tell

FRAMEWORKS = (
    "baseline, bisgaard, who, warhics, audiometric, general, bear, hearing4all or bear-archetypes; "
    "rules for the first seven, all for the first eight. Repeat it for several."
)
files_argument = click.argument("files", nargs=-1, required=True, type=FILE_OR_FOLDER)


def framework_options(default: str) -> Callable:
    return together(
        click.option(
            "--framework",
            "frameworks",
            multiple=True,
            default=[default],
            show_default=True,
            metavar="NAME",
            help=FRAMEWORKS,
        ),
        click.option(
            "--ear",
            type=click.Choice(["better", "worse", "both", "right", "left"]),
            help="[default: better, but worse for hearing4all]",
        ),
        click.option("--cutoffs", type=INPUT_FILE, help="A lab's own table of cut-offs (TOML)."),
        click.option("--who-complete", is_flag=True, help="Split off 'complete', from 95 dB HL."),
        click.option("--who-unilateral", is_flag=True, help="Split off 'unilateral'."),
        click.option(
            "--fit-feature",
            "fit_features",
            multiple=True,
            metavar="NAME",
            help="For hearing4all and bear-archetypes.",
        ),
        click.option(
            "--profiles", type=click.IntRange(2, 30), help="Fixes the number of Hearing4all profiles."
        ),
        click.option(
            "--effort",
            type=click.Choice(["quick", "paper"]),
            default="quick",
            show_default=True,
            help="Of the fitted frameworks. The papers' 1,000 subsamples can take hours.",
        ),
        click.option("--model", type=INPUT_FILE, help="Apply these saved Hearing4all profiles."),
        click.option("--save", type=OUTPUT_FILE, help="Write the fitted Hearing4all profiles here."),
        click.option("--seed", type=SEED, default=0, show_default=True),
        scheduler_option,
    )


@click.group("profiles", cls=WholeLineGroup)
def command() -> None:
    """Assign auditory profiles to audiograms, and compare the frameworks."""


@command.command()
@files_argument
@framework_options("rules")
@table_options
@participants_option
@audiogram_options
def assign(
    files: tuple[Path, ...],
    frameworks: tuple[str, ...],
    reading: dict[str, Any],
    file_format: str | None,
    out: Path | None,
    report: Path | None,
    figures: Path | None,
    participants: Path | None,
    as_json: bool,
    **choices: Any,
) -> None:
    """Give each listener a profile, from logs, tables, NHANES, JSON or XML files."""
    from hearsteer.audiograms import read_audiograms
    from hearsteer.groups.participants import read_participants
    from hearsteer.profiles.choices import Choices
    from hearsteer.profiles.frameworks import assign_all, assignment_table, cautions, pooled_visits

    protect([*files, participants, choices["cutoffs"], choices["model"]], [out, report, choices["save"]])
    if frameworks == ("rules",) and (choices["model"] or choices["save"]):
        frameworks = ("hearing4all",)
    audiograms = read_audiograms(files, **reading)
    assigned = assign_all(audiograms, frameworks, Choices(**choices))
    columns = read_participants(participants).beside(assignment_table(assigned))
    if report or figures:
        from hearsteer.profiles.report.assignment_report import assignment_page

        assignment_page(audiograms, assigned).save(report, figures)
    if out or (file_format in ("csv", "csv-de") and not as_json):
        write_columns(columns, file_format, out)
    elif not as_json:
        _print_profiles(assigned, pooled_visits(audiograms))
    if as_json:
        print_json(
            {
                "profiles": records(columns),
                "left_out": dict(audiograms.left_out),
                "cautions": audiograms.warnings() + cautions(assigned),
            }
        )
    for line in cautions(assigned):
        tell(line)


def _print_profiles(assigned: dict[str, Any], about_counts: list[str]) -> None:
    """Each listener if they fit on a few screens, and else the counts."""
    if sum(len(ears) for ears, _ in assigned.values()) <= 200:
        rows = [
            (index, *who, one.title, profile, one.status)
            for ears, one in assigned.values()
            for index, (*who, profile) in enumerate(
                zip(ears.listeners, ears.dates, ears.names, one.profiles, strict=True)
            )
        ]
        rows.sort(key=lambda row: row[0])
        names = ["listener", "date", "ear", "framework", "profile", "rule"]
        shown = [at for at, name in enumerate(names, 1) if name != "date" or any(row[at] for row in rows)]
        print_table([names[at - 1] for at in shown], [[row[at] for at in shown] for row in rows])
    else:
        counts = [
            (one.title, one.status, *count) for _, one in assigned.values() for count in one.counts().items()
        ]
        print_table(["framework", "rule", "profile", "ears"], counts)
        for line in (*about_counts, "For each listener's profile, add --format csv or --out FILE."):
            tell(line)


@command.command()
@files_argument
@click.option(
    "--feature",
    "features",
    multiple=True,
    default=["air"],
    show_default=True,
    metavar="NAME",
    help="What to score on: air, bone, discomfort, one such as air_500, or any column. Repeat it.",
)
@click.option("--scale", is_flag=True, help="Standardise the features. Use it if their units differ.")
@click.option("--samples", type=int, default=1000, show_default=True, help="Bootstrap samples.")
@click.option("--size", type=int, default=1000, show_default=True, help="People in each.")
@click.option("--tables", "folder", type=FOLDER, help="Write every table into this folder, as CSV.")
@framework_options("all")
@table_options
@audiogram_options
def compare(
    files: tuple[Path, ...],
    folder: Path | None,
    reading: dict[str, Any],
    file_format: str | None,
    out: Path | None,
    report: Path | None,
    figures: Path | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Score how well each framework separates a cohort."""
    from hearsteer import profiles
    from hearsteer.audiograms import read_audiograms

    inputs = [*files, settings["cutoffs"], settings["model"]]
    protect(inputs, [out, report, settings["save"]])
    result = profiles.compare(read_audiograms(files, **reading), **settings)
    if report or figures:
        result.report().save(report, figures)
    if folder:
        tables = {
            folder / f"{name}.csv": table for name, table in (result.tables | {"maps": result.maps}).items()
        }
        protect(inputs, tables)
        for path, table in tables.items():
            write_columns(table, file_format, path)
    scores = result.tables["scores"]
    if out or (file_format in ("csv", "csv-de") and not as_json):
        write_columns(scores, file_format, out)
    elif not as_json:
        rows = records(scores)
        medians = [
            [*(rows[first][name] for name in ("framework", "classes")), *scores["median"][first : first + 6]]
            for first in range(0, len(rows), 6)
        ]
        print_table(
            ["framework", "classes", "DB", "CH", "silhouette", "DB norm.", "CH norm.", "silh. norm."], medians
        )
        click.echo(
            f"\nBootstrap medians for {len(result.x):,} people, scored on {', '.join(result.features)}.\n"
            f"Each sample draws {settings['size']:,} of them (--size), and CH grows with that number."
        )
        click.echo("Davies–Bouldin (DB): lower is better. Calinski–Harabasz (CH) and silhouette: higher.")
    if as_json:
        about = {"people": len(result.x), "features": result.features, "left_out": dict(result.left_out)}
        print_json(
            about
            | {"cautions": result.warnings + result.cautions}
            | {name: records(table) for name, table in result.tables.items()}
        )
    for line in result.cautions:
        tell(line)
