from pathlib import Path

import click

from hearsteer.cli.booth_options import BOX_HELP, calibration_option, cap_option
from hearsteer.cli.options import FOLDER, SEED, json_option
from hearsteer.cli.output import print_json, print_table, tell


@click.command("run")
@click.argument("study")
@click.option("--listener", required=True, metavar="ID", help="Use a pseudonym.")
@calibration_option
@click.option("--box", default="keyboard", show_default=True, help=BOX_HELP)
@click.option("--data", type=FOLDER, default="data", show_default=True, help="Folder for the log.")
@click.option("--trials", type=click.IntRange(1), help="Stop once the log holds this many answered trials.")
@click.option("--seed", type=SEED, help="For the noise and the targets.  [default: random]")
@click.option("--resume", is_flag=True, help="Go on with this listener's newest unfinished log of the study.")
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
    cap_db_spl: float | None,
    as_json: bool,
) -> None:
    """Measure a listener. STUDY is a built-in name or a TOML file."""
    from calibration import last_check, load_calibration
    from hearsteer.booth import measure
    from hearsteer.results.summary import estimate_table
    from runner.study_files import load_study

    loaded, settings = load_study(study), load_calibration(calibration)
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
    )
    last = results[-1]
    if as_json:
        print_json(
            {
                "estimates": last.estimates,
                "finished": last.finished,
                "stop_reason": last.stop_reason,
                "log": log,
            }
        )
        return
    if last.estimates:
        print_table(*estimate_table(last.estimates))
    click.echo(f"Ended: {last.stop_reason}\nLog: {log}")
    if not last.finished:
        tell("The study is unfinished. Add --resume to go on with it.")
