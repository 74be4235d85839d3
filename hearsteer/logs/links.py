"""Which booths mean the same person by an ID. The list holds digests and no IDs."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from hearsteer.io.files import write_whole
from hearsteer.io.ids import id_key
from hearsteer.logs.identities import digest
from runner.errors import InputError

LIST_NAME = "linked.txt"
LIST_HEADING = "# hearsteer links, format 1. Written by `hearsteer link`."
EVERYONE = "all"
UNNAMED = "unnamed"  # stands for the booth of a log of 0.1.0


@dataclass
class Links:
    """What has been said in a folder, and in those above it."""

    everyone: bool = False
    booths: dict[str, list[set[str]]] = field(default_factory=dict)  # by the ID's digest

    @classmethod
    def read(cls, *places: Path) -> "Links":
        """Read the lists that cover all of these files and folders."""
        links = cls()
        covering = [{place, *place.parents} for place in map(Path.resolve, places)]
        for folder in set.intersection(*covering) if covering else ():
            for first, *booths in _lines(folder):
                if first == EVERYONE:
                    links.everyone = True
                else:
                    links.booths.setdefault(first, []).append(set(booths))
        return links

    def linked_with(self, listener: str, booth: str) -> set[str]:
        """Return the booth, and all that are linked to it for this ID, directly or through others."""
        lines = self.booths.get(_mark(listener), [])
        found = {booth}
        for _ in lines:
            found = found.union(*(line for line in lines if line & found))
        return found

    def groups(self, listener: str, booths: Collection[str]) -> list[set[str]]:
        """Divide the booths that have this ID into one group for each person."""
        if self.everyone or len(booths) == 1:
            return [set(booths)]
        groups: list[set[str]] = []
        for booth in sorted(booths):
            if not any(booth in group for group in groups):
                groups.append(self.linked_with(listener, booth) & set(booths))
        # Logs that name no booth go with the rest, unless that would mean choosing among people.
        return [set(booths)] if len(groups) == 2 and {UNNAMED} in groups else groups


def link(folder: Path, listener: str | None, booths: Iterable[str] = ()) -> None:
    """Say that an ID is one person in these booths, or without an ID, that every ID is in all."""
    line = [EVERYONE] if listener is None else [_mark(listener), *sorted(booths)]
    if line not in (lines := _lines(folder)):
        _save(folder, [*lines, line])


def unlink(folder: Path, listener: str | None) -> None:
    """Take back what `link` said in this folder."""
    first = EVERYONE if listener is None else _mark(listener)
    lines = _lines(folder)
    if first not in (line[0] for line in lines):
        raise InputError(f"{folder / LIST_NAME} has no such link to take back.")
    _save(folder, [line for line in lines if line[0] != first])


def _mark(listener: str) -> str:
    return digest("link", id_key(listener))


def _lines(folder: Path) -> list[list[str]]:
    if not (path := folder / LIST_NAME).is_file():
        return []
    lines = path.read_text("utf-8-sig", "replace").splitlines()
    if lines[:1] != [LIST_HEADING]:  # a lab's own file of that name
        return []
    return [line.split() for line in lines[1:] if line.strip()]


def _save(folder: Path, lines: list[list[str]]) -> None:
    path = folder / LIST_NAME
    if path.exists() and LIST_HEADING not in path.read_text("utf-8", "replace"):
        raise InputError(f"{path} is no list of links, and was left alone. Give it another name.")
    write_whole(path, "\n".join([LIST_HEADING, *map(" ".join, lines), ""]).encode())
