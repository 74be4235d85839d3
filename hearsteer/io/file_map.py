"""What the user says of a file: by options, or once and for all in a saved map."""

import itertools
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from calibration.toml_files import read_toml
from hearsteer.io.files import write_whole
from hearsteer.io.tables import Table, as_cell, column_key, parse_number
from runner.errors import InputError, suggest
from runner.schema import Scalar, Section, convert

logger = logging.getLogger("hearsteer")
FORMAT = 1
IGNORED, OPEN = "ignored", "?"
_INTRODUCTION = f"""# How hearsteer reads this kind of file. Give it to a command with --map.
# Under [columns], each of the file's columns has the name that it is read under, or "{IGNORED}".
"""


class Question(InputError):
    """Columns that are not understood, and could change what a number means."""

    def __init__(self, message: str, columns: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.columns = list(columns)


class _Saved(Section, frozen=True, kw_only=True):
    format: int
    sheet: str | None = None
    columns: dict[str, str] = {}  # noqa: RUF012 (msgspec copies an empty default)
    where: dict[str, Scalar] = {}  # noqa: RUF012
    set: dict[str, Scalar] = {}  # noqa: RUF012
    codes: dict[str, str] = {}  # noqa: RUF012


@dataclass(frozen=True)
class Reading:
    """How to read files that are no logs.

    Attributes
    ----------
    columns : dict of str to str
        From our name for a column to the file's.
    where : dict of str to str
        Only rows with these values are taken. This applies to logs too.
    constants : dict of str to str
        What the file does not say, such as the number of `alternatives`.
    sheet : str, optional
        Of a workbook.
    meanings : dict of str to str
        From the file's name for a column to ours, or to "ignored", as in a saved map. A file need not
        have all of these.
    codes : dict of str to str
        What a special cell means: "not-tested", "level", or in an audiogram "no-response".

    Examples
    --------
    >>> reading = hearsteer.Reading(where={"rho": "1"}, meanings={"SNR": "level", "room": "ignored"})
    >>> reading.save("lab.toml")
    >>> hearsteer.Reading.load("lab.toml") == reading
    True
    >>> hearsteer.fit("data", reading=reading).trials < hearsteer.fit("data").trials
    True
    """

    columns: Mapping[str, str] = field(default_factory=dict)
    where: Mapping[str, str] = field(default_factory=dict)
    constants: Mapping[str, str] = field(default_factory=dict)
    sheet: str | None = None
    meanings: Mapping[str, str] = field(default_factory=dict)
    codes: Mapping[str, str] = field(default_factory=dict)
    # Names in `where` that another table has, so that this one need not.
    _elsewhere: frozenset[str] = field(default=frozenset(), repr=False, kw_only=True)

    def __post_init__(self) -> None:
        for name in ("columns", "where", "constants", "meanings", "codes"):
            given = getattr(self, name)
            if not isinstance(given, Mapping):
                raise InputError(f"`{name}` must be a dict, and not {type(given).__name__}.")
            # A script gives numbers as numbers, and the command line as text.
            object.__setattr__(self, name, {str(key): as_cell(value) for key, value in given.items()})

    @classmethod
    def load(cls, path: str | Path) -> "Reading":
        """Read a map that `hearsteer inspect --save` or `save` wrote."""
        if not Path(path).is_file():
            raise InputError(f"There is no map {path}.")
        fields = read_toml(Path(path), "map", InputError)
        if isinstance(fields.get("format"), int) and fields["format"] != FORMAT:
            raise InputError(f"{path} is a map of format {fields['format']}. Update hearsteer to read it.")
        saved = convert(fields, _Saved, path)
        for column in (column for column, meaning in saved.columns.items() if meaning.strip() in (OPEN, "")):
            raise InputError(
                f'{path}: the column \'{column}\' is still open. Replace "{OPEN}" by "listener", '
                f'by "{IGNORED}", or by the name to read it under.'
            )
        where, constants = ({key: as_cell(one[key]) for key in one} for one in (saved.where, saved.set))
        return cls({}, where, constants, saved.sheet, saved.columns, saved.codes)

    def save(self, path: str | Path) -> None:
        """Write it as a map, in TOML."""
        save_map(self, Path(path))

    def overridden(self, by: "Reading") -> "Reading":
        """With all that `by` says in place of what this says."""
        theirs = set(map(column_key, (*by.columns.values(), *by.meanings)))
        ours = set(map(column_key, by.columns))
        meanings = {
            name: meaning
            for name, meaning in self.meanings.items()
            if column_key(name) not in theirs and column_key(meaning) not in ours
        }
        return Reading(
            {**self.columns, **by.columns},
            {**self.where, **by.where},
            {**self.constants, **by.constants},
            by.sheet or self.sheet,
            meanings | dict(by.meanings),
            {**self.codes, **by.codes},
            _elsewhere=self._elsewhere | by._elsewhere,
        )

    def takes(self, row: Mapping[str, object]) -> bool:
        """Whether a row has the values of `where`."""
        return all(matches(row.get(name), wanted) for name, wanted in self.where.items())


def save_map(reading: Reading, path: Path, spare: Sequence[str] = ()) -> None:
    """`spare` columns have no meaning yet, and are written as comments."""
    import tomli_w

    columns = {**reading.meanings, **{theirs: ours for ours, theirs in reading.columns.items()}}
    parts = {"sheet": reading.sheet, "where": reading.where, "set": reading.constants, "codes": reading.codes}
    filled = {name: part for name, part in parts.items() if part}
    text = tomli_w.dumps({"format": FORMAT} | filled | {"columns": columns})
    comments = "".join(f"# {tomli_w.dumps({name: IGNORED})}" for name in spare if name)
    write_whole(path, (_INTRODUCTION + text + comments).encode())


def as_reading(reading: object) -> Reading:
    """From a public function's argument, which may be the path of a map."""
    if isinstance(reading, str | Path):
        return Reading.load(reading)
    if not isinstance(reading, Reading | None):
        raise InputError(f"`reading` must be a hearsteer.Reading, and not {type(reading).__name__}.")
    return reading or Reading()


def matches(cell: object, wanted: str) -> bool:
    """As numbers if both are, and else as text in any case."""
    text = as_cell(cell)
    number = parse_number(text)
    return text.casefold() == wanted.casefold() or (number is not None and number == parse_number(wanted))


def in_our_words(row: list[str], reading: Reading) -> list[str]:
    """A row that may be the header, as it would be named."""
    ours = {column_key(theirs): name for theirs, name in reading.meanings.items() if name != IGNORED}
    ours |= {column_key(theirs): name for name, theirs in reading.columns.items()}
    return [ours.get(column_key(cell), cell) for cell in row] if ours else row


def new_names(table: Table, reading: Reading) -> dict[str, str]:
    """From our name to the table's."""
    names: dict[str, str] = {}
    for theirs, ours in reading.meanings.items():
        if ours != IGNORED and theirs in table and names.setdefault(ours, theirs) != theirs:
            raise InputError(f"{table.source}: the map reads both '{names[ours]}' and '{theirs}' as {ours}.")
    return names | dict(reading.columns)


def renamed(table: Table, reading: Reading, keep_theirs: bool = False) -> Table:
    """With our names. A column that already has such a name gives way, and is set aside."""
    names = new_names(table, reading)
    places = {ours: table.place_of(theirs) for ours, theirs in names.items()}
    columns, given = list(table.columns), set(map(column_key, names))
    aside = {column_key(name) for name, meaning in reading.meanings.items() if meaning == IGNORED} - given
    staying = {place for ours, place in places.items() if column_key(ours) == column_key(columns[place])}
    for place, name in enumerate(table.columns):
        if column_key(name) in given and place not in staying:
            columns[place] = f"other_{name}"
            aside.add(column_key(columns[place]))
    copied: list[int] = []
    for number, (ours, place) in enumerate(places.items()):
        is_new = column_key(ours) != column_key(table.columns[place])
        if is_new and (keep_theirs or place in itertools.islice(places.values(), number)):
            aside |= {column_key(columns[place])} - given
            columns.append(ours)
            copied.append(place)
        else:
            columns[place] = ours
    rows = [row + [row[place] for place in copied] for row in table.rows] if copied else table.rows
    return replace(table, columns=columns, rows=rows, aside=table.aside | aside, named=table.named | given)


def chosen(table: Table, reading: Reading) -> Table:
    """The rows that `where` asks for, with the constants as columns."""
    for name, wanted in reading.where.items():
        column = name if name in table else in_our_words([name], reading)[0]
        if column not in table and name in reading._elsewhere:
            continue
        cells = table.texts(column)
        kept = {cell: matches(cell, wanted) for cell in dict.fromkeys(cells)}
        if kept and not any(kept.values()):
            logger.warning(
                f"{table.source}: no row has {name} = {wanted}. {suggest(wanted, list(kept)[:20])}"
            )
        table = table.select([kept[cell] for cell in cells])
    for name, value in reading.constants.items():
        table = table.with_column(name, [value] * len(table.rows))
    return table


def as_described(table: Table, reading: Reading) -> Table:
    """What a reader gets of a table."""
    return chosen(renamed(table, reading), reading)
