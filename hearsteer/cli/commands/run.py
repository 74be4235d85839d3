from pathlib import Path
from typing import TYPE_CHECKING

import click

from hearsteer.cli.audiogram_options import OPTIONS
from hearsteer.cli.booth_options import BOX_HELP, calibration_option, cap_option
from hearsteer.cli.options import FOLDER, SEED, json_option
from hearsteer.cli.output import print_json, print_table, tell

if TYPE_CHECKING:
    from runner.log.records import Result
    from runner.visit import Visit

# Their --visit is left out: here that word means a battery's.
code_option, _, listener_column_option, sheet_option = OPTIONS


@click.command("run")
@click.argument("study")
@click.option("--listener", required=True, metavar="ID", help="Use a pseudonym.")
@calibration_option
@click.option("--box", default="keyboard", show_default=True, help=BOX_HELP)
@click.option("--data", type=FOLDER, default="data", show_default=True, help="Folder for the log.")
@click.option("--trials", type=click.IntRange(1), help="Stop once the log holds this many answered trials.")
@click.option("--seed", type=SEED, help="For the noise and the targets.  [default: random]")
@click.option("--resume", is_flag=True, help="Go on with this listener's newest unfinished log of the study.")
@click.option("--visit", type=click.IntRange(1), help="Of a battery: measure it afresh.  [default: the next]")
@click.option(
    "--audiogram",
    type=click.Path(exists=True, path_type=Path),
    help="Of a battery: a clinic's, in place of the booth's own.",
)
@click.option("--audiogram-listener", metavar="ID", help="Their ID in that file, if it is another.")
@code_option
@listener_column_option
@sheet_option
@cap_option
@json_option
def command(
    study: str,
    listener: str,
    calibration: Path,
    box: str,
    data: Path,
    trials: int | None,
    seed: int | None,
    resume: bool,
    visit: int | None,
    audiogram: Path | None,
    audiogram_listener: str | None,
    codes: tuple[str, ...],
    listener_column: str | None,
    sheet: str | None,
    cap_db_spl: float | None,
    as_json: bool,
) -> None:
    """Measure a listener. STUDY is a study or a battery: a built-in name or a TOML file."""
    from calibration import last_check, load_calibration
    from hearsteer.booth import measure
    from runner.battery_files import load_study_or_battery

    loaded, settings, clinical = load_study_or_battery(study), load_calibration(calibration), None
    if audiogram:
        from hearsteer.studies.clinical import read_clinical

        if not all("=" in code for code in codes):
            raise click.BadParameter("write it like 999=no-response.", param_hint="--code")
        meanings = dict(code.rsplit("=", 1) for code in codes)
        clinical = read_clinical(
            audiogram,
            listener,
            audiogram_listener,
            codes=meanings,
            listener_column=listener_column,
            sheet=sheet,
        )
    elif audiogram_listener or codes or listener_column or sheet:
        raise click.UsageError(
            "--audiogram-listener, --code, --listener-column and --sheet go with --audiogram."
        )
    log, results = measure(
        loaded,
        listener,
        settings,
        box,
        data,
        trials=trials,
        seed=seed,
        resume=resume,
        check=last_check(calibration),
        cap_db_spl=cap_db_spl,
        visit_number=visit,
        audiogram=clinical,
        attach=_announce,
    )
    _show(log, results, as_json)


def _announce(visit: "Visit", *_: object) -> None:
    if place := visit.battery:
        parts = ", ".join(part.study.name for part in visit.unfinished_parts())
        tell(f"Visit {place.visit} of {place.visits}{', resumed' * bool(visit.answered)}: {parts}")


def _show(path: Path, results: "list[Result]", as_json: bool) -> None:
    from hearsteer.results.summary import estimate_table
    from hearsteer.studies.audiogram_text import audiogram_table, audiogram_warnings
    from runner.barriers import barrier
    from runner.log.reader import read_log

    log, last = read_log(path), results[-1]
    place = log.header.battery
    stop = place and barrier(place, log.results)
    if as_json:
        fields = {
            "estimates": last.estimates,
            "finished": last.finished,
            "stop_reason": last.stop_reason,
            "log": path,
        }
        fields |= {"audiogram": last.audiogram} if last.audiogram else {}
        if place:
            fields |= {"visit": place.visit, "visits": place.visits, "barrier": stop, "parts": results}
        return print_json(fields)
    for result in results:
        if place:
            click.echo(f"\n{place.studies[result.part]}")
        if result.audiogram:
            if result.audiogram.points:
                print_table(*audiogram_table(result.audiogram))
            for warning in audiogram_warnings(result.audiogram):
                tell(warning)
        elif result.estimates:
            print_table(*estimate_table(result.estimates))
        click.echo(f"Ended: {result.stop_reason}")
    click.echo(f"Log: {path}")
    if not last.finished:
        tell("The study is unfinished. Add --resume to go on with it.")
    elif place:
        tell(f"Visit {place.visit} of {place.visits}: {stop.reason if stop else 'done'}.")
