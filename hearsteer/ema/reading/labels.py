"""Reads columns of labels as codes, by what the settings declare and what the labels say."""

import itertools
import logging
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from hearsteer.audiograms.visits import days_by_name
from hearsteer.ema.reading.sources import Source
from hearsteer.ema.settings import Settings, for_column
from hearsteer.io.categories import synonyms, unanswered_categories
from hearsteer.io.ordering import (
    Places,
    category_places,
    grade_places,
    has_jump,
    label_numbers,
    says_no_answer,
    stray_grades,
)
from hearsteer.io.tables import MISSING, Table, column_key, parse_number
from hearsteer.io.wording import first_few
from runner.errors import InputError, suggest

logger = logging.getLogger("hearsteer")
NO_VALUE = MISSING - {"none"}  # "none" is a common grade
MOST_LISTED = 25


@dataclass(frozen=True)
class Factor:
    name: str
    levels: tuple[str, ...]
    numbers: tuple[float, ...] = ()  # that people gave for these grades, if they gave numbers

    def __len__(self) -> int:
        return len(self.levels)


def _unquoted(text: str) -> str:
    """m-Path quotes its labels twice, also each of several choices."""
    return text[1:-1].replace('","', ", ").strip() if len(text) > 1 and text[0] == '"' == text[-1] else text


def label_key(label: object) -> str:
    """Labels match whatever their case, spacing and final point, and 2 is 2.0 and 2,0."""
    text = " ".join(unicodedata.normalize("NFKC", _unquoted(str(label))).casefold().split()).removesuffix(".")
    number = parse_number(text)
    return text if number is None else f"{number + 0.0:.15g}"


