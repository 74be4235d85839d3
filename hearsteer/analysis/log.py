"""A log as Python's users get it."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path

from hearsteer.analysis.results import log_rows
from hearsteer.analysis.rows import trial_rows
from hearsteer.io.frames import Tabular, existing_path
from hearsteer.logs import annotated
from hearsteer.logs.opening import known_logs
from runner.errors import InputError


@dataclass(frozen=True, kw_only=True, repr=False)
class Log(annotated.AnnotatedLog, Tabular):
    """One listener's visit, with its annotations applied. As a data frame, it has a row for each trial.

    Attributes
    ----------
    header : Header
        With `listener`, `started`, `seed` and `kind`.
    outcomes : list of Outcome
        One for each presentation.
    results : dict of int to Result
        By part, from 0. Each has `estimates`, `findings` and `stop_reason`.
    annotations : list of Annotation
    warnings : list of str
        Of damage and of annotations.

    Examples
    --------
    >>> log = hearsteer.read_log("data/P01_binaural.msgpack")
    >>> log.header.listener, len(log.to_frame()) == len(log.outcomes)
    ('P01', True)
    """

    def trial_rows(self) -> list[dict[str, object]]:
        """What `hearsteer export` writes: one row for each presented trial."""
        return trial_rows(self)

    def result_rows(self) -> list[dict[str, object]]:
        """What `hearsteer results` lists for this log: one row for each estimate."""
        return log_rows(self)

    def __repr__(self) -> str:
        return f"<Log of {self.header.listener}: {self.header.name}, {len(self.outcomes)} presentations>"

    def _rows(self) -> list[dict[str, object]]:
        return self.trial_rows()

    def _notes(self) -> list[str]:
        return self.warnings


def read_log(path: str | Path) -> Log:
    """Read a log together with its annotations. All intact records of a damaged one are kept.

    Parameters
    ----------
    path : str or Path

    Returns
    -------
    Log

    Raises
    ------
    InputError
        If it is no log, or if its listener has withdrawn.

    Examples
    --------
    >>> hearsteer.read_log("data/P01_binaural.msgpack").header.kind
    'simulated'
    """
    path = existing_path(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a log in it, or use read_results.")
    known = known_logs([path]).get(path)
    log = annotated.read_log(known[0] if known else path)
    return Log(**{item.name: getattr(log, item.name) for item in dataclasses.fields(log)})
