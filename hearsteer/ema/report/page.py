"""The HTML report: findings first, then each attribute, the situations and the method."""

import itertools
from typing import TYPE_CHECKING

from hearsteer.ema.model.design import Term
from hearsteer.ema.model.fitting import convergence_warnings
from hearsteer.ema.report.figures import counts_figure, people_figure, profile_figure
from hearsteer.ema.results.analysis import Results
from hearsteer.ema.results.findings import percent
from hearsteer.ema.results.profiles import standard_terms
from hearsteer.ema.results.scopes import INDIVIDUAL, MEAN, PARTICIPANT
from hearsteer.io.page.numbers import cell, span
from hearsteer.io.page.page import Page
from runner.progress import progress

if TYPE_CHECKING:
    from pandas import DataFrame


MOST_PEOPLE = 140
MOST_DIFFERENCES = 10
HOLLOW = "A hollow mark has no ratings of its own."
INTERVALS = "Medians with 50% and 95% intervals."


def report(analysis: Results) -> Page:
    data = analysis.fitted.data
    page = Page("Daily-life ratings", ", ".join(data.attributes))
    for warning in convergence_warnings(analysis.fitted):
        page.warning(warning)
    page.heading("Findings")
    page.bullets(analysis.findings)
    page.facts(
        {
            "Participants": len(data.participants),
            "Reports": len(data.person),
            "Converged": "yes" if analysis.converged else "no",
        }
    )
    if data.left_out:
        page.text(
            "Left out: " + "; ".join(f"{why} ({count:,})" for why, count in data.left_out.items()) + "."
        )
    for attribute in progress(list(data.attributes), label="Drawing"):
        _attribute(page, analysis, attribute)
    if analysis.fitted.situations:
        page.heading("Situations")
        _profiles(page, analysis, None)
        for factor in data.situations:
            _people(page, analysis, None, (factor.name,))
    _method(page, analysis)
    return page


def _attribute(page: Page, analysis: Results, attribute: str) -> None:
    settings = analysis.fitted.settings
    page.heading(attribute)
    page.text(f"Grades, from low to high: {', '.join(analysis.fitted.data.attributes[attribute].levels)}.")
    effects = _rows(analysis, "effects", attribute=attribute)
    individual = {(row.term, row.contrast): row for row in effects[effects.scope == INDIVIDUAL].itertuples()}
    rows = [
        (
            row.term,
            row.contrast + ("" if row.rated else " (not rated)"),
            _estimate(row.median, row.low, row.high),
            percent(row.probability_positive),
            span(own.low, own.high) if (own := individual.get((row.term, row.contrast))) else "",
        )
        for row in effects[effects.scope == MEAN].itertuples()
    ]
    if rows:
        columns = ["Term", "Contrast", "Population mean", "Above zero", "Random individual"]
        page.table(columns, rows, f"Effects in {analysis.unit}, with 95% intervals.")
    _profiles(page, analysis, attribute)
    first = settings.dimensions[:1]
    _people(page, analysis, attribute, first)
    if settings.phase:
        _personal_changes(page, analysis, attribute, settings.phase)
    page.figure(
        counts_figure(_rows(analysis, "counts", attribute=attribute, participant="", by="".join(first))),
        "A check of the model. Bars are the observed counts of each grade, and lines hold 95% of the "
        "counts that the model predicts for the same reports. If many bars miss their lines, it fits poorly.",
    )


def _profiles(page: Page, analysis: Results, attribute: str | None) -> None:
    legend = f" Dashed lines are the thresholds between grades. {HOLLOW}" if attribute else ""
    for term in standard_terms(analysis.mean, attribute):
        by = f" by {' and '.join(term)}" if term else ""
        figure = profile_figure([analysis.mean, analysis.individual], attribute, term)
        page.figure(figure, f"{attribute or 'Probability'}{by}. {INTERVALS}{legend}")
        _differences(page, analysis, attribute, term)


