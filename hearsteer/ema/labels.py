"""Reads columns of labels, and puts their levels in order."""

import itertools
import logging
import re
import statistics
import unicodedata
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from hearsteer.ema.sequences import GRADE_PAIRS, category_places
from hearsteer.ema.settings import Settings, for_column
from hearsteer.ema.sources import Source
from hearsteer.tables import MISSING, column_key, parse_number
from runner.errors import InputError

logger = logging.getLogger("hearsteer")
NO_VALUE = MISSING - {"none"}  # "none" is a common grade
MOST_LISTED = 25
MOST_GRADES_WITHOUT_GAPS = 11  # on a longer scale, unused grades are no surprise
_CAPTION = re.compile(r" ?[-–=:.()]")
_NUMBERED = re.compile(r"([^\d+-]*(?:(?<=\w)-)?)([+-]?\d+)(\D*)")


@dataclass(frozen=True)
class Factor:
    name: str
    levels: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.levels)


def label_key(label: object) -> str:
    """Labels match whatever their case and spacing, and 2 is 2.0 and 2,0."""
    text = " ".join(unicodedata.normalize("NFKC", str(label)).casefold().split())
    number = parse_number(text)
    return text if number is None else f"{number + 0.0:.15g}"


def listing(labels: list[str] | tuple[str, ...]) -> str:
    more = f" and {len(labels) - MOST_LISTED} more" if len(labels) > MOST_LISTED else ""
    return ", ".join(f"'{label[:60]}'" for label in labels[:MOST_LISTED]) + more


