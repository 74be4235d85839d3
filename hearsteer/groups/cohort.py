"""A cohort: its listeners' estimates, and the groups' means and contrasts."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from hearsteer.analysis.sources import files_among, same_trials
from hearsteer.groups import tidy
from hearsteer.groups.observations import (
    Observation,
    of_logs,
    of_other_programs,
    of_tables,
    with_errors_of_tracks,
)
from hearsteer.groups.participants import Participants, read_participants
from hearsteer.groups.statistics import Cell, Measure, is_modelled
from hearsteer.groups.unmeasured import without_unmeasured
from hearsteer.groups.visits import in_order, without_false_starts
from hearsteer.io.formats.imported import Imported, Row, values
from hearsteer.io.formats.reading import Reading, read_other
from hearsteer.io.formats.visits import with_visits
from hearsteer.io.frames import Tabular, as_paths
from hearsteer.io.ids import first_spellings, id_key
from hearsteer.io.wording import first_few
from hearsteer.logs.finding import KnownLog
from hearsteer.logs.opening import is_log
from runner.errors import InputError
from runner.inference.estimates import Estimate, Quantity, mean_estimate
from runner.study.files import StudyLike, as_study
from runner.study.study import Study

if TYPE_CHECKING:
    import pandas as pd

logger = logging.getLogger("hearsteer")


@dataclass(frozen=True)
class Sources:
    """What a user named. Logs are not yet read, and other files are."""

    paths: Sequence[Path]
    logs: list[KnownLog]
    tables: list[Imported]
    study: Study | None
    reading: Reading

    @classmethod
    def open(cls, paths: Sequence[Path], study: Study | None, reading: Reading) -> "Sources":
        found, fields = files_among(paths), list(study.conditions[0]) if study else []
        others = [item for item in found if isinstance(item, Path) and not is_log(item)]
        tables = [read_other(path, reading, None, fields) for path in others]
        logs, seen = [item for item in found if isinstance(item, KnownLog)], dict[str, KnownLog]()
        for log in logs:
            if (first := seen.setdefault(min(log.copies), log)) is not log:
                raise same_trials(log.path, first.path)
        return cls(paths, logs, tables, study, reading)

    @property
    def listeners(self) -> set[str]:
        named = [name for table in self.tables for name in table.listeners]
        return set(map(id_key, [log.listener for log in self.logs] + named))


@dataclass(frozen=True, repr=False)
class Cohort(Tabular):
    """Many listeners' results, as `read_cohort` gives them. As a data frame, it is the tidy table.

    Attributes
    ----------
    means : list of dict
        A row for each study, quantity, condition and group, with a 95 % interval.
    contrasts : list of dict
        Between groups, within listeners, their interactions, and the covariates' slopes.
    tidy : list of dict
        A row for each estimate, profile and prediction, with the participants' columns.
    dictionary : list of dict
        What each column and each quantity of `tidy` means.

    Examples
    --------
    >>> hearsteer.read_cohort("data").means[0]["label"]
    'Monaural internal noise σ_mon'
    """

    observations: list[Observation]
    participants: Participants
    warnings: list[str]
    logs: Sequence[Path] = ()  # the files and folders that hold them
    by_visit: bool = False

    @property
    def listeners(self) -> list[str]:
        """Their IDs, sorted."""
        return sorted({item.listener for item in self.observations})

    @cached_property
    def measures(self) -> list[Measure]:
        """Each quantity of each study. Simulated and measured listeners never share one."""
        runs: dict[tuple, dict[tuple, dict[str, list[Observation]]]] = {}
        for item in (item for item in self.observations if item.is_usable):
            visit = item.visit if self.by_visit else None
            if self.by_visit and visit is None:
                continue
            condition = item.condition | ({} if visit is None else {"visit": visit})
            cells = runs.setdefault(
                (item.study, item.kind, item.name, item.quantity.unit, item.quantity.scale), {}
            )
            cells.setdefault(tuple(condition.items()), {}).setdefault(item.listener, []).append(item)
        return [self._measure(cells) for cells in runs.values()]

    @property
    def means(self) -> list[Row]:
        """See the attributes."""
        return [row for measure in self.measures for row in measure.means]

    @property
    def contrasts(self) -> list[Row]:
        """See the attributes."""
        return [row for measure in self.measures for row in measure.contrasts]

    @cached_property
    def tidy(self) -> list[Row]:
        """See the attributes."""
        return tidy.tidy_rows(self.observations, self.logs, self.participants)

    @property
    def dictionary(self) -> list[Row]:
        """See the attributes."""
        return tidy.dictionary(self.tidy, self.observations, self.participants)

    def _rows(self) -> list[Row]:
        return self.tidy

    def _measure(self, cells: dict[tuple, dict[str, list[Observation]]]) -> Measure:
        """A listener's runs are averaged. One that was broken off counts only where no other is whole."""
        item = next(iter(next(iter(cells.values())).values()))[0]
        texts = list(dict.fromkeys(value for key in cells for _, value in key if isinstance(value, str)))
        measure = Measure(
            item.study, item.kind, item.name, item.quantity, item.label, item.labels, self.participants
        )
        every = [run for cell in cells.values() for runs in cell.values() for run in runs]
        modelled = dict(zip(map(id, every), with_errors_of_tracks(every), strict=True))
        for key in sorted(
            cells, key=lambda key: [texts.index(value) if value in texts else value for _, value in key]
        ):
            measure.cells.append(cell := Cell(dict(key)))
            for listener, runs in cells[key].items():
                whole = [run for run in runs if run.status != "unfinished"] or runs
                mean = _mean([run.estimate for run in whole], item.quantity)
                if Observation(listener, "", item.labels, estimate=mean, quantity=item.quantity).is_usable:
                    cell.estimates[listener] = mean
                    cell.modelled[listener] = _mean([modelled[id(run)] for run in whole], item.quantity)
        return measure


