"""The options of the commands that reach a booth."""

from collections.abc import Callable

import click

from hearsteer.cli.options import INPUT_FILE


def ssh_options(command: Callable) -> Callable:
    for option in (
        click.option("--ssh-config", type=INPUT_FILE, help="[default: ~/.ssh/config]"),
        click.option("--identity", type=INPUT_FILE, help="A private key.  [default: as ssh chooses]"),
        click.option("--port", type=click.IntRange(1, 65535), help="The SSH port."),
    ):
        command = option(command)
    return command
