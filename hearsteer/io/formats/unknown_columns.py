"""Columns of a table of trials or thresholds that are not understood, and would be pooled."""

import re
import shlex
from collections.abc import Collection, Sequence

from hearsteer.io.file_map import Question, matches
from hearsteer.io.formats.imported import LOG_COLUMNS, OWN_COLUMNS, Imported, field_name, is_export_of_tracks
from hearsteer.io.formats.units import refuse_fields_in_unlike_units
from hearsteer.io.person import ignoring, words_in
from hearsteer.io.tables import MISSING, Table, column_key, parse_number

# When a trial took place, where in its track, and how it was answered. None is a person or a condition.
_BOOKKEEPING = re.compile(
    "trials?|block|run|track|session|day|date|datum|time|timestamp|zeit|uhrzeit|visit|rep|repeat|repetition"
    "|row|index|order|sequence|rt|reaction|latency|response|resp|responded|answer|antwort|keys?|button|pressed"
    "|chosen|choice|correct|target|interval|position|reversals?|step|stepsize|direction|notes?|comments?"
    "|remarks?|bemerkung|kommentar|seed|onset|elapsed|sd|se|sem|std|low|high|unnamed"
)
_FILLER = re.compile("n|no|nr|num|number|id|in|of|is|this|size|total|start|end|test|ms|s|sec")
# PsychoPy names these after a loop or a component.
_OF_PSYCHOPY = re.compile(r".+\.\w+|thisN|thisTrialN|thisRepN|corrAns|frameRate|expStart", re.IGNORECASE)
# Its interleaved staircases write their conditions after the loop's name too, beside these of their own.
_OF_A_STAIRCASE = re.compile(
    r"this\w+|intensity|label|start\w+|step\w+|direction|n(Up|Down|Reversals|Trials)|(min|max)Val|ran|order"
    "|applyInitialRule|pThreshold|beta|gamma|delta|grain|range|method|stopInterval|corr|corrAns",
    re.IGNORECASE,
)
# A threshold stands for many trials, so these can only say how its track was set up.
_OF_A_TRIAL = re.compile(
    "target|interval|position|direction|onset|latency|response|resp|answer|antwort|keys?|button|choice"
)
_COUNTERS = re.compile("trials?|block|run|track|part|rep|repeat|repetition|order|sequence")
_SET_UP = ("duration_s", "excluded_reason", "void_reason")  # columns of our export that change no fit


def is_bookkeeping(name: str) -> bool:
    words = [word for word in words_in(name) if not _FILLER.fullmatch(word)]
    # On their own, these may be what an experiment varies.
    is_stimulus = words in (["position"], ["direction"], ["order"], ["step"])
    is_stimulus |= "interval" in words and not {"ms", "s", "sec"}.isdisjoint(words_in(name))
    return not name or (bool(words) and all(map(_BOOKKEEPING.fullmatch, words)) and not is_stimulus)


def refuse_unknown(found: Imported, table: Table, understood: Collection[str] = ()) -> None:
    """`understood` are the fields of a study, if there is one."""
    unknown = _unknown(found, table, understood)
    if not unknown:
        return
    apart = [name for name in ("listener", "unit", *found.conditions, *understood) if name in table]
    groups = list(zip(*map(table.texts, apart), strict=True)) or [()] * len(table.rows)
    if names := [table.columns[place] for place in unknown if _splits(table, table.cells(place), groups)]:
        labels = sorted(set(table.texts(names[0])))
        shown = ", ".join(label[:20] or "empty" for label in labels[:4]) + (", …" if len(labels) > 4 else "")
        raise Question(
            f"{table.source}: the column '{names[0]}' ({shown}) is not understood, and its rows would be "
            f"pooled. {_remedy(names, table)}",
            names,
        )


def _unknown(found: Imported, table: Table, understood: Collection[str]) -> list[int]:
    if found.program not in ("table", "PsychoPy") or found.is_exported_log or not table.rows:
        return []
    known = {*OWN_COLUMNS, *LOG_COLUMNS, *map(column_key, (*found.conditions, *understood)), *table.aside}
    if not is_export_of_tracks(table):  # in another's table, these tell experiments apart
        known -= {"study", "kind", "method"} - {
            *map(column_key, (*found.conditions, *understood)),
            *table.aside,
        }
    said = {*map(column_key, (*found.conditions, *understood)), *table.aside}
    said |= {column_key(name) for pair in found.sources.items() for name in pair}

    def is_unknown(place: int, name: str) -> bool:
        if found.program == "PsychoPy" and _OF_PSYCHOPY.fullmatch(name):
            return column_key(name) not in said and _is_staircases_condition(found, name)
        if column_key(name) not in said and _is_used_otherwise(table, place):
            return True
        return column_key(name) not in known and not is_bookkeeping(name)

    return [place for place, name in enumerate(table.columns) if is_unknown(place, name)]


