"""The options of the commands that reach a booth."""

import click

from hearsteer.cli.options import INPUT_FILE, together

ssh_options = together(
    click.option("--port", type=click.IntRange(1, 65535), help="The SSH port."),
    click.option("--identity", type=INPUT_FILE, help="A private key.  [default: as ssh chooses]"),
    click.option("--ssh-config", type=INPUT_FILE, help="[default: ~/.ssh/config]"),
)
