"""A study's thresholds from a table that has no trials, such as a paper's."""

from collections.abc import Sequence

import numpy as np

from hearsteer.analysis.gathered import usual_settings
from hearsteer.analysis.sources import refuse_copies
from hearsteer.analysis.table_trials import Seen, conditions_in, rows_of_study
from hearsteer.io.formats.imported import Imported, values
from hearsteer.io.formats.repeats import refuse_repeated_runs
from hearsteer.io.formats.unknown_columns import refuse_unlike_files
from hearsteer.io.tables import Table
from hearsteer.io.wording import first_few
from runner.errors import InputError
from runner.estimators.curves import CurveEstimator
from runner.inference.fits.crossings import share_of_rise
from runner.inference.fits.threshold_fit import Threshold, ThresholdFit
from runner.study.estimator import Fit
from runner.study.study import Study

MOST_THRESHOLDS = 2000
SAME_PROPORTION = 0.005  # people write 70.7 % as 71 too


def fit_thresholds(tables: Sequence[Imported], study: Study, percents: Sequence[float]) -> Fit:
    """One percentage may stand in for the column `percent`."""
    if not study.model_settings:
        hint = " `hearsteer results` takes them as they are." if takes_thresholds(study) else ""
        raise InputError(
            f"{tables[0].path} holds thresholds, and '{study.name}' has no [model] to fit to them. "
            f"Give the file that has the trials, or leave out --study.{hint}"
        )
    given = _of_all(tables, study, percents)
    if not 1 < len(given) <= MOST_THRESHOLDS:
        raise InputError(
            f"A model is fitted to 2 to {MOST_THRESHOLDS:,} thresholds, and not to {len(given):,}."
        )
    ends = study.levels.hardest, study.levels.easiest
    fitted = ThresholdFit(study.model, given, ends, study.levels.quantity)
    return Fit(fitted.posterior.estimates, habits={"residual_sd": fitted.scatter})


def takes_thresholds(study: Study) -> bool:
    """Whether its estimates are a threshold for each condition, so that stored ones can stand beside them."""
    return isinstance(study.estimator, CurveEstimator)


def stored_thresholds(tables: Sequence[Imported], study: Study) -> dict[str, list[float]]:
    """One listener's, by the name of the study's estimate. They must mark the study's percentage correct."""
    ours, found = study.procedure.proportion_at_threshold(study), dict[str, list[float]]()
    for item in _of_all(tables, study, ()):
        if abs(item.proportion - ours) > SAME_PROPORTION:
            raise InputError(
                f"{first_few([str(table.path) for table in tables])}: these thresholds track "
                f"{100 * item.proportion:g} % correct, and those of '{study.name}' {100 * ours:.1f} %, so "
                "they have no common mean. Give the file that has the trials, or leave out --study."
            )
        found.setdefault(study.estimate_name("threshold", item.condition), []).append(item.level)
    return found


def tracks_of_study(found: Imported, study: Study) -> Table:
    """Of an export that has this study among others, only its rows."""
    return rows_of_study(found.tracks, study, found.studies) if study.name in found.studies else found.tracks


def _of_all(tables: Sequence[Imported], study: Study, percents: Sequence[float]) -> list[Threshold]:
    refuse_unlike_files(tables, [*study.conditions[0], *usual_settings(study), "percent", "se"])
    refuse_repeated_runs(tables)
    refuse_copies(tables)
    seen: Seen = {}
    return [item for found in tables for item in _thresholds(found, study, percents, seen)]


def _thresholds(found: Imported, study: Study, percents: Sequence[float], seen: Seen) -> list[Threshold]:
    table = tracks_of_study(found, study)
    table = table.select(np.isfinite(table.numbers("threshold", missing_ok=True)))
    if ("percent" in table) == (len(percents) == 1) or len(percents) > 1:
        raise InputError(
            f"{found.path} holds thresholds. Say once which percentage correct they track: in a column "
            "'percent', or as in --set percent=70.7."
        )
    if not table.rows:
        return []
    levels, errors = table.numbers("threshold"), np.zeros(len(table.rows))
    if units := set(values(table, "unit")) - {None, study.levels.unit, study.levels.unit.partition(" ")[0]}:
        raise InputError(
            f"{found.path} has levels in {units.pop()}, and '{study.name}' in {study.levels.unit}."
        )
    for row in np.flatnonzero((levels < study.levels.lowest) | (levels > study.levels.highest)).tolist():
        span = f"{study.levels.lowest:g} to {study.levels.highest:g} {study.levels.unit}"
        raise table.error(
            row, "threshold", f"{levels[row]:g} lies outside the levels of '{study.name}', {span}"
        )
    if "se" in table:
        errors = np.nan_to_num(table.numbers("se", missing_ok=True))
        for row in np.flatnonzero(errors < 0).tolist():
            raise table.error(row, "se", "a standard error cannot be negative")
    tracked = table.numbers("percent").tolist() if "percent" in table else [percents[0]] * len(table.rows)
    conditions = conditions_in(found, table, study, usual_settings(study), seen, ["percent", "se"])
    for condition, percent in zip(conditions, tracked, strict=True):
        share_of_rise(percent, int(condition.get("alternatives", study.task.alternatives)))
    rows = zip(conditions, levels.tolist(), tracked, errors.tolist(), strict=True)
    return [Threshold(condition, level, percent / 100, error) for condition, level, percent, error in rows]
