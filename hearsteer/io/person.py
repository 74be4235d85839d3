"""The one rule for which of a table's columns says whose a row is."""

import re
import shlex
from collections.abc import Collection, Sequence

from hearsteer.io.file_map import Question
from hearsteer.io.tables import MISSING, NO, YES, Table, column_key, letters, parse_number

_PERSON = (
    "listener|pati[eë]nt(?:en|in)?|pat|subject|subj|sbj|sub|participant|ppt?|person|client|proband(?:en|in)?"
    "|vpn?|versuchsperson|teilnehmer|observer|respondent|sujet|sujeto|paciente|proefpersoon"
)
_LABEL = "id|identifier|nr|no|num|number|nummer|numéro|code|name|initials|kürzel"
SURNAME = "name|lastname|surname|familyname|nachname|familienname"
# In order of preference. The last two may also be a visit's or a stimulus's, or shared by two people.
_NAMES = [
    re.compile(pattern)
    for pattern in (
        "listener",
        f"(?:{_PERSON}|connection)id",  # in m-Path, people may share their `code`
        "id|seqn|pid|sid",
        f"(?:{_PERSON})(?:{_LABEL})?|(?:{_LABEL}|n)(?:{_PERSON})|mrn|pseudonym",
        "recordid|studyid|caseid|case|code",
        SURNAME,
    )
]
_WEAK = len(_NAMES) - 2
BIRTH_DATES = {"dob", "birthdate", "dateofbirth", "geburtsdatum", "gebdatum", "geb", "geboren", "geburtstag"}
BIRTH_DATES |= {"geburtsjahr", "born", "birthday", "birthyear", "yearofbirth"}
BIRTH_DATES |= {"datedenaissance", "geboortedatum"}
# One person has one of each.
TRAITS = BIRTH_DATES | {"sex", "gender", "geschlecht", "sexe", "geslacht"}
TRAITS |= {"site", "centre", "center", "clinic", "zentrum", "standort", "klinik"}
_OF_A_PERSON = re.compile(
    "age|âge|leeftijd|edad|[aå]lder|alter|years?|jahre?|sex|gender|group|gruppe|cohort|pta|srt|wrs|score|diagnosis|diagnose|a?etiology"
    "|tinnitus|duration|education|height|weight|handedness|degree|severity|notes?|comments?|remarks?"
    "|bemerkung(en)?|kommentar|date|datum|time"
)
CLASSES = {"type", "typ", "configuration", "shape", "category"}  # as of a hearing loss
_ID_WORD = re.compile(_LABEL)


def words_in(name: str) -> list[str]:
    """Of a column's name, also where capitals alone part them."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def _rank(name: str) -> int | None:
    return next((rank for rank, pattern in enumerate(_NAMES) if pattern.fullmatch(letters(name))), None)


def is_person_name(name: str) -> bool:
    return _rank(name) is not None


def describes_a_person(name: str) -> bool:
    """As age or sex do, which name nobody."""
    return letters(name) in TRAITS or any(map(_OF_A_PERSON.fullmatch, words_in(name)))


def _open_places(table: Table, taken: Collection[int]) -> list[int]:
    return [
        place
        for place, name in enumerate(table.columns)
        if place not in taken
        and column_key(name) not in table.aside
        and any(row[place] for row in table.rows)
    ]


def named_person(table: Table, taken: Collection[int] = (), several_rows_each: bool = False) -> int | None:
    """The place of the column whose name says that it is the person's. Two that disagree are asked about."""
    ranks = {place: _rank(table.columns[place]) for place in _open_places(table, taken)}
    found = sorted(
        (rank, letters(table.columns[place]), place) for place, rank in ranks.items() if rank is not None
    )
    if not found:
        return None
    (rank, _, place), *rivals = found
    for rival_rank, _, rival in rivals if rank else ():
        pairs = [pair for pair in zip(table.cells(place), table.cells(rival), strict=True) if all(pair)]
        own, others = (len({pair[side] for pair in pairs}) for side in (0, 1))
        names = table.columns[place], table.columns[rival]
        is_strong = rival_rank < _WEAK
        if others < own == len(pairs) and (several_rows_each or (is_strong and others > 1)):
            problem = f"'{names[0]}' differs in every row, while '{names[1]}' repeats"
        elif is_strong and len(set(pairs)) > own and not (letters(names[1]) == "id" and others == len(pairs)):
            problem = f"rows with one '{names[0]}' differ in '{names[1]}'"
        else:
            continue
        raise Question(
            f"{table.source}: {problem}. Say which of them is the listener, with --listener-column.", names
        )
    return place


def person_column(table: Table, taken: Collection[int] = (), several_rows_each: bool = False) -> int | None:
    """None only if no column could name the person. `taken` are the places that the reader understands."""
    if (place := named_person(table, taken, several_rows_each)) is not None:
        return place
    places = _open_places(table, taken)
    if likely := [table.columns[place] for place in places if _could_name(table, place, several_rows_each)]:
        raise Question(
            f"{table.source}: no column has a usual name for the listener, but {_listed(likely)} could say "
            f"whose a row is. If so, add --listener-column {shlex.quote(likely[0])}. If not, add "
            f"{ignoring(likely)}.",
            likely,
        )
    # R and pandas write their rows' names first, under no heading.
    if 0 in places and not table.columns[0]:
        cells = table.cells(0)
        return 0 if not several_rows_each or len(set(cells)) < len(cells) or len(cells) < 2 else None
    return None


def _could_name(table: Table, place: int, several_rows_each: bool) -> bool:
    name, words = table.columns[place], words_in(table.columns[place])
    cells = [cell for cell in table.cells(place) if cell.casefold() not in MISSING]
    labels = set(cells)
    if not name or column_key(name) in table.named or (several_rows_each and len(labels) == len(cells) > 2):
        return False
    if any(map(_ID_WORD.fullmatch, words)):
        return True
    if describes_a_person(name) or CLASSES.intersection(words):
        return False
    if len(labels) < 2 or (place and {label.casefold() for label in labels} <= YES | NO):
        return False
    numbers = [parse_number(label) for label in labels]
    if None not in numbers and any(number and (number % 1 or number < 0) for number in numbers):
        return False
    is_coded = None in numbers and all(re.search(r"\d", label) for label in labels)
    return place == 0 or is_coded or several_rows_each or 2 * len(labels) >= len(cells)


def _listed(names: Sequence[str]) -> str:
    return " or ".join(f"'{name}'" for name in names[:8])


def ignoring(names: Sequence[str]) -> str:
    return " ".join(f"--ignore {shlex.quote(name)}" for name in names[:20])


def whose(column: str | None, stand_in: str = "") -> str:
    """What a reader says of its choice."""
    if column is None:
        return f"No column names the listener, so {stand_in}."
    return f"The listener is read from {f'the column {column!r}' if column else 'the unnamed first column'}."
