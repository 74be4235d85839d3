from pathlib import Path
from typing import TYPE_CHECKING

import click

from hearsteer.cli.booth_options import BOX_HELP, calibration_option, data_option, own_output_option
from hearsteer.cli.job_options import job_options
from hearsteer.cli.options import json_option
from hearsteer.cli.output import print_json, print_table, tell

if TYPE_CHECKING:
    from hearsteer.booth.queue.jobs import Job
    from runner.log.records import Result
    from runner.visit.visit import Visit


@click.command("run")
@calibration_option
@click.option("--box", default="keyboard", show_default=True, help=BOX_HELP)
@own_output_option
@data_option
@job_options
@json_option
def command(job: "Job", calibration: Path, box: str, output: str | None, data: Path, as_json: bool) -> None:
    """Measure a listener. STUDY is a study or a battery: a built-in name or a TOML file."""
    from hearsteer.logs.booths import booth_of
    from hearsteer.logs.history import History
    from runner.errors import DeviceLost

    if job.cap_db_spl is not None:
        history = History.for_new_run(
            data, job.listener, "measured", booth_of(data, calibration), calibration
        )
        job = job.with_cap_given(history)
    try:
        log, results = job.measure(calibration, box, data, output=output, attach=_announce)
    except DeviceLost as error:
        raise DeviceLost(f"{error} All answers so far are logged; go on with --resume.") from None
    _show(log, results, as_json)


def _announce(visit: "Visit", *_: object) -> None:
    if place := visit.battery:
        parts = ", ".join(part.study.name for part in visit.unfinished_parts())
        resumed = ", resumed" if visit.answered else ""
        tell(f"Visit {place.visit} of {place.visits}{resumed}: {parts}")


def _show(path: Path, results: "list[Result]", as_json: bool) -> None:
    from hearsteer.report.audiogram_text import audiogram_table, audiogram_warnings
    from hearsteer.report.estimate_table import estimate_table
    from runner.log.reader import read_log
    from runner.visit.barriers import barrier

    log, last = read_log(path), results[-1]
    place = log.header.battery
    stop = place and barrier(place, log.results)
    if as_json:
        fields: dict[str, object] = {
            "estimates": last.estimates,
            "findings": last.findings,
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
        else:
            if result.estimates:
                print_table(*estimate_table(result.estimates))
            for finding in result.findings or ():
                tell(finding.text)
        click.echo(f"Ended: {result.stop_reason}")
    click.echo(f"Log: {path}")
    if not last.finished:
        tell("The study is unfinished. Add --resume to go on with it.")
    elif place:
        tell(f"Visit {place.visit} of {place.visits}: {stop.reason if stop else 'done'}.")