class Columns:
    """The tables' columns, end to end. A label's code is its place among the levels, or -1 if missing."""

    def __init__(self, source: Source, settings: Settings) -> None:
        self.source, self.settings = source, settings

    def missing(self, name: str) -> set[str]:
        """The labels that the user calls missing: "99" in every column, or "Effort=99" in that one."""
        columns = set(map(column_key, self.settings.columns))
        keys = {""}
        for entry in map(str, self.settings.missing):
            column, equals, label = entry.partition("=")
            if not equals or column_key(column) not in columns:
                keys.add(label_key(entry))
            elif column_key(column) == column_key(name):
                keys.add(label_key(label))
        codes = for_column(self.source.codes, name) if self.source.coded else None
        return keys | {label_key(label) for label, code in (codes or {}).items() if label_key(code) in keys}

    def __contains__(self, name: str) -> bool:
        return name in self.source.tables[0]

    def texts(self, name: str) -> list[str]:
        texts = [text for table in self.source.tables for text in table.texts(name)]
        if recode := for_column(self.settings.recode, name):
            new = {label_key(old): str(label) for old, label in recode.items()}
            changed = {text: new.get(label_key(text), text) for text in set(texts)}
            return [changed[text] for text in texts]
        return texts

    def numbers(self, name: str) -> NDArray:
        parts, missing = [], self.missing(name)
        for table in self.source.tables:
            texts = Columns(Source([table]), self.settings).texts(name)
            if texts != table.texts(name):  # recoded
                table = replace(table, columns=[name], rows=[[text] for text in texts])
            absent = {text for text in set(texts) if label_key(text) in missing}
            given = np.array([text not in absent for text in texts], bool)
            parts.append(np.full(len(texts), np.nan))
            parts[-1][given] = table.select(given).numbers(name, missing_ok=True)
        return np.concatenate(parts)

    def error(self, row: int, name: str, problem: str) -> InputError:
        for table in self.source.tables:
            if row < len(table.rows):
                break
            row -= len(table.rows)
        return table.error(row, name, problem)

    def categories(self, name: str) -> tuple[Factor, NDArray]:
        texts = self.texts(name)
        levels = self._declared(name)
        if levels is None:
            seen = self._seen(name, texts)
            levels = self._ordered_categories(name, seen) or seen
            if levels is seen and name == self.settings.phase:
                logger.warning(
                    f"The phases are taken in the order in which they first appear: {listing(seen)}. That "
                    f"decides the sign of their effect. Set it with --order '{name}=FIRST,SECOND'."
                )
        return Factor(name, tuple(levels)), self._codes(name, texts, levels)

    def _ordered_categories(self, name: str, seen: list[str]) -> list[str] | None:
        if len(seen) == 1:
            return list(seen)
        if numbers := self._numbers(name, seen):
            return sorted(seen, key=numbers.__getitem__)
        keys = list(map(label_key, seen))
        if "baseline" in keys:
            first = seen[keys.index("baseline")]
            later = self._ordered_categories(name, [label for label in seen if label != first])
            return [first, *later] if later else None
        places = category_places(keys) if len(seen) <= MOST_LISTED else None
        return [label for _, label in sorted(zip(places, seen, strict=True))] if places else None

    def grades(self, names: tuple[str, ...]) -> list[tuple[Factor, NDArray]]:
        """Attributes that share one scale."""
        texts = {name: self.texts(name) for name in names}
        declared = [levels for name in names if (levels := self._declared(name))]
        if len({tuple(map(label_key, levels)) for levels in declared}) > 1:
            raise InputError(f"Tied attributes need the same grades, but those of {listing(names)} differ.")
        if declared:
            levels = declared[0]
        else:
            seen = self._seen(names[0], list(itertools.chain(*texts.values())))
            levels = self._ordered_grades(names, seen)
        return [(Factor(name, tuple(levels)), self._codes(name, texts[name], levels)) for name in names]

    def _ordered_grades(self, names: tuple[str, ...], seen: list[str]) -> list[str]:
        name = names[0]
        remedy = (
            f"List the grades from lowest to highest, with --order '{name}=A,B,C' or under [order] in the "
            f"settings file, and name any label that is no grade with --missing '{name}=LABEL'."
        )
        numbers = self._numbers(name, seen, names[1:])
        for pair in (seen, seen[::-1]):
            if not numbers and tuple(map(label_key, pair)) in GRADE_PAIRS:
                return pair
        if not numbers:
            raise InputError(
                f"The order of the grades of '{name}' cannot be known: {listing(seen)}. {remedy}"
            )
        levels = sorted(seen, key=numbers.__getitem__)
        values = [numbers[level] for level in levels]
        if _has_jump(values):
            raise InputError(
                f"The grades of '{name}' have a jump, as a code for 'no answer' would make: "
                f"{listing(levels)}. {remedy}"
            )
        steps = np.diff(values)
        if 3 < len(levels) <= MOST_GRADES_WITHOUT_GAPS and steps.max() > statistics.median(steps) == 1:
            logger.warning(
                f"The grades of '{name}' skip a number: {listing(levels)}. If one of them is a code for "
                f"'no answer', name it with --missing '{name}=LABEL'."
            )
        return levels

    def _declared(self, name: str) -> list[str] | None:
        order = for_column(self.settings.order, name)
        if order is None:
            return None
        levels = [f"{level:g}" if isinstance(level, float) else str(level).strip() for level in order]
        keys = set(map(label_key, levels))
        if not levels or len(keys) < len(levels) or keys & self.missing(name):
            raise InputError(
                f"The order of '{name}' must name each label once, and no missing one: {listing(levels)}."
            )
        return levels

    def _seen(self, name: str, texts: list[str]) -> list[str]:
        """Each label once, in its most common spelling."""
        spellings: dict[str, Counter] = {}
        missing = self.missing(name) | NO_VALUE
        for text, count in Counter(texts).items():
            if (key := label_key(text)) not in missing:
                spellings.setdefault(key, Counter())[key if parse_number(text) is not None else text] += count
        if not spellings:
            raise InputError(f"The column '{name}' holds no value.")
        return [counts.most_common(1)[0][0] for counts in spellings.values()]

    def _numbers(self, name: str, labels: list[str], tied: tuple[str, ...] = ()) -> dict[str, float] | None:
        """A distinct number for each label: its code in the file, its value, or the number in it."""
        codes = {
            label_key(label): code
            for column in (name, *tied)
            for label, code in (for_column(self.source.codes, column) or {}).items()
        }
        plain = [codes.get(label_key(label), parse_number(label)) for label in labels]
        if None in plain:
            found = [match for label in labels if (match := _NUMBERED.fullmatch(label_key(label)))]
            before, after = ({match[part] for match in found} for part in (1, 3))
            # "g1", "g2" or "1 never", "2" or "1 = never", "2 = rarely", but not "2 days", "1 week".
            alike = len(before) == 1 and (len(after) == 1 or "" in after or all(map(_CAPTION.match, after)))
            plain = [float(match[2]) for match in found] if alike else []
        numbers = [number for number in plain if number is not None]
        return dict(zip(labels, numbers, strict=True)) if len(set(numbers)) == len(labels) else None

    def _codes(self, name: str, texts: list[str], levels: list[str]) -> NDArray:
        places = dict.fromkeys(self.missing(name) | NO_VALUE, -1)
        places |= {label_key(level): place for place, level in enumerate(levels)}
        codes = {text: places.get(label_key(text)) for text in dict.fromkeys(texts)}
        if unknown := [text for text, code in codes.items() if code is None]:
            raise self.error(
                texts.index(unknown[0]),
                name,
                f"{listing(unknown)} is not among its labels, {listing(levels)}. "
                "Correct it, add it to the order, or name it with --missing",
            )
        return np.array([codes[text] for text in texts], np.intp)


def _has_jump(values: list[float]) -> bool:
    steps = np.diff(values)
    if len(steps) < 3:
        return len(steps) == 2 and steps.max() >= 10 * steps.min()
    lone_negative = values[0] < 0 < values[1] and steps[0] > steps[1:].max()
    return lone_negative or (2 * steps.max() >= steps.sum() and steps.max() >= 3 * statistics.median(steps))
