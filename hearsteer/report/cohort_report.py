"""The report of a cohort. It opens with the group's result, and each listener is a click away."""

import contextlib
import itertools
from collections import Counter
from collections.abc import Sequence

from hearsteer.groups.cohort import Cohort
from hearsteer.groups.observations import Observation
from hearsteer.groups.statistics import FROM_COUNTS, Measure
from hearsteer.io.page.numbers import cell, span
from hearsteer.io.page.page import Page
from hearsteer.io.wording import count_of, first_few
from hearsteer.report import group_figures
from hearsteer.report.estimate_table import meaning_lines
from hearsteer.report.group_tables import contrast_table, mean_table

KIND_WARNINGS = {
    "simulated": "Answers in this report come from a simulated listener.",
    "uncalibrated": "The sound was not calibrated, so this is no measurement.",
}
MOST_OPEN_ROWS, MOST_FIGURES = 16, 8  # of one study
SIDE_ISSUES = ("false_alarm_rate", "width", "lapse")
LINES = "Thin lines: listeners, with a cross at a bound."
METHOD = (
    "Each quantity and condition was fitted with a hierarchical model: a listener's estimate is their "
    "group's mean, plus their own deviation, plus the error that their interval states. Each group has its "
    "own spread. A bound enters as a censored value. Contrasts within listeners come from the same model of"
    " each listener's difference. Intervals are 95 %, after Knapp and Hartung (2003) with Satterthwaite's "
    "degrees of freedom. Holm's adjustment counts the contrasts of one type and quantity."
)
COMMON_ERROR = " For proportions, d′ and criteria, each listener was given their group's average error."


def cohort_report(cohort: Cohort) -> Page:
    people, listeners = cohort.participants, cohort.listeners
    page = Page(
        f"{len(listeners)} listeners", ", ".join(dict.fromkeys(item.study for item in cohort.observations))
    )
    sizes = Counter(map(people.group_of, listeners))
    if people.group:
        page.facts({group: count_of(sizes[group], "listener") for group in people.groups})
    _add_warnings(page, cohort)
    by_study: dict[tuple[str, str], list[Measure]] = {}
    for measure in cohort.measures:
        if measure.means:
            by_study.setdefault((measure.study, measure.kind), []).append(measure)
    with_kind = len({kind for _, kind in by_study}) > 1
    for (study, kind), measures in by_study.items():
        page.heading(f"Group result: {study} ({kind})" if with_kind else f"Group result: {study}")
        _add_study(page, measures)
    page.heading("Method")
    adjusted = f" Means are adjusted for {' and '.join(people.covariates)}." if people.covariates else ""
    method = METHOD + COMMON_ERROR * any(item.name in FROM_COUNTS for item in cohort.measures)
    page.text(method + ("" if cohort.by_visit else " A listener's runs were averaged first.") + adjusted)
    page.heading("Listeners")
    page.text("For one listener's own figures, add --listener ID. With --each, this page holds everyone's.")
    ordered = sorted(cohort.observations, key=lambda item: item.listener)
    with page.fold(f"All {len(listeners)}") if len(listeners) > 40 else contextlib.nullcontext():
        with_study = len({item.study for item in ordered}) > 1
        for listener, own in itertools.groupby(ordered, lambda item: item.listener):
            _add_listener(page, cohort, listener, list(own), with_study)
    return page


def _add_warnings(page: Page, cohort: Cohort) -> None:
    for kind in sorted({item.kind for item in cohort.observations} & KIND_WARNINGS.keys()):
        page.warning(KIND_WARNINGS[kind])
    for warning in cohort.warnings[:MOST_OPEN_ROWS]:
        page.warning(warning)
    if more := cohort.warnings[MOST_OPEN_ROWS:]:
        with page.fold(f"{len(more)} more warnings", is_printed=True):
            page.bullets(more)
    troubles = {
        "Left out of the means, as excluded or unreliable: a run of": lambda item: item.is_dismissed,
        "Unfinished: a run of": lambda item: item.status == "unfinished",
        "See the notes under Listeners for": lambda item: item.file and item.notes,
    }
    for text, applies in troubles.items():
        if names := sorted({item.listener for item in cohort.observations if applies(item)}):
            page.warning(f"{text} {first_few(names)}.")


def _add_study(page: Page, measures: list[Measure]) -> None:
    drawn = [item for item in measures if item.name not in SIDE_ISSUES] or measures
    marks = "Large marks and bars: means with 95 % intervals, open where a mean is only a bound. "
    for measure in [item for item in drawn if len(item.cells) > 1][:MOST_FIGURES]:
        drawing, left_out = group_figures.by_condition_figure(measure)
        caption = f"{measure.label.text} by condition. {marks}{LINES}"
        if measure.name == group_figures.HEARING_THRESHOLD:
            caption = f"Mean audiograms, with bands of one SD between listeners on either side. {LINES}"
        if left_out:
            caption += f" {left_out} more panels are left out; the table has all."
        page.figure(
            drawing, caption, f"group {measure.study} {measure.name}", group_figures.figure_numbers([measure])
        )
    if plain := [item for item in drawn if len(item.cells) == 1][: group_figures.MOST_PANELS]:
        page.figure(
            group_figures.by_group_figure(plain),
            f"{marks}Dots: listeners, with a cross at a bound.",
            f"group {plain[0].study}",
            group_figures.figure_numbers(plain),
        )
    means = [row for measure in measures for row in measure.means]
    _add_table(
        page,
        "Means",
        *mean_table(means),
        "SD: between the listeners' true values. Plain mean: unweighted, with bounds at their limits. "
        "On a log scale (×), means are geometric, and SDs and contrasts are factors.",
    )
    if lines := meaning_lines([measure.label for measure in measures], with_normal=True):
        page.bullets(lines)
    contrasts = [row for measure in measures for row in measure.contrasts]
    for kind in dict.fromkeys(row["type"] for row in contrasts):
        _add_table(
            page, f"Contrasts: {kind}", *contrast_table([row for row in contrasts if row["type"] == kind])
        )


def _add_table(
    page: Page, title: str, columns: list[str], rows: list[list[object]], caption: str = ""
) -> None:
    with page.fold(f"{title} ({len(rows)})", is_open=len(rows) <= MOST_OPEN_ROWS, is_printed=True):
        page.table(columns, rows, caption)


def _add_listener(
    page: Page, cohort: Cohort, listener: str, own: Sequence[Observation], with_study: bool
) -> None:
    notes = list(dict.fromkeys(f"{item.file}: {item.notes}." for item in own if item.notes and item.file))
    about = [listener, cohort.participants.group_of(listener), "with notes" if notes else None]
    with page.fold(", ".join(filter(None, about)), is_printed=bool(notes)):
        if known := {
            name: value for name, value in cohort.participants.of(listener).items() if value is not None
        }:
            page.facts(known)
        for note in notes:
            page.warning(note)
        rows = [
            {
                "Study": item.study if with_study else None,
                "Visit": item.visit,
                "Quantity": ", ".join(
                    filter(
                        None,
                        [
                            item.label.with_unit,
                            item.labels.condition(item.condition) if item.condition else "",
                        ],
                    )
                ),
                "Estimate": item.estimate and cell(item.estimate.value),
                "95 % interval": item.estimate and span(item.estimate.low, item.estimate.high),
                "Trials": item.trials,
                "Status": "; ".join(filter(None, [item.status, None if item.file else item.notes])),
            }
            for item in own
        ]
        columns = [name for name in rows[0] if any(row[name] for row in rows)]
        page.table(columns, [[row[name] for name in columns] for row in rows])
