"""Keeps a run under its listener's cap and dose, if a cap is given or the ID is corrected meanwhile."""

import logging
import math
from pathlib import Path

from calibration import Gate
from hearsteer.logs import annotations, given_caps
from hearsteer.logs.history import History
from runner.log.writer import LogWriter

logger = logging.getLogger("hearsteer")


class CapWatch:
    """Looks at a few small files before each trial, and reads the logs again only if these have news."""

    def __init__(self, history: History, writer: LogWriter, gate: Gate, calibration: Path | None) -> None:
        self._history, self._writer, self._gate, self._calibration = history, writer, gate, calibration
        places = [history, *history.elsewhere]
        self._files = [place.folder / given_caps.FILE_NAME for place in places]
        self._known = [item for place in places for item in place.given]
        self._listeners = [history.listener]

    def new_cap_db_spl(self) -> float | None:
        """Return the listener's cap if it is now under the gate's, and bring the gate's dose up to date."""
        new = [item for path in self._files for item in given_caps.read(path) if item not in self._known]
        notes = annotations.read_file(annotations.beside(self._writer.path)).annotations
        listeners = annotations.listeners_of(self._history.listener, notes)
        self._known += new
        if listeners == self._listeners and not any(
            item.looks_like(listener) for item in new for listener in listeners
        ):
            return None
        self._listeners = listeners
        lowest = min(map(self._heed, listeners))
        if lowest >= self._gate.cap_db_spl:
            return None
        logger.warning(f"This listener's cap is now {lowest:g} dB SPL, so nothing louder plays.")
        return lowest

    def _heed(self, listener: str) -> float:
        first = self._history
        history = History.for_new_run(first.folder, listener, first.kind, first.booth, self._calibration)
        self._gate.dose_pa2s = max(self._gate.dose_pa2s, history.dose_pa2s)
        (_, cap), limit = history.cap(), history.lowest_limit(besides=self._writer.path)
        return min(cap.db_spl if cap else math.inf, limit[0].cap_db_spl if limit else math.inf)