def _differences(page: Page, analysis: Results, attribute: str | None, term: Term) -> None:
    """Between the marks that stand side by side in the figure."""
    compared = ":".join(term[-1:] if attribute or len(term) == 1 else term[:-1])
    found = _rows(analysis, "differences", attribute=attribute or "", by=":".join(term), compared=compared)
    mean, individual = (
        [
            (
                (f"{row.within}: " if row.within else "") + f"{row.higher} > {row.lower}",
                percent(row.joint_probability),
            )
            for row in found[found.scope == scope].itertuples()
        ]
        for scope in (MEAN, INDIVIDUAL)
    )
    rows = [left + right for left, right in itertools.zip_longest(mean, individual, fillvalue=("", ""))]
    if rows:
        more = " The rest are in differences.csv." if len(rows) > MOST_DIFFERENCES else ""
        page.table(
            ["Population mean", "Joint probability", "Random individual", "Joint probability"],
            rows[:MOST_DIFFERENCES],
            f"Credible differences. Each probability is for its row and all above it together.{more}",
        )


def _people(page: Page, analysis: Results, attribute: str | None, by: Term) -> None:
    people = list(itertools.islice(analysis.scopes(), 2, 2 + MOST_PEOPLE))
    who = (
        "Each participant"
        if len(people) == len(analysis.fitted.data.participants)
        else f"The first {len(people)} participants"
    )
    legend = f" Grey lines are their own thresholds. {HOLLOW}" if attribute else ""
    page.figure(
        people_figure(people, attribute, by),
        f"{who}{''.join(f', by {name}' for name in by)}. {INTERVALS}{legend}",
    )


def _personal_changes(page: Page, analysis: Results, attribute: str, phase: str) -> None:
    overlap = {
        (row.participant, f"{row.second} − {row.first}"): row
        for row in _rows(analysis, "nap", attribute=attribute, by=phase).itertuples()
    }
    rows = []
    for row in _rows(analysis, "effects", attribute=attribute, scope=PARTICIPANT, term=phase).itertuples():
        raw = overlap[row.participant, row.contrast]
        rows.append(
            (
                row.participant,
                row.contrast,
                f"{raw.second_ratings:.0f} {raw.second}, {raw.first_ratings:.0f} {raw.first}",
                _estimate(row.median, row.low, row.high),
                _estimate(raw.nap, raw.low, raw.high) if row.rated else "not rated",
            )
        )
    if rows:
        page.table(
            ["Participant", "Contrast", "Ratings", f"Change ({analysis.unit})", "Non-overlap"],
            rows,
            "With 95% intervals. Non-overlap of all pairs is the chance that a later rating exceeds an "
            "earlier one, counted without the model. At 0.5 they are alike.",
        )


def _method(page: Page, analysis: Results) -> None:
    settings = analysis.fitted.settings
    page.heading("Method")
    terms = [":".join(term) for term in settings.terms()] + list(settings.groups + settings.covariates)
    page.text(
        "A hierarchical Bayesian model after Leijon et al. (2023), sampled with NUTS in four chains. "
        "The population mean is that of all people like these participants, and the random individual is "
        "one of them who was not in the study."
    )
    if settings.attributes:
        page.facts(
            {
                "Terms": ", ".join(terms) or "none",
                "Link": settings.link,
                "Thresholds": settings.thresholds,
                "Personal effects": settings.personal,
                "Zero point": settings.zero,
                "Components": settings.components,
                "Prior scale": f"{settings.prior_scale:g}",
                "Seed": settings.seed,
            }
        )
    page.table(
        ["Model", "R-hat", "Effective sample size", "Divergences", "Iterations"],
        [
            (item.model, f"{item.r_hat:.3f}", f"{item.ess:.0f}", item.divergences, item.iterations)
            for item in analysis.fitted.convergence
        ],
        "The worst figures over all parameters, each participant's included.",
    )


def _rows(analysis: Results, table: str, **wanted: str) -> "DataFrame":
    frame = analysis.tables[table]
    return frame[(frame[list(wanted)] == list(wanted.values())).all(axis=1)]


def _estimate(median: float, low: float, high: float) -> str:
    return f"{cell(median)} ({span(low, high)})"
