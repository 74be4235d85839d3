from pathlib import Path

import click

from hearsteer.cli.booth_options import cap_option, data_option
from hearsteer.cli.options import SEED, json_option
from hearsteer.cli.output import print_json, print_table, tell


@click.group("queue")
def command() -> None:
    """Line up listeners for `hearsteer serve`."""


@command.command("add")
@click.argument("study")
@click.option("--listener", required=True, metavar="ID", help="Use a pseudonym.")
@data_option
@click.option("--trials", type=click.IntRange(1, 1_000_000), help="Stop at this many answered trials.")
@click.option("--seed", type=SEED, help="For the noise and the targets.  [default: random]")
@click.option("--resume", is_flag=True, help="Go on with this listener's newest unfinished log of the study.")
@cap_option
@json_option
def add(
    study: str,
    listener: str,
    data: Path,
    trials: int | None,
    seed: int | None,
    resume: bool,
    cap_db_spl: float | None,
    as_json: bool,
) -> None:
    """Queue a listener. STUDY is a built-in name or a TOML file."""
    from hearsteer.appliance.jobs import Job, Queue

    job = Job(listener=listener, study=study, trials=trials, seed=seed, resume=resume, cap_db_spl=cap_db_spl)
    number = Queue(data).add(job)
    if as_json:
        print_json({"job": number})
    else:
        click.echo(f"Queued as job {number}.")


@command.command("list")
@data_option
@click.option("--all", "with_done", is_flag=True, help="Also the jobs that have ended.")
@json_option
def list_jobs(data: Path, with_done: bool, as_json: bool) -> None:
    """Show the jobs, in the order that they run."""
    from hearsteer.appliance.jobs import Queue
    from runner.errors import InputError

    queue, columns = Queue(data), ("job", "listener", "study", "state", "log")
    rows: list[tuple] = []
    for number in (queue.done() if with_done else []) + queue.waiting():
        try:
            job = queue.read(number)
        except InputError:
            rows.append((number, None, None, "unreadable", None))
        else:
            state = job.outcome or ("begun" if job.log else "waiting")
            rows.append((number, job.listener, job.study, state, job.log))
    if as_json:
        print_json({"jobs": [dict(zip(columns, row, strict=True)) for row in rows]})
    elif rows:
        print_table([name.capitalize() for name in columns], rows)
    else:
        tell(f"No job is waiting in {queue.folder}.")


@command.command("remove")
@click.argument("job", type=click.IntRange(1))
@data_option
@json_option
def remove(job: int, data: Path, as_json: bool) -> None:
    """Take a job out of the queue. Its log, if it has one, stays."""
    from hearsteer.appliance.jobs import Queue

    Queue(data).remove(job)
    if as_json:
        print_json({"removed": job})
    else:
        click.echo(f"Removed job {job}.")
