from pathlib import Path
from typing import TYPE_CHECKING

import click

from hearsteer.cli.browser import announced, browser_option
from hearsteer.cli.options import FOLDER, SEED, json_option
from hearsteer.cli.output import print_json, print_table, rarely_collecting, tell

if TYPE_CHECKING:
    from runner.study.battery import Battery

LISTEN_TRIALS = 10
# Assuming a very loud device keeps the noise 43 dB under full scale, which is quiet on any.
ASSUMED_FULL_SCALE_DB_SPL = 110


@click.command("demo")
@click.option(
    "--data", type=FOLDER, default="demo-data", show_default=True, help="Folder for the log and report."
)
@click.option(
    "--study",
    default="binaural-paper",
    show_default=True,
    help="A study or a battery: a built-in name or a TOML file.",
)
@click.option("--seed", type=SEED, default=1, show_default=True, help="Picks the listener and the trials.")
@click.option("--listener", metavar="ID", help="The simulated listener's name, for a pilot cohort.")
@click.option("--listen", is_flag=True, help="Try a few quiet, uncalibrated trials on your own headphones.")
@click.option("--device", default="default", show_default=True, help="The sound output for --listen.")
@click.option("--console", is_flag=True, help="Watch simulated listeners on the operator's console.")
@click.option(
    "--speed",
    type=click.IntRange(1, 100),
    default=5,
    show_default=True,
    help="For --console; 1 is real time.",
)
@browser_option
@json_option
def command(
    data: Path,
    study: str,
    seed: int,
    listener: str | None,
    listen: bool,
    device: str,
    console: bool,
    speed: int,
    browser: bool,
    as_json: bool,
) -> None:
    """Take a simulated listener through a whole test, in seconds."""
    from hearsteer.booth.measuring import measure_simulated
    from hearsteer.report.estimate_table import estimate_table
    from runner.errors import require_linux
    from runner.log.reader import read_log
    from runner.study.battery import Battery
    from runner.study.battery_files import load_study_or_battery

    if console and (listen or as_json):
        raise click.UsageError("--console goes with neither --listen nor --json.")
    if listen or console:
        require_linux(f"`hearsteer demo {'--listen' if listen else '--console'}`")
    if listen and listener:
        raise click.UsageError("--listener names a simulated listener, and does not go with --listen.")
    if listen:
        return _listen(data, device)
    loaded = load_study_or_battery(study)
    if console:
        return _console(data, study, listener or "demo", seed, speed, browser)
    if isinstance(loaded, Battery):
        return _battery(data, loaded, listener, seed, as_json)
    tell(f"A simulated listener takes '{loaded.name}', with a silent output.")
    with rarely_collecting():
        log, results = measure_simulated(loaded, data, seed, name=listener or "demo")
        truth = read_log(log).header.truth

        from hearsteer.report.report import build_report

        report = log.with_suffix(".html")
        build_report([log], loaded).save(report)
    if as_json:
        print_json(
            {
                "estimates": results[-1].estimates,
                "truth": truth,
                "stop_reason": results[-1].stop_reason,
                "log": log,
                "report": report,
            }
        )
    else:
        if results[-1].estimates:
            print_table(*estimate_table(results[-1].estimates, truth))
        click.echo(f"\nEnded:  {results[-1].stop_reason}\nLog:    {log}\nReport: {report}")


def _battery(data: Path, battery: "Battery", listener: str | None, seed: int, as_json: bool) -> None:
    from hearsteer.booth.simulated_battery import SimulatedPerson, simulate_visits
    from hearsteer.logs.annotated import read_log
    from hearsteer.report.estimate_table import estimate_table
    from hearsteer.report.report import build_report

    tell(f"A simulated listener takes the visits of '{battery.name}', with a silent output.")
    person, visits = SimulatedPerson(seed), []
    for number, path in enumerate(simulate_visits(battery, person, data, listener), 1):
        log, report, parts = read_log(path), path.with_suffix(".html"), []
        build_report([path]).save(report)
        for study, result in zip(log.studies, log.results.values(), strict=False):
            truth = person.truth(study, battery) if result.estimates else {}
            found = {"stop_reason": result.stop_reason, "estimates": result.estimates, "truth": truth}
            parts.append({"study": study.name} | found)
            (tell if as_json else click.echo)(f"\nVisit {number}, {study.name}: {result.stop_reason}")
            if result.estimates and not as_json:
                print_table(*estimate_table(result.estimates, truth))
        visits.append({"parts": parts, "log": path, "report": report})
        if not as_json:
            click.echo(f"\nLog:    {path}\nReport: {report}")
    if as_json:
        print_json({"visits": visits})


def _console(data: Path, study: str, listener: str, seed: int, speed: int, browser: bool) -> None:
    from hearsteer.booth.console.demo import simulated_booth
    from hearsteer.booth.queue.jobs import Job
    from hearsteer.booth.queue.service import run_service

    with simulated_booth(data, speed, seed) as (booth, access):
        booth.queue_first(Job(listener=listener, study=study, seed=seed))
        click.echo(f"Listener's screen: {access.address(screen=True)}")
        with announced(access.address(), browser):
            tell(f"Simulated listeners, at {speed} times the real pace and without sound. Ctrl-C ends it.")
            run_service(booth.server, real_time_priority=False)


def _listen(data: Path, device: str) -> None:
    from calibration import Calibration
    from hearsteer.booth.measuring import measure
    from runner.log.reader import read_log
    from runner.study.files import load_study

    tell("UNCALIBRATED: this is a taste, not a measurement. Put on headphones, with the volume low at first.")
    tell("You will hear four bursts of noise. The second or the third also holds a tone. Ctrl-C stops.")
    click.pause("Press any key to begin.", err=True)
    assumed = Calibration(device=device, full_scale_sine_db_spl=ASSUMED_FULL_SCALE_DB_SPL)
    study = load_study("binaural-practice")
    log, _ = measure(study, "listen", assumed, "keyboard", data, trials=LISTEN_TRIALS, kind="uncalibrated")
    answers = [outcome.correct for outcome in read_log(log).outcomes if outcome.void is None]
    click.echo(f"{answers.count(True)} of {len(answers)} right (uncalibrated).\nLog: {log}")