def _is_staircases_condition(found: Imported, name: str) -> bool:
    loop, _, own = name.rpartition(".")
    is_of_loop = column_key(f"{loop}.intensity") == column_key(found.sources.get("level", ""))
    return is_of_loop and not _OF_A_STAIRCASE.fullmatch(own) and not is_bookkeeping(own)


def _is_used_otherwise(table: Table, place: int) -> bool:
    """Whether a column with a usual name holds what that name does not, as a block called "quiet" does."""
    name = table.columns[place]
    words = [word for word in words_in(name) if not _FILLER.fullmatch(word)]
    if column_key(name) in _SET_UP:
        is_obeyed = "counted" in table or "void" in table
        return not (is_obeyed and column_key(name).endswith("reason"))
    if "level" not in table and any(map(_OF_A_TRIAL.fullmatch, words)):
        return True
    if words and all(map(_COUNTERS.fullmatch, words)):
        labels = {cell.casefold() for cell in set(table.cells(place))} - MISSING
        return len({re.sub(r"[\W\d_]", "", label) for label in labels}) > 1
    return False


def refuse_unlike_files(files: Sequence[Imported], understood: Collection[str] = ()) -> None:
    """A column may hold one value in each file, and still tell the files apart."""
    refuse_fields_in_unlike_units(files)
    seen: dict[tuple, tuple[str, Imported]] = {}
    for found in files if len(files) > 1 else ():
        table = found.trials if found.trials.rows else found.tracks
        apart = [name for name in ("listener", *found.conditions, *understood) if name in table]
        groups = set(zip(*map(table.texts, apart), strict=True)) or {()}
        for place in _unknown(found, table, understood):
            name, (label, *others) = table.columns[place], set(table.cells(place))
            for group in groups if label and not others else ():
                first, other = seen.setdefault((column_key(name), group), (label, found))
                if not matches(label, first):
                    raise Question(
                        f"'{name}' is '{first}' in {other.path} and '{label}' in {found.path}, and is not "
                        f"understood. {_remedy([name], table)}",
                        [name],
                    )


def _remedy(names: list[str], table: Table) -> str:
    first = shlex.quote(names[0])
    person = "" if "listener" in table else f"If it names the listener, add --listener-column {first}. "
    if "level" in table and not any(name in table for name in ("correct", "n_correct", "answer")):
        return (
            "No column is known to hold the answers. Name it with --column correct=NAME for 1 and 0, or "
            "give counts with --column n_correct=NAME --column n_trials=NAME."
        )
    field = shlex.quote(f"{field_name(column_key(names[0]))}={names[0]}")
    empty = f", or its empty rows with --where {first}=" if "" in table.texts(names[0]) else ""
    return (
        f"{person}If it is a condition, add --column {field}, or "
        f"choose with --where {first}=VALUE{empty}. "
        f"To pool {'all such columns' if names[1:] else 'them'}, add "
        f"{ignoring(names)}."
    )


def _splits(table: Table, cells: list[str], groups: Sequence[tuple]) -> bool:
    """Whether it tells apart rows that are taken together, and is no measure of each single row."""
    labels = {cell for cell in set(cells) if cell.casefold() not in MISSING}
    if len(set(zip(groups, cells, strict=True))) == len(set(groups)):
        return False
    if "level" not in table:  # a person may have a single threshold
        numbers = list(map(parse_number, labels))
        return 2 * len(labels) <= len(cells) or not any(number and number % 1 for number in numbers)
    if len(labels) == len(cells) or (2 * len(labels) > len(cells) > 8):
        return False
    # The level in another unit, or the answer in words, says nothing new.
    same = (table.texts(name) for name in ("level", "target", "answer") if name in table)
    return not any(len(set(zip(own, cells, strict=True))) == len(set(own)) == len(set(cells)) for own in same)