def _mean(estimates: Sequence[Estimate | None], quantity: Quantity) -> Estimate:
    given = [item for item in estimates if item]
    return mean_estimate(given, quantity) if given[1:] else given[0]


def read_cohort(
    files: str | Path | Sequence[str | Path],
    participants: "str | Path | pd.DataFrame | None" = None,
    *,
    group: str | None = None,
    covariates: Sequence[str] = (),
    by_visit: bool = False,
    study: StudyLike | None = None,
    reading: Reading | None = None,
) -> Cohort:
    """Read many listeners' results, for means and contrasts by condition and group.

    Parameters
    ----------
    files : str, Path or list of them
        Folders of logs, logs, tables or other programs' files.
    participants : str, Path or DataFrame, optional
        A row for each listener, with their ID and any other columns.
    group : str, optional
        The column that gives the groups. By default, one called "group".
    covariates : list of str
        The columns for which the means are adjusted.
    by_visit : bool
        Take each visit as a condition, as before and after a treatment. By default, visits are averaged.
    study : Study, str, Path or dict, optional
        Fits tables of trials, or brings a lab's own code for its logs.
    reading : Reading, optional
        How to read tables and other programs' files.

    Returns
    -------
    Cohort

    Examples
    --------
    >>> hearsteer.read_cohort("data").to_frame()["listener"].unique().tolist()
    ['P01']
    """
    people = read_participants(participants, group, covariates)
    sources = Sources.open(as_paths(files), None if study is None else as_study(study), reading or Reading())
    return cohort_of(sources, people, by_visit)


def _refuse_exports_of_logs(files: Sequence[Imported], logged: Sequence[Observation]) -> None:
    """A run that is given as a log and again in its export would count twice."""
    logs = {(id_key(item.listener), item.started): item.file for item in logged if item.started}
    for found in files if logs else ():
        for table in (found.trials, found.tracks):
            for listener, started in set(
                zip(values(table, "listener"), values(table, "started"), strict=True)
            ):
                if log := logs.get((id_key(listener or ""), started)):
                    raise same_trials(found.path, Path(log))


def cohort_of(sources: Sources, people: Participants, by_visit: bool = False) -> Cohort:
    if sources.logs and sources.reading.where:
        raise InputError(
            "Groups rest on the logs' own estimates, which --where cannot narrow. Export the trials first."
        )
    observations, warnings = of_logs(sources.logs, sources.study) if sources.logs else ([], [])
    _refuse_exports_of_logs(sources.tables, observations)
    if by_visit:
        planned = {
            (log.listener, log.path.name)
            for log in sources.logs
            if log.summary.place and log.summary.place.visits > 1
        }
        observations, doubts = without_false_starts(observations, planned)
        warnings += doubts
    if unnamed := [table.path for table in sources.tables if not table.listeners]:
        raise InputError(f"{unnamed[0]} does not say whose it is. Name the column with --listener-column.")
    if tables := sources.tables:
        if by_visit:
            tables, doubts = with_visits(tables)
            warnings += doubts
        found, doubts = (
            of_tables(tables, sources.study, sources.reading, by_visit)
            if sources.study
            else of_other_programs(tables, by_visit)
        )
        observations, warnings = (
            observations + (in_order(found, tables) if by_visit else found),
            warnings + doubts,
        )
    if first := first_spellings(item.listener for item in observations):
        observations = [
            replace(item, listener=first.get(item.listener, item.listener)) for item in observations
        ]
    listeners = sorted({item.listener for item in observations})
    if not listeners:
        raise InputError(f"There are no results in {', '.join(map(str, sources.paths))}.")
    observations, doubts = without_unmeasured(observations, people)
    warnings += doubts + people.unlisted(listeners)
    if lacking := [name for name in listeners if not is_modelled(name, people)]:
        wanted = " or ".join(filter(None, [people.group, *people.covariates]))
        if len(lacking) == len(listeners):
            raise InputError(
                f"{people.source} gives no {wanted} for any of the listeners: {first_few(lacking)}."
            )
        warnings.append(f"Left out of the means and contrasts, for want of {wanted}: {first_few(lacking)}.")
    for warning in warnings:
        logger.warning(warning)
    logs = [path for path in sources.paths if path.is_dir() or is_log(path)]
    return Cohort(observations, people, warnings, logs, by_visit)
