from pathlib import Path

import click

from hearsteer.cli.options import EXISTING_FOLDER, json_option
from hearsteer.cli.output import print_json


@click.command("link")
@click.argument("names", metavar="[ID | ID@BOOTH ID@BOOTH...]", nargs=-1)
@click.option("--all", "everyone", is_flag=True, help="Every ID is one person in all booths, now and later.")
@click.option("--undo", is_flag=True, help="Take the link back.")
@click.option(
    "--data", type=EXISTING_FOLDER, default="data", show_default=True, help="The folder of the logs."
)
@json_option
def command(names: tuple[str, ...], everyone: bool, undo: bool, data: Path, as_json: bool) -> None:
    """Say that an ID is the same person in several booths, so that their logs are pooled."""
    from hearsteer.io.ids import same_listener
    from hearsteer.logs import links
    from hearsteer.logs.booths import booths_using
    from hearsteer.logs.history import History
    from hearsteer.logs.people import split_name
    from runner.errors import InputError

    if bool(names) == everyone:
        raise click.UsageError("Give either a listener's ID or --all.")
    split = [split_name(name) for name in names]
    listener = split[0][0] if split else None
    if listener and not all(same_listener(listener, other) for other, _ in split):
        raise InputError("These IDs differ. To correct an ID, use `hearsteer annotate LOG --listener ID`.")
    booths = {booth for _, booth in split if booth}
    if undo:
        links.unlink(data, listener)
        said = "The link is taken back."
    elif listener is None:
        links.link(data, None)
        said = f"In and below {data}, each ID is one person, whatever the booth."
    else:
        known = {log.booth or links.UNNAMED for log in History.read(data, listener).namesakes}
        if not known or (booths and not booths & known):
            have = ", ".join(f"{listener}@{booth}" for booth in sorted(known)) or "no log of that ID"
            raise InputError(f"{' '.join(names)} cannot be linked: {data} has {have}.")
        if len(booths) == 1:
            raise InputError("Name two or more as ID@BOOTH, or give the ID alone for all its booths.")
        # Also this folder's own booth, where the listener may be about to be measured.
        booths = booths or known | booths_using(data)
        links.link(data, listener, booths)
        said = f"'{listener}' is one person in these booths: {', '.join(sorted(booths))}."
    if as_json:
        print_json({"listener": listener, "booths": sorted(booths), "linked": not undo})
    else:
        click.echo(said)
