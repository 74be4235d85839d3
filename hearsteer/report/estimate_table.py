"""Estimates as rows, for the terminal and the report alike."""

from collections.abc import Iterable, Mapping

from hearsteer.io.page.numbers import span
from hearsteer.io.page.page import Page
from runner.inference.estimates import Estimate
from runner.study.estimator import Fit
from runner.study.labels import Label
from runner.study.study import Study


def estimate_table(
    estimates: Mapping[str, Estimate],
    truth: Mapping[str, float] | None = None,
    units: Mapping[str, str] | None = None,
) -> tuple[list[str], list[list[object]]]:
    columns = ["Parameter", "Estimate", "95 % interval", *(["Truth"] if truth else [])]
    rows: list[list[object]] = [
        [name, item.value, span(item.low, item.high), *([truth.get(name)] if truth else [])]
        for name, item in estimates.items()
    ]
    if units:
        return [*columns, "Unit"], [[*row, units.get(str(row[0]))] for row in rows]
    return columns, rows


def add_estimates(
    page: Page, study: Study, fit: Fit, truth: Mapping[str, float] | None = None, caption: str = ""
) -> None:
    """In the field's words, with a line on what each means."""
    if not fit.estimates:
        return
    columns, rows = estimate_table(fit.estimates, truth)
    labels = [study.labels.estimate(name) for name in fit.estimates]
    columns[0] = "Quantity"
    rows = [[label.with_unit, *row[1:]] for label, row in zip(labels, rows, strict=True)]
    if any(label.normal for label in labels):
        columns.append("Normal hearing")
        rows = [[*row, label.normal] for label, row in zip(labels, rows, strict=True)]
    page.table(columns, rows, caption or fit.method)
    if lines := meaning_lines(map(study.labels.quantity, fit.estimates)):
        page.bullets(lines)


def meaning_lines(labels: Iterable[Label], with_normal: bool = False) -> list[str]:
    """Where many estimates mean the same, as in an audiogram, the line stands once."""
    texts: dict[str, set[str]] = {}
    for label in labels:
        normal = f" Normal hearing: {label.normal}." if with_normal and label.normal else ""
        texts.setdefault((label.meaning + normal).strip(), set()).add(label.text)
    return [f"{own.pop()}: {line}" if len(own) == 1 else line for line, own in texts.items() if line]
