"""Tells the format of a source of audiograms, reads it, and says what was left out."""

import itertools
import logging
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, cast

import numpy as np

from hearsteer.audiograms import headers, json_files
from hearsteer.audiograms.cells import USUAL_CODES
from hearsteer.audiograms.collection import Account, Audiograms
from hearsteer.audiograms.equinox import equinox_points
from hearsteer.audiograms.noah import STANDARD, noah_points
from hearsteer.audiograms.points import Point, points_table
from hearsteer.audiograms.several_files import as_one_cohort
from hearsteer.audiograms.tabular import from_table
from hearsteer.audiograms.visits import choose_visits
from hearsteer.audiograms.xml_tree import Export, read_tree
from hearsteer.io.arguments import checked
from hearsteer.io.file_map import Reading, as_reading, in_our_words
from hearsteer.io.ids import zero_twins
from hearsteer.io.tables import Table, read_table, table_from_frame, within_limit
from hearsteer.io.wording import some_names
from runner.errors import InputError, require
from runner.progress import progress

if TYPE_CHECKING:
    from pandas import DataFrame

    from hearsteer.logs.finding import KnownLog

logger = logging.getLogger("hearsteer")
MOST_REASONS_SHOWN = 8
OneSource: TypeAlias = "str | os.PathLike[str] | DataFrame"
AudiogramSource: TypeAlias = "OneSource | Sequence[OneSource] | Audiograms"


@checked
def read_audiograms(
    source: AudiogramSource,
    *,
    codes: Mapping[str, str] | None = None,
    visit: str = "all",
    listener_column: str | None = None,
    sheet: str | None = None,
    reading: Reading | str | Path | None = None,
) -> Audiograms:
    """Read pure-tone thresholds, in whichever layout they were saved.

    Parameters
    ----------
    source : path, DataFrame or a list of these
        A table, a JSON, XML or SAS file, a log, or a folder of logs, of XML files or of the Oldenburg
        record. Levels are in dB HL.
    codes : dict, optional
        The meaning of special cells, as in {"999": "no-response"}.
    visit : {"all", "first", "last"}
        Which of a listener's visits to keep.
    listener_column : str, optional
        The column that names the listener, if it is not found by its name.
    sheet : str, optional
        The sheet of a workbook.
    reading : Reading or path, optional
        What a table's columns mean, or a map that says so.

    Returns
    -------
    Audiograms

    Examples
    --------
    >>> from hearsteer.audiograms import read_audiograms
    >>> audiograms = read_audiograms("cohort.csv", codes={"999": "no-response"}, visit="last")
    >>> table = audiograms.to_frame()
    """
    if isinstance(source, Audiograms):
        return choose_visits(source, visit)
    columns = {"listener": listener_column} if listener_column else {}
    reading = as_reading(reading).overridden(Reading(columns, sheet=sheet, codes=codes or {}))
    audiograms = choose_visits(read_unchecked(source, reading), visit)
    name = audiograms.details.source
    reasons = [f"{count:,} × {reason}" for reason, count in audiograms.left_out.most_common()]
    if len(reasons) > MOST_REASONS_SHOWN:
        reasons[MOST_REASONS_SHOWN:] = [f"{len(reasons) - MOST_REASONS_SHOWN:,} more reasons"]
    if not len(audiograms):
        why = f" Left out: {'; '.join(reasons)}." if reasons else ""
        raise InputError(f"There is no audiogram in {name}.{why}")
    if reasons:
        logger.warning(f"{name}: {audiograms.left_out.total():,} left out: {'; '.join(reasons)}.")
    for sentence in dict.fromkeys(account.person for account in audiograms.accounts):
        logger.info(f"{name}: {sentence}")
    for warning in audiograms.warnings():
        logger.warning(warning)
    return audiograms


def read_unchecked(source: Any, reading: Reading) -> Audiograms:
    """All visits, even if there is none, and without a word of what was left out."""
    items = _with_known_logs(source if isinstance(source, list | tuple) else [source])
    once = {Path(item).resolve() if isinstance(item, os.PathLike) else id(item): item for item in items}
    if not once:
        raise InputError("No file of audiograms was given.")
    parts = []
    for item in progress(once.values(), label="Audiograms"):
        if isinstance(item, os.PathLike) and Path(item).suffix.lower() == ".msgpack":
            from hearsteer.audiograms.logs import from_log  # loads the whole runner

            parts.append(from_log(cast("Path | KnownLog", item)))
        else:
            parts.append(_from_file(item, reading))
    _refuse_zero_twins(parts)
    whole = as_one_cohort(parts)
    return replace(whole, notes=[*whole.notes, *_without_air(whole)])


def _without_air(audiograms: Audiograms) -> list[tuple[str, str, str]]:
    lacks_air = np.isnan(audiograms.levels["air"]).all((1, 2))
    have_air = set(itertools.compress(audiograms.listeners, ~lacks_air))

    def note(listener: str, kind: str) -> str:
        if listener not in have_air:
            return f"no unaided air thresholds were read, only levels of the kind '{kind}'."
        return (
            f"levels of the kind '{kind}' stand apart, since no one air audiogram has their date or visit. "
            "If they belong to one, give both the same."
        )

    return [
        (audiograms.listeners[row], audiograms.dates[row], note(audiograms.listeners[row], kind))
        for row in np.flatnonzero(lacks_air).tolist()
        for kind, levels in audiograms.levels.items()
        if not np.isnan(levels[row]).all()
    ]


