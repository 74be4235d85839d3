from pathlib import Path

import click

from hearsteer.cli.options import INPUT_FILE, OUTPUT_FILE


@click.command("report")
@click.argument("files", nargs=-1, required=True, type=INPUT_FILE)
@click.option("--out", type=OUTPUT_FILE, help="[default: the first file's name, with .html]")
@click.option("--study", help="Needed for tables, and to plot a lab's own model.")
def command(files: tuple[Path, ...], out: Path | None, study: str | None) -> None:
    """Write one self-contained HTML page about logs or tables of trials."""
    from hearsteer.results.report import write_report
    from runner.study_files import load_study

    out = out or files[0].with_suffix(".html")
    write_report(files, out, load_study(study) if study else None)
    click.echo(out)
