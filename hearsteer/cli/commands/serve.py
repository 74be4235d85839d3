from pathlib import Path

import click

from hearsteer.cli.booth_options import BOX_HELP, calibration_option, data_option
from hearsteer.cli.output import tell


@click.command("serve")
@calibration_option
@click.option("--box", required=True, help=BOX_HELP)
@data_option
def command(calibration: Path, box: str, data: Path) -> None:
    """Work through the queue without a screen. Each job starts on a button press."""
    import contextlib

    from hearsteer.appliance.jobs import Queue
    from hearsteer.appliance.server import Server, Status
    from hearsteer.appliance.service import run_service
    from runner.boxes import open_box

    def report(status: Status) -> None:
        tell(f"{status.state.capitalize()}{f', job {status.job}' if status.job else ''}. {status.detail}")

    with contextlib.closing(open_box(box, may_be_absent=True)) as opened:
        tell(f"Serving {data}. Add listeners with `hearsteer queue add`.")
        run_service(Server(Queue(data), calibration, opened, on_status=report))
