from pathlib import Path

import click

from hearsteer.cli.options import OUTPUT_FILE


@click.command("calibrate")
@click.option("--device", default="default", show_default=True, help="A name from `hearsteer devices`.")
@click.option(
    "--full-scale-sine-db", required=True, type=float, help="dB SPL of a full-scale sine, in each ear."
)
@click.option("--cap-db-spl", type=float, default=90, show_default=True, help="No study can play louder.")
@click.option("--out", required=True, type=OUTPUT_FILE)
def command(device: str, full_scale_sine_db: float, cap_db_spl: float, out: Path) -> None:
    """Write the booth's calibration."""
    import datetime

    from calibration import Calibration, save_calibration

    calibration = Calibration(
        device=device,
        full_scale_sine_db_spl=full_scale_sine_db,
        cap_db_spl=cap_db_spl,
        date=datetime.date.today(),
    )
    save_calibration(calibration, out)
    click.echo(f"Wrote {out}")