def listing(labels: Collection[str]) -> str:
    return first_few((f"'{label[:60]}'" for label in labels), MOST_LISTED)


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
        codes = self._file_codes(name) if self.source.coded else {}
        return keys | {key for key, code in codes.items() if label_key(code) in keys}

    def __contains__(self, name: str) -> bool:
        return name in self.source.tables[0]

    def check_names(self) -> None:
        """A misspelt name under [order], [recode] or --missing would otherwise go unnoticed."""
        used = self.settings.columns

        def unknown(name: str) -> bool:
            return column_key(name) not in map(column_key, used) and name not in self

        for name in filter(unknown, (*self.settings.order, *self.settings.recode)):
            raise InputError(f"There is no column '{name}' to order or recode. {suggest(name, used)}")
        for entry in map(str, self.settings.missing):
            name, equals, _ = entry.partition("=")
            if equals and unknown(name) and parse_number(name.strip()) is None:  # "9 = no answer" is a label
                labels = {text for column in used if column in self for text in self.texts(column)}
                if label_key(entry) not in map(label_key, labels):
                    raise InputError(
                        f"--missing '{entry}': there is no column '{name}'. {suggest(name, used)}"
                    )

    def texts(self, name: str) -> list[str]:
        return [text for table in self.source.tables for text in self._recoded(table, name)]

    def _recoded(self, table: Table, name: str) -> list[str]:
        texts = table.texts(name)
        if any(text.startswith('"') for text in set(texts)):
            texts = list(map(_unquoted, texts))
        if recode := for_column(self.settings.recode, name):
            new = {label_key(old): str(label) for old, label in recode.items()}
            changed = {text: new.get(label_key(text), text) for text in set(texts)}
            return [changed[text] for text in texts]
        return texts

    def numbers(self, name: str) -> NDArray:
        parts, missing = [], self.missing(name)
        for table in self.source.tables:
            texts = self._recoded(table, name)
            if texts != table.texts(name):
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
        if not (levels := self._declared(name)):
            texts = self._spelt_alike(name, texts)
            levels = self._ordered_categories(name, self._seen(name, texts))
        return Factor(name, tuple(levels)), self._codes(name, texts, levels)

    def _spelt_alike(self, name: str, texts: list[str]) -> list[str]:
        """'F' and 'female' are one category, spelt as it most often is."""
        words = {key: text for key, text in self._seen(name, texts).items() if parse_number(key) is None}
        same = synonyms(set(words))
        first: dict[str, str] = {}
        usual = {key: first.setdefault(same.get(key, key), text) for key, text in words.items()}
        changed = {text: usual.get(label_key(text), text) for text in set(texts)}
        return [changed[text] for text in texts]

    def _ordered_categories(self, name: str, seen: dict[str, str]) -> list[str]:
        if marks := [seen[key] for key in unanswered_categories(seen)]:
            raise InputError(
                f"In '{name}', {listing(marks)} looks like a mark for 'no answer'. If so, add --missing "
                f"'{name}={marks[0]}'. If it is a category, list them all with --order '{name}=A,B,C'."
            )
        places = category_places(list(seen), self._file_codes(name))
        days = {key: day for key, day in days_by_name(set(seen)).items() if day is not None}
        if not places and len(days) == len(seen):
            places = days
        if not places and name == self.settings.phase:
            raise InputError(
                f"The order of the phases in '{name}' cannot be known, and it decides the sign of their "
                f"effect: {listing(seen.values())}. List them from first to last, with --order '{name}=A,B' "
                "or under [order] in the settings file."
            )
        return [seen[key] for key in sorted(seen, key=places.__getitem__ if places else None)]

    def grades(self, names: tuple[str, ...]) -> list[tuple[Factor, NDArray]]:
        """Attributes that share one scale."""
        texts = {name: self.texts(name) for name in names}
        declared = [levels for name in names if (levels := self._declared(name))]
        if len({tuple(map(label_key, levels)) for levels in declared}) > 1:
            raise InputError(f"Tied attributes need the same grades, but those of {listing(names)} differ.")
        levels = declared[0] if declared else self._ordered_grades(names, [*itertools.chain(*texts.values())])
        given = label_numbers(list(map(label_key, levels)), self._file_codes(*names))
        numbers = tuple(given.values()) if given else ()
        return [
            (Factor(name, tuple(levels), numbers), self._codes(name, texts[name], levels)) for name in names
        ]

    def _ordered_grades(self, names: tuple[str, ...], texts: list[str]) -> list[str]:
        name = names[0]
        seen = self._seen(name, texts)
        remedy = (
            f"List the grades from lowest to highest, with --order '{name}=A,B,C' or under [order] in the "
            f"settings file, and name any label that is no grade with --missing '{name}=LABEL'."
        )
        if not (places := grade_places(list(seen), self._file_codes(*names))):
            raise InputError(
                f"The order of the grades of '{name}' cannot be known: {listing(seen.values())}. {remedy}"
            )
        levels, values = [seen[key] for key in sorted(seen, key=places.__getitem__)], sorted(places.values())
        for label in filter(says_no_answer, (levels[0], levels[-1])):
            raise InputError(f"'{label}' would be an end of the scale of '{name}', but is no grade. {remedy}")
        if has_jump(values):
            raise InputError(
                f"The grades of '{name}' have a jump, as a code for 'no answer' would make: "
                f"{listing(levels)}. {remedy}"
            )
        uses = Counter[float]()
        for text, count in Counter(texts).items():
            uses.update({places[key]: count} if (key := label_key(text)) in places else {})
        if strays := stray_grades(uses):
            named = [seen[key] for key in seen if places[key] in strays]
            raise InputError(
                f"The grades of '{name}' are irregular: {listing(named)} among {listing(levels)}. If that is "
                f"a slip or a code, correct it, or name it with --missing '{name}={named[0]}'. If all are "
                f"grades, list them with --order '{name}=A,B,C'."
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

    def _seen(self, name: str, texts: Iterable[str]) -> dict[str, str]:
        """Each label's key, and its most common spelling."""
        seen: dict[str, str] = {}
        missing = self.missing(name) | NO_VALUE
        counts = Counter(texts)
        if "voor" in map(label_key, counts):  # beside the Dutch for "before", "na" means "after"
            missing -= {"na"} - self.missing(name)
        for text, _ in counts.most_common():
            if (key := label_key(text)) not in missing:
                seen.setdefault(key, text if parse_number(text) is None else key)
        if not seen:
            raise InputError(f"The column '{name}' holds no value.")
        return seen

    def _file_codes(self, *names: str) -> Places:
        by_column = (for_column(self.source.codes, name) or {} for name in names)
        return {label_key(label): code for codes in by_column for label, code in codes.items()}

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
