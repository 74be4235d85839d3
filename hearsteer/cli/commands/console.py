from pathlib import Path

import click

from hearsteer.cli.browser import announced, browser_option
from hearsteer.cli.output import tell
from hearsteer.cli.ssh_options import ssh_options

BROWSER_S = 10  # to read the file that leads it to the console


@click.command("console")
@click.argument("booth", required=False)
@click.option("--screen", is_flag=True, help="Open the listener's screen instead.")
@browser_option
@ssh_options
def command(
    booth: str | None,
    screen: bool,
    browser: bool,
    port: int | None,
    identity: Path | None,
    ssh_config: Path | None,
) -> None:
    """Open a booth's console through SSH. BOOTH is pi@booth1[:DIR], or in the booth its data folder."""
    import asyncio
    import contextlib
    import functools
    import time

    from hearsteer.booth.console import opening
    from hearsteer.interrupts import on_interrupt
    from hearsteer.io.ssh import SshSettings, Unreachable

    announce = functools.partial(
        announced, browser=browser, name="Listener's screen" if screen else "Console"
    )

    def leave() -> None:
        raise KeyboardInterrupt  # also when the terminal is closed, or the browser's file would stay

    with contextlib.suppress(KeyboardInterrupt), on_interrupt(leave):
        # A folder of synced logs may well be named after its booth.
        if booth is None or ("/" in booth and ":" not in booth) or Path(booth, "console.json").exists():
            with announce(opening.find_local(Path(booth) if booth else None).address(screen)):
                time.sleep(BROWSER_S * browser)
            return
        tell("The tunnel stays open until Ctrl-C.")
        try:
            asyncio.run(opening.keep_open(booth, SshSettings(port, identity, ssh_config), screen, announce))
        except Unreachable as error:
            raise click.ClickException(str(error)) from None
