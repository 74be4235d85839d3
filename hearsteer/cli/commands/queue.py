from pathlib import Path
from typing import TYPE_CHECKING

import click

from hearsteer.cli.booth_options import data_option
from hearsteer.cli.job_options import job_options
from hearsteer.cli.listing import WholeLineGroup
from hearsteer.cli.options import json_option
from hearsteer.cli.output import print_json, print_table, tell

if TYPE_CHECKING:
    from hearsteer.booth.queue.jobs import Job


@click.group("queue", cls=WholeLineGroup)
def command() -> None:
    """Line up listeners for `hearsteer serve`."""


@command.command("add")
@data_option
@job_options
@json_option
def add(job: "Job", data: Path, as_json: bool) -> None:
    """Queue a listener. STUDY is a study or a battery: a built-in name or a TOML file."""
    from hearsteer.booth.queue.jobs import Queue

    number = Queue(data).add(job)
    if as_json:
        print_json({"job": number})
    else:
        click.echo(f"Queued as job {number}.")
    if not Queue(data).has_been_served:
        tell(f"No `hearsteer serve` has used {data.absolute()} yet. If one is running, give the same --data.")


@command.command("list")
@data_option
@click.option("--all", "with_done", is_flag=True, help="Also the jobs that have ended.")
@json_option
def list_jobs(data: Path, with_done: bool, as_json: bool) -> None:
    """Show the jobs, in the order that they run."""
    from hearsteer.booth.queue.jobs import Queue
    from runner.errors import InputError

    queue, columns = Queue(data), ("job", "listener", "study", "visit", "state", "log")
    rows: list[tuple] = []
    for number in (queue.done() if with_done else []) + queue.waiting():
        try:
            job = queue.read(number)
        except InputError:
            rows.append((number, None, None, None, "unreadable", None))
        else:
            state = job.outcome or ("begun" if job.log else "waiting")
            rows.append((number, job.listener, job.study, job.visit, state, job.log))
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
    from hearsteer.booth.queue.jobs import Queue

    had_begun = Queue(data).remove(job)
    if as_json:
        print_json({"removed": job})
    else:
        click.echo(f"Removed job {job}.")
    if had_begun:
        tell("It had begun. If it is running, the sound goes on until you stop it at the console or the box.")
