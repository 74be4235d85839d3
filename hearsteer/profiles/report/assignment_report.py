"""The page about assigned profiles."""

from collections import Counter
from collections.abc import Iterable

from hearsteer.audiograms.collection import Audiograms
from hearsteer.io.page.columns import MOST_ROWS, add_table
from hearsteer.io.page.page import Page
from hearsteer.io.wording import count_of
from hearsteer.profiles.assignment import Assignment
from hearsteer.profiles.frameworks import Assigned, cautions, pooled_visits
from hearsteer.profiles.report import plots

FEW = 20  # so many listeners stand at the top


def add_frameworks(page: Page, assignments: Iterable[Assignment]) -> None:
    rows = [
        (
            one.title,
            f"{one.status}: {one.source}",
            ", ".join(f"{name}\N{NO-BREAK SPACE}({n:,})" for name, n in one.counts().items() if n),
        )
        for one in assignments
    ]
    page.table(
        ["Framework", "Standing", "Ears in each profile"],
        rows,
        "A profile describes a shape, and diagnoses no cause.",
    )


def add_cautions(page: Page, lines: list[str], left_out: Counter[str]) -> None:
    if lines := lines + [
        f"Left out: {count:,} × {reason}." for reason, count in left_out.most_common(MOST_ROWS)
    ]:
        page.heading("About the data")
        page.bullets(lines)


def assignment_page(audiograms: Audiograms, assigned: Assigned) -> Page:
    listeners = count_of(len(set(audiograms.listeners)), "listener")
    page = Page("Auditory profiles", f"{count_of(len(audiograms), 'audiogram')} of {listeners}")
    for warning in audiograms.warnings():
        page.warning(warning)
    if len(audiograms) <= FEW:
        _add_listeners(page, assigned)
    add_frameworks(page, (assignment for _, assignment in assigned.values()))
    page.figure(
        plots.mean_audiograms(list(assigned.values())),
        "The mean air-conduction audiogram of each profile. No response counts as 120 dB HL here.",
    )
    add_cautions(page, pooled_visits(audiograms) + cautions(assigned), audiograms.left_out)
    if len(audiograms) > FEW:
        page.heading("Listeners")
        _add_listeners(page, assigned)
    return page


def _add_listeners(page: Page, assigned: Assigned) -> None:
    ears = next(iter(assigned.values()))[0]
    columns = {"listener": ears.listeners, "date": ears.dates, "ear": ears.names}
    if not any(ears.dates):
        del columns["date"]
    for own, assignment in assigned.values():
        other_ear = "" if (own.sides == ears.sides).all() else ", own choice of ear"
        columns[assignment.title + other_ear] = assignment.profiles.tolist()
    add_table(page, columns)
