import itertools
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hearsteer.cli.column_output import protect, write_columns
from hearsteer.cli.group_options import group_options
from hearsteer.cli.options import FILE_OR_FOLDER, OUTPUT_FILE, format_option, json_option
from hearsteer.cli.output import each_warning_once, print_json, print_table, tell
from hearsteer.cli.reading_options import reading_options

if TYPE_CHECKING:
    from hearsteer.io.formats.reading import Reading

MOST_CONTRASTS_SHOWN = 30
NEEDS = {
    "agreement": "Agreement needs two listeners with two finished runs each",
    "habits": "Habits need at least one run with a fitted model or curve",
    "means": "A mean needs at least one usable estimate",
    "contrasts": "A contrast needs two groups or two conditions",
    "tidy": "The table needs at least one run",
}


@click.command("results")
@click.argument("paths", metavar="DIR", nargs=-1, required=True, type=FILE_OR_FOLDER)
@format_option
@click.option("--agreement", is_flag=True, help="Give only the table of test-retest agreement.")
@click.option("--habits", is_flag=True, help="Give only each run's drift, slope and departures.")
@click.option("--means", is_flag=True, help="Give only the means by condition and group.")
@click.option("--contrasts", is_flag=True, help="Give only the contrasts within and between listeners.")
@click.option(
    "--tidy", is_flag=True, help="Write estimates, profiles and predictions to --out, with a dictionary."
)
@group_options
@click.option(
    "--study", help="A study with a lab's own model, to pool its logs with, or one to fit to a table."
)
@click.option("--out", type=OUTPUT_FILE, help="[default: standard output]")
@json_option
@reading_options
@each_warning_once()
def command(
    paths: tuple[Path, ...], file_format: str | None, out: Path | None, as_json: bool, **choices: Any
) -> None:
    """List all listeners' estimates, with test-retest agreement, group means and contrasts.

    In place of DIR, name tables or other programs' files for their means and contrasts.
    """
    from hearsteer.analysis.rows import as_columns
    from runner.errors import InputError

    only = [name for name in ("agreement", "habits", "means", "contrasts", "tidy") if choices.pop(name)]
    if only[1:]:
        raise click.UsageError(f"--{only[0]} and --{only[1]} are different tables. Choose one.")
    dictionary = out.with_name(f"{out.stem}-dictionary.csv") if out and only == ["tidy"] else None
    folder, is_folder = paths[0], len(paths) == 1 and paths[0].is_dir()
    of_tables = not any(map(_has_logs, paths))
    if not is_folder and (only == ["habits"] or (only == ["agreement"] and not of_tables)):
        raise click.UsageError(f"--{only[0]} needs one folder of logs.")
    if paths[1:] and not only and any(map(_has_logs, paths)):
        raise click.UsageError("Give one folder of logs. Several can give --means, --contrasts or --tidy.")
    protect([*paths, choices["participants"]], [out, dictionary])
    if out and (
        as_json or file_format == "table" or out.suffix.lower() in (".html", ".pdf", ".json", ".mat")
    ):
        raise InputError("--out writes a .csv. Redirect text and JSON with >, and make pages with `report`.")
    as_csv = not as_json and bool(out or file_format in ("csv", "csv-de") or only == ["tidy"])
    wanted = only or ["results" if is_folder else "means"]
    if (as_json and is_folder and only == ["agreement"]) or not (only or as_csv):
        wanted = ["results", "agreement"] if is_folder else []
        wanted += ["means", "contrasts"]
    tables = _tables(paths, [*wanted, "dictionary"] if only == ["tidy"] else wanted, **choices)
    if only and not tables[only[0]] and not as_json:
        raise InputError(f"{NEEDS[only[0]]}, and {folder}{' with the others' * len(paths[1:2])} has fewer.")
    if as_json:
        print_json(tables)
    elif as_csv:
        write_columns(as_columns(tables[wanted[0]]), file_format or "csv", out)
        if dictionary:
            write_columns(as_columns(tables["dictionary"]), file_format, dictionary)
        if out:
            tell(f"Wrote {out}" + (f" and {dictionary}" if dictionary else ""))
    else:
        _print(tables, is_summary=not only)


