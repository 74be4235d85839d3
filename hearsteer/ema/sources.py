"""Turns files, folders and data frames into tables."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from hearsteer.ema.olmega import read_olmega
from hearsteer.ema.settings import Settings, for_column
from hearsteer.tables import MOST_BYTES, SPREADSHEETS, Table, column_key, read_table, table_from_frame
from hearsteer.workbook import read_sheets
from runner.errors import InputError, require
from runner.progress import progress

LABELLED = {".sav": "read_sav", ".zsav": "read_sav", ".por": "read_por", ".dta": "read_dta"}
SUFFIXES = {".csv", ".tsv", ".txt", ".xml", *SPREADSHEETS, *LABELLED}
MOST_FILES = 200_000
RESULTS_LIST = ".hearsteer-ema"  # names the results in its folder, which are no input and may be replaced


@dataclass
class Source:
    """`codes` orders the labels of a column, where the format says how: column -> label -> number."""

    tables: list[Table] = field(default_factory=list)
    codes: dict[str, dict[str, float]] = field(default_factory=dict)
    coded: bool = False  # whether users see the codes too, as in SPSS, and so may name a label by its code

    def add_codes(self, column: str, codes: dict[str, float], origin: object) -> None:
        held = self.codes.setdefault(column, {})
        for label, code in codes.items():
            if held.setdefault(label, code) != code:
                raise InputError(
                    f"{origin} gives '{label}' in '{column}' another code than earlier files do."
                )


def read_source(data: Any, settings: Settings, skip: Sequence[Path] = ()) -> Source:
    """`data` is a data frame, a path or several paths."""
    source = Source()
    if hasattr(data, "columns"):
        source.tables.append(table_from_frame(data))
        for name, column in data.items():
            if getattr(column.dtype, "ordered", False):
                labels = table_from_frame(column.cat.categories.to_frame(index=False)).rows
                source.add_codes(str(name), {row[0]: code for code, row in enumerate(labels)}, "The frame")
    else:
        paths = _files(_paths(data), skip)
        answers = [path for path in paths if path.suffix.lower() == ".xml"]
        questionnaire = Path(settings.questionnaire) if settings.questionnaire else None
        source.tables += [_placed(table, path, "") for path, table in read_olmega(answers, questionnaire)]
        for path in progress([path for path in paths if path.suffix.lower() != ".xml"], label="Reading"):
            source.tables += [_placed(table, path, sheet) for sheet, table in _read(path, settings, source)]
        if not source.tables:
            raise InputError(f"{paths[0]} is a questionnaire. Give the folder with its answers.")

    def renamed(name: str) -> str:
        return for_column(settings.rename, name) or name

    return Source(
        [replace(table, columns=list(map(renamed, table.columns))) for table in source.tables],
        {renamed(name): codes for name, codes in source.codes.items()},
        source.coded,
    )


def earlier_results(folder: Path) -> set[Path]:
    mark = folder / RESULTS_LIST
    return {(folder / name).resolve() for name in mark.read_text().split()} if mark.is_file() else set()


def _paths(data: Any) -> list[Path]:
    given = list(data) if isinstance(data, Iterable) and not isinstance(data, str | dict) else [data]
    if not all(isinstance(path, str | os.PathLike) for path in given):
        raise InputError(
            "Give one data frame, a path or a list of paths. pandas.concat joins several frames."
        )
    paths = list(map(Path, given))
    if absent := [path for path in paths if not path.exists()]:
        raise InputError(f"{absent[0]} does not exist.")
    return paths


def _files(given: Sequence[Path], skip: Sequence[Path]) -> list[Path]:
    files: dict[Path, Path] = {}
    skipped = {path.resolve() for path in skip}
    for path in given:
        if not path.is_dir():
            files[path.resolve()] = path
            continue
        skipped |= {file for mark in path.rglob(RESULTS_LIST) for file in earlier_results(mark.parent)}
        inside = {
            file.resolve(): file
            for file in sorted(path.rglob("*"))
            if file.suffix.lower() in SUFFIXES
            and not any(part.startswith((".", "~$", "__MACOSX")) for part in file.relative_to(path).parts)
            and file.is_file()
            and file.resolve() not in skipped
        }
        if not inside:
            raise InputError(f"{path} holds no table. These are read: {', '.join(sorted(SUFFIXES))}.")
        files |= inside
    if not 0 < len(files) <= MOST_FILES:
        raise InputError(f"Give 1 to {MOST_FILES:,} files, not {len(files):,}.")
    return list(files.values())


def _read(path: Path, settings: Settings, source: Source) -> Iterator[tuple[str, Table]]:
    expect = [*settings.columns, *settings.rename]
    if path.suffix.lower() in LABELLED:
        yield "", _read_labelled(path, settings, source)
    elif path.suffix.lower() in SPREADSHEETS and "@sheet" in map(column_key, settings.columns):
        try:
            filled = [name for name, rows in read_sheets(path, settings.sheet).items() if rows]
        except ValueError as error:
            raise InputError(f"{path} could not be read as a spreadsheet: {error}") from None
        if not filled:
            read_table(path, expect, settings.sheet)  # says that the sheet is empty or absent
        for name in [settings.sheet] if settings.sheet else filled:
            yield name, replace(read_table(path, expect, name), source=f"{path}, sheet '{name}'")
    else:
        yield "", read_table(path, expect, settings.sheet)


def _read_labelled(path: Path, settings: Settings, source: Source) -> Table:
    """SPSS and Stata. A value appears as its label, and its code gives the order."""
    pyreadstat = require("pyreadstat", "analysis")
    if path.stat().st_size > MOST_BYTES:
        raise InputError(f"{path} is too large: the limit for a table is {MOST_BYTES:,} bytes.")
    try:
        frame, meta = getattr(pyreadstat, LABELLED[path.suffix.lower()])(str(path))
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise InputError(f"{path} could not be read as an SPSS or Stata file: {error}.") from None
    source.coded = True
    numeric = set(map(column_key, (*settings.covariates, settings.participant)))
    for name, labels in meta.variable_value_labels.items():
        if name not in frame or column_key(for_column(settings.rename, name) or name) in numeric:
            continue
        # Codes that are declared missing have labels too, so only those that occur count.
        used = {code: labels.get(code, "").strip() for code in frame[name].dropna().unique()}
        texts = list(used.values())
        used = {code: text for code, text in used.items() if text and texts.count(text) == 1}
        frame[name] = frame[name].astype(object).replace(used)
        source.add_codes(name, {text: code for code, text in used.items() if not isinstance(code, str)}, path)
    return table_from_frame(frame, str(path))


def _placed(table: Table, path: Path, sheet: str) -> Table:
    """Adds the columns that say where a row was found."""
    place = [path.stem, Path(os.path.normpath(path.absolute())).parent.name, sheet]
    return replace(
        table,
        columns=[*table.columns, "@file", "@folder", "@sheet"],
        rows=[row + place for row in table.rows],
    )
