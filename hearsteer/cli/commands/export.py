from pathlib import Path

import click

from hearsteer.cli.options import INPUT_FILE, OUTPUT_FILE


@click.command("export")
@click.argument("file", type=INPUT_FILE)
@click.option(
    "--format",
    "file_format",
    type=click.Choice(["csv", "csv-de"]),
    default="csv",
    show_default=True,
    help="csv-de is for German Excel.",
)
@click.option("--out", type=OUTPUT_FILE, help="[default: standard output]")
def command(file: Path, file_format: str, out: Path | None) -> None:
    """Write a log as a table, with one row per presented trial."""
    from hearsteer.files import csv_text, write_whole
    from hearsteer.results.answers import open_log
    from hearsteer.results.export import trial_table

    german = file_format == "csv-de"
    content = csv_text(*trial_table(open_log(file)), german).encode("utf-8-sig" if german else "utf-8")
    if out:
        write_whole(out, content)
    else:
        click.echo(content, nl=False)
