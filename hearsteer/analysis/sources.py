"""The logs and other files that a command is given: each only once, and folders as the logs in them."""

import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from hearsteer.analysis.rows import trial_rows
from hearsteer.io.formats.imported import Imported
from hearsteer.io.formats.reading import Reading
from hearsteer.logs import annotations
from hearsteer.logs.annotated import AnnotatedLog, annotate
from hearsteer.logs.finding import KnownLog
from hearsteer.logs.opening import is_log, known_logs, open_log
from hearsteer.logs.people import is_meant
from runner.errors import InputError, suggest
from runner.log.reader import Log
from runner.log.records import Outcome
from runner.progress import progress

Given = Path | Log | KnownLog
Source = AnnotatedLog | Path  # a path is another program's file


def open_sources(given: Sequence[Given], listener: str | None, reading: Reading) -> list[Source]:
    """Without the logs of other listeners."""
    sources = list(each_source(given, listener))
    _check_where(logs_among(sources), reading)
    return sources


def each_source(given: Sequence[Given], listener: str | None) -> Iterator[Source]:
    """One at a time, so that a large folder need not be held."""
    has_table = False
    visits: dict[tuple, Path] = {}
    for item in progress(files_among(given, listener), label="Reading"):
        if isinstance(item, Path) and not is_log(item):
            has_table = True
            yield item
            continue
        log = annotate(item) if isinstance(item, Log) else open_log(item)
        if is_meant(listener, log.header.listener, log.header.booth):
            if (visit := (log.logged_listener, log.header.started, log.header.booth)) in visits:
                raise same_trials(log.path, visits[visit])
            visits[visit] = log.path
            yield log
    if not visits and not has_table:
        whose = f" of listener '{listener}'" if listener else " that can be read"
        raise InputError(f"There is no log{whose} in {names_of(given)}.")


def files_among(given: Sequence[Given], listener: str | None = None) -> list[Given]:
    """Each only once, and logs with their listeners' names. A folder stands for that listener's logs."""
    known = known_logs([item for item in given if isinstance(item, Path) and _may_hold_logs(item)])
    found: dict[Path, Given] = {}
    for item in given:
        logs = known.get(item, []) if isinstance(item, Path) else []
        if path_of(item).is_dir():
            found |= {log.path.resolve(): log for log in logs if is_meant(listener, log.listener, log.booth)}
        else:
            found[path_of(item).resolve()] = logs[0] if logs else item
    return [item for path, item in found.items() if _log_beside(path) not in found]


def _may_hold_logs(path: Path) -> bool:
    return path.is_dir() or (path.is_file() and is_log(path))


def _log_beside(path: Path) -> Path | None:
    """A pattern such as data/P01* also takes a log's report, annotations and torn tails."""
    match = re.fullmatch(rf"(.+?)(\.html|\.torn-\d+|{re.escape(annotations.SUFFIX)})", path.name)
    return path.with_name(f"{match[1]}.msgpack") if match else None


def _check_where(logs: list[AnnotatedLog], reading: Reading) -> None:
    """Logs of different studies have different columns, so one that has it is enough."""
    for name in reading.where:
        columns: dict[str, object] = {}
        for log in (log for log in logs if log.outcomes and name not in columns):
            columns |= trial_rows(log)[0]
        if columns and name not in columns:
            raise InputError(f"{logs[0].path} has no column '{name}'. {suggest(name, columns)}")


def chosen_outcomes(log: AnnotatedLog, reading: Reading) -> list[Outcome]:
    """Those whose exported rows have the values that --where asks for."""
    if not reading.where:
        return log.outcomes
    return [outcome for outcome, row in zip(log.outcomes, trial_rows(log), strict=True) if reading.takes(row)]


def logs_among(sources: Sequence[Source]) -> list[AnnotatedLog]:
    return [item for item in sources if isinstance(item, AnnotatedLog)]


def path_of(source: Given) -> Path:
    return source if isinstance(source, Path) else source.path


def names_of(sources: Sequence[Given]) -> str:
    return ", ".join(str(path_of(item)) for item in sources)


def refuse_copies(files: Sequence[Imported]) -> None:
    for first, second in itertools.combinations(files, 2):
        if (first.trials.rows, first.tracks.rows) == (second.trials.rows, second.tracks.rows) != ([], []):
            raise same_trials(second.path, first.path)


def same_trials(path: Path, other: Path) -> InputError:
    return InputError(f"{path} holds the same trials as {other}. Give each only once.")
