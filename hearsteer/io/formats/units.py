"""Units that another program's file states, and that contradict those of a study or of another file."""

from collections.abc import Sequence

from hearsteer.io.formats.imported import Imported, comparable, values
from runner.errors import InputError
from runner.study.labels import UNITS

# These programs take any text as a unit, so only the usual ones can be compared.
_SPELLINGS = {"sec": "s", "msec": "ms", "μs": "us", "°": "deg", "percent": "%"}
_KNOWN = {*UNITS, "khz", "rad", "%"}


def are_unlike(first: str, second: str) -> bool:
    """Whether both are usual units, and differ. A plain dB may be any kind of dB."""
    keys = ("_".join(unit.casefold().split()) for unit in (first, second))
    one, other = sorted(_SPELLINGS.get(key, key) for key in keys)
    return {one, other} <= _KNOWN and one != other and not other.startswith(f"{one}_")


def refuse_name_in_other_unit(found: Imported, ours: str, theirs: str) -> None:
    """A name such as `frequency_hz` states a unit too."""
    unit, name = found.units.get(theirs, ""), ours.casefold()
    ending = max((ending for ending in _KNOWN if name.endswith(f"_{ending}")), key=len, default="")
    if are_unlike(unit, ending):
        raise InputError(
            f"{found.path} gives '{theirs}' in {unit}, so it cannot be read as '{ours}'. Convert the values "
            "in a copy, or in the table that `hearsteer export` writes. If the file's unit is wrong, "
            "correct that."
        )


def refuse_fields_in_unlike_units(files: Sequence[Imported]) -> None:
    """Within one experiment, a delay of 2 ms in one file would be pooled with one of 2 s in another."""
    seen: dict[tuple, tuple[str, Imported]] = {}
    for found in (found for found in files if found.units):
        table = found.trials if found.trials.rows else found.tracks
        for experiment in set(map(comparable, values(table, "experiment"))):
            for name in (name for name in found.conditions if name in found.units):
                unit, other = seen.setdefault((experiment, name), (found.units[name], found))
                if are_unlike(unit, found.units[name]):
                    raise InputError(
                        f"'{name}' is in {unit} in {other.path} and in {found.units[name]} in {found.path}. "
                        "Write it in one unit, or give these files separately."
                    )