def _has_logs(path: Path) -> bool:
    return path.is_dir() or path.suffix == ".msgpack"


def _tables(
    paths: tuple[Path, ...], wanted: list[str], reading: "Reading", **choices: Any
) -> dict[str, list[dict]]:
    from hearsteer.analysis.results import read_results
    from hearsteer.groups.cohort import read_cohort
    from hearsteer.groups.participants import read_participants
    from hearsteer.groups.visits import agreement_of
    from hearsteer.io.records import rows_of

    tables = {}
    if "agreement" in wanted and not any(map(_has_logs, paths)):
        choices["by_visit"] = True
        cohort = read_cohort(paths, reading=reading, **choices)
        return {"agreement": agreement_of(cohort.observations)}
    if {"results", "agreement", "habits"} & set(wanted):
        if reading.where:
            raise click.UsageError("--where is for tables. `hearsteer fit` can narrow a listener's trials.")
        people = read_participants(choices["participants"], choices["group"], choices["covariates"])
        found = read_results(paths[0], choices["study"])
        columns = {
            name: [row.get(name) for row in found.results] for row in found.results[:1] for name in row
        }
        rows = list(rows_of(people.beside(columns))) if people.source and columns else found.results
        tables = {"results": rows, "agreement": found.agreement, "habits": found.habits}
        if len({row["listener"] for row in rows}) < 2:
            return {name: tables.get(name, []) for name in wanted}
    if of_cohort := [name for name in wanted if name not in tables]:
        cohort = read_cohort(paths, reading=reading, **choices)
        tables |= {name: getattr(cohort, name) for name in of_cohort}
    return {name: tables[name] for name in wanted}


def _print(tables: dict[str, list[dict]], is_summary: bool) -> None:
    from hearsteer.report.group_tables import contrast_table, mean_table

    for name in tables.keys() & {"results", "habits"}:
        _print_results(tables[name])
    if tables.get("agreement"):
        _print_agreement(tables["agreement"])
    for name, layout in (("means", mean_table), ("contrasts", contrast_table)):
        if is_summary and name == "contrasts" and len(tables[name]) > MOST_CONTRASTS_SHOWN:
            click.echo(f"\nAdd --contrasts for the {len(tables[name])} contrasts.")
            continue
        for study, rows in itertools.groupby(tables.get(name, []), lambda row: row["study"] + _kind(row)):
            click.echo(f"\n{name.capitalize()}: {study}")
            print_table(*layout(list(rows)))


def _print_results(rows: list[dict]) -> None:
    from hearsteer.io.page.numbers import span

    columns = {name: name.capitalize() for name in ("listener", "study", "visit", "parameter")}
    columns |= {
        "value": "Estimate",
        "interval": "95 % interval",
        "unit": "Unit",
        "trials": "Trials",
        "status": "Status",
    }
    shown = [
        row
        | {"interval": row["parameter"] and span(row["low"], row["high"])}
        | {"status": row["status"] + _kind(row) + (", with notes" if row["notes"] else "")}
        for row in rows
    ]
    if not any(row["unit"] for row in rows):
        del columns["unit"]
    print_table(list(columns.values()), ([row[name] for name in columns] for row in shown))
    click.echo()


def _print_agreement(rows: list[dict]) -> None:
    from hearsteer.io.page.numbers import cell, span

    def marked(row: dict, text: str) -> str:
        return f"× {text}" if row["scale"] == "log" else text

    print_table(
        [
            "Compared",
            "Parameter",
            "Listeners",
            "Bias",
            "Limits of agreement",
            "Within-listener SD",
            "ICC",
            "SD between days",
        ],
        [
            (
                *(row["compared"] + _kind(row), row["parameter"], row["listeners"]),
                marked(row, cell(row["bias"])),
                marked(row, span(row["limit_low"], row["limit_high"])),
                marked(row, cell(row["within_sd"])),
                f"{row['icc']:.2f}",
                "" if row["between_days_sd"] is None else marked(row, cell(row["between_days_sd"])),
            )
            for row in rows
        ],
    )


def _kind(row: dict) -> str:
    return "" if row["kind"] == "measured" else f" ({row['kind']})"