def _with_known_logs(given: Sequence[Any]) -> list[Any]:
    """A folder stands for its logs. All logs are looked at together, to tell who is who."""
    items = [one for item in given for one in _exports_in(_source(item))]
    places = [item for item in items if isinstance(item, Path) and _holds_logs(item)]
    if not places:
        return items
    from hearsteer.logs.opening import known_logs  # loads the whole runner

    known = known_logs(places)
    return [one for item in items for one in (known.get(item, [item]) if isinstance(item, Path) else [item])]


def _holds_logs(path: Path) -> bool:
    if not path.is_dir():
        return path.suffix.lower() == ".msgpack"
    if any((path / name).is_file() for name in json_files.OLDENBURG_FILES):
        return False
    if not any(path.rglob("*.msgpack")):
        raise InputError(f"{path} holds no logs, XML exports or Oldenburg record. Name the files in it.")
    return True


def _source(item: Any) -> Any:
    """Any of the Oldenburg record's files stands for its folder."""
    if not isinstance(item, str | os.PathLike) or hasattr(item, "summary"):  # or a log that is known already
        return item
    path = Path(item)
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    beside_others = sum((path.parent / name).is_file() for name in json_files.OLDENBURG_FILES) > 1
    return path.parent if path.name in json_files.OLDENBURG_FILES and beside_others else path


def _exports_in(item: Any) -> list[Any]:
    """A folder without logs stands for its XML files."""
    if not isinstance(item, Path) or not item.is_dir() or any(item.rglob("*.msgpack")):
        return [item]
    files = (path for path in item.rglob("*") if path.suffix.lower() == ".xml" and path.name[0] != ".")
    return sorted(files) or [item]


def _refuse_zero_twins(parts: list[Audiograms]) -> None:
    """A spreadsheet turns 007 into 7, which would make two people of one. Logs have their own warning."""
    named = [part for part in parts if not any(account.stands_in for account in part.accounts)]
    of_logs = zero_twins(name for part in named if not part.accounts for name in part.listeners)
    for twins in zero_twins(name for part in named for name in part.listeners):
        if twins not in of_logs:
            sources = (part.details.source for part in named for one in part.listeners if f"'{one}'" in twins)
            raise InputError(
                f"{some_names(sources)}: the IDs {twins} differ only in leading zeros. If they are one "
                "listener, write them alike. If they are two, rename one."
            )


def _from_file(item: Any, reading: Reading) -> Audiograms:
    if not isinstance(item, Path):
        return from_table(item if isinstance(item, Table) else table_from_frame(item), reading.codes, reading)
    if item.is_dir():
        return _from_points(Export(item), json_files.oldenburg_points(item), reading)
    match within_limit(item).suffix.lower():
        case ".json":
            return _from_points(Export(item), json_files.clarity_points(item), reading)
        case ".xml":
            return _from_xml(item, reading)
        case ".xpt":
            return from_table(_transport_table(item), reading.codes, reading)
    table = read_table(
        item,
        sheet=reading.sheet,
        is_header=lambda row: headers.is_header(in_our_words(row, reading)),
    )
    return from_table(table, reading.codes, reading)


def _from_xml(path: Path, reading: Reading) -> Audiograms:
    root = read_tree(path)
    export = Export(path, [value for value, meaning in reading.codes.items() if meaning == "level"])
    if root.tag == "SaData":
        return _from_points(export, equinox_points(root, export), reading)
    if not any(element.tag in (STANDARD, "PublicData") for element in root.iter()):
        raise InputError(f"{path} is neither a Noah nor an Equinox export of audiograms.")
    return _from_points(export, noah_points(root, export), reading)


def _from_points(export: Export, points: Iterable[Point], reading: Reading) -> Audiograms:
    """These formats have statuses, and no codes among their levels. Nor have they columns to map."""
    codes = dict.fromkeys(map(str, USUAL_CODES), "level") | dict(reading.codes)
    rows = Reading(where=reading.where, _elsewhere=reading._elsewhere)
    found = from_table(points_table(export.path, points), codes, rows)
    said = (
        "No ID names the listener, so the file's name stands in."
        if export.stands_in
        else "IDs are the file's own."
    )
    return replace(
        found, left_out=found.left_out + export.left_out, accounts=[Account(said, export.stands_in)]
    )


def _transport_table(path: Path) -> Table:
    pandas = require("pandas", "analysis")
    try:
        with warnings.catch_warnings(action="error", category=UserWarning):  # pandas only warns of a cut file
            frame = pandas.read_sas(path, format="xport", encoding="utf-8")
    except Exception as error:  # damage raises a dozen kinds, and each means the same here
        raise InputError(f"{path} could not be read as a SAS transport file: {error}") from None
    if any(map(headers.is_nhanes, frame.columns)):
        frame = frame[[name for name in frame if headers.is_nhanes(name) or not name.startswith("AU")]]
    return table_from_frame(frame.round(6), str(path))  # pandas reads a zero as 5.4e-79
