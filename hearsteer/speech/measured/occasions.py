"""Which audiograms a measured SRT may belong to, since hearing can change between visits."""

import logging
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from pathlib import Path

from hearsteer.audiograms import Audiograms
from hearsteer.audiograms.headers import ROLES
from hearsteer.audiograms.layout import holds_occasions
from hearsteer.audiograms.visits import days_by_name, plain_visit, visit_named_in
from hearsteer.io.dates import has_time, is_date, read_dates
from hearsteer.io.ids import id_key, without_leading_zeros
from hearsteer.io.tables import Table, column_key, letters
from hearsteer.io.wording import some_names
from hearsteer.speech.listener import Measurement
from hearsteer.speech.materials.material import MaterialId
from runner.errors import InputError

logger = logging.getLogger("hearsteer")
ONE_OCCASION = timedelta(days=31)  # a study's sittings may be spread over some weeks
FEW_DAYS = timedelta(days=3)  # a speech test that was put off, as over a weekend
IF_UNCHANGED = (
    "If hearing did not change, --ignore the SRTs' column, or take the visit out of the files' names."
)
_NUMBERED_VISIT = re.compile(r"(visit|besuch|termin)[ _-]?\d+", re.IGNORECASE)

Measured = tuple[str, str, Measurement]  # listener, ear and SRT


def visit_columns(table: Table) -> list[int]:
    """The places of the columns that date or name a visit, dates first."""
    keys = ["" if column_key(name) in table.aside else letters(name) for name in table.columns]
    dated = [keys.index(name) for name in ROLES["date"].split() if name in keys]
    return dated + [place for place, key in enumerate(keys) if key and holds_occasions(table, place)]


def visit_of_file(table: Table) -> str:
    """The visit in a name such as `srts_6_months.csv`. `M1.csv` may be a listener's instead."""
    stem = Path(table.source).stem
    visit = visit_named_in(stem) or (numbered[0] if (numbered := _NUMBERED_VISIT.search(stem)) else "")
    is_an_id = len(visit) < 5 and any(cell.casefold() == visit for row in table.rows for cell in row)
    return "" if is_an_id else visit


def visits_of_rows(table: Table) -> list[tuple[str, str]]:
    """Each row's date or else its visit's name, and the name that it has beside a date."""
    columns, in_name = [table.cells(place) for place in visit_columns(table)], visit_of_file(table)
    labels = ([*filter(None, [column[row] for column in columns]), in_name] for row in range(len(table.rows)))
    return [(first, next((one for one in rest if not is_date(one)), "")) for first, *rest in labels]


def visit_labels(audiograms: Audiograms) -> list[list[str]]:
    """Each audiogram's date, and the names that its visit has besides."""
    places = visit_columns(audiograms.details)
    return [
        list(filter(None, [date, *(row[place] for place in places)]))
        for date, row in zip(audiograms.dates, audiograms.details.rows, strict=True)
    ]


def with_audiograms(
    measured: Sequence[Measured],
    listeners: Sequence[str],
    labels: Sequence[Sequence[str]],
    one_visit: bool,
    unchosen: Sequence[tuple[str, str]],
) -> Iterator[tuple[Measured, Sequence[int]]]:
    """Each SRT that is not of another visit, with the places of its listener's audiograms that it fits."""
    places, visits = defaultdict(list), defaultdict(list)
    for place, listener in enumerate(listeners):
        places[id_key(listener)].append(place)
    for listener, _, item in measured:
        visits[id_key(listener)].append(item)
    _refuse_zero_twins(visits.keys() - places.keys(), places.keys() - visits.keys())
    calendar, elsewhere = _Calendar(labels, [item.visit for _, _, item in measured], unchosen), []
    own: Sequence[int]
    for srt in measured:
        listener, _, item = srt
        own = places.get(id_key(listener), []) if listener or len(places) > 1 else range(len(listeners))
        if own and item.visit:
            own = calendar.fitting(listener, item, visits[id_key(listener)], own, one_visit)
            if not own:
                elsewhere.append(f"'{listener}' ({item.visit})")
                continue
        yield srt, own
    if elsewhere:
        logger.warning(f"SRTs left out as of another visit: {len(elsewhere)}, the first of {elsewhere[0]}.")


def refuse_several(listener: str, side: str, count: int) -> None:
    """If an SRT fits more than one audiogram."""
    if count > 1:
        remedy = (
            "Give the SRTs a column 'ear' (left, right or both), or add --set ear=both if both ears listened."
            if side == "unspecified"
            else "Give the SRTs the date or visit of one, as the audiograms have it, or choose among visits "
            "with --visit."
        )
        raise InputError(f"An SRT of '{listener}' fits {count} audiograms. {remedy}")


def _refuse_zero_twins(of_srts: Collection[str], of_audiograms: Collection[str]) -> None:
    """Of the IDs that have no partner."""
    lonely = {without_leading_zeros(name): name for name in of_audiograms} if of_srts else {}
    for name in sorted(of_srts):
        if twin := lonely.get(without_leading_zeros(name)):
            raise InputError(
                f"The SRTs' ID '{name}' and the audiograms' '{twin}' differ only in leading zeros. If they "
                "are one listener, write them alike. If they are two, rename one."
            )


def refuse_pooled_visits(listener: str, srts: Sequence[Measurement]) -> None:
    """For an analysis that has no audiogram to choose a visit by. Those of logs are the user's own choice."""
    srts = [item for item in srts if not isinstance(item.material, MaterialId)]
    names = [item.visit_name for item in srts if _is_a_time(item.visit_name)]
    for visits in (names, [item.visit for item in srts]):
        if any(visits) and not _are_one_occasion(visits, read_dates(visits)):
            raise InputError(
                f"The SRTs of '{listener}' come from several visits ({some_names(filter(None, visits))}). "
                f"Give one visit's file, or choose its rows, as in --where visit=NAME. {IF_UNCHANGED}"
            )


class _Calendar:
    """Compares visits, however each file spells them."""

    def __init__(
        self, labels: Sequence[Sequence[str]], of_srts: Sequence[str], unchosen: Sequence[tuple[str, str]]
    ) -> None:
        every = {label for own in labels for label in own}
        self.labels, self.theirs = labels, read_dates(of_srts)
        self.own = read_dates([*every, *(date for _, date in unchosen)])
        self.names = set(map(plain_visit, every - self.own.keys()))
        self.unchosen = defaultdict(list)
        for listener, date in unchosen:
            self.unchosen[id_key(listener)].append(date)

    def fitting(
        self,
        listener: str,
        item: Measurement,
        srts: Sequence[Measurement],
        own: Sequence[int],
        one_visit: bool,
    ) -> Sequence[int]:
        """Which of `own` an SRT fits, where `srts` are all of that listener's."""
        if same := [place for place in own if self._is_same(place, item.visit)]:
            return same
        is_dated = any(map(self._days, own))
        if not (item.visit_name and self._rivals(item.visit_name) and (self._is_named(own) or not is_dated)):
            return self._by_label(listener, item.visit, [one.visit for one in srts], own, one_visit)
        named = self._by_label(listener, item.visit_name, [one.visit_name for one in srts], own, one_visit)
        # A name such as 'follow-up' may come again a year later.
        can_tell = is_dated and item.visit in self.theirs
        return [place for place in named if not can_tell or self._is_near(place, item.visit)]

    def _by_label(
        self, listener: str, visit: str, visits: Sequence[str], own: Sequence[int], one_visit: bool
    ) -> Sequence[int]:
        if same := [place for place in own if self._is_same(place, visit)]:
            return same
        if day := self._day_beside(listener, visit, own):
            return [place for place in own if day in self._days(place)]
        is_labelled, is_named = any(self.labels[place] for place in own), self._is_named(own)
        if one_visit and is_labelled and not is_named and _is_a_time(visit):
            raise InputError(
                f"An SRT of '{listener}' is of the visit '{visit}', but the audiograms have only dates. "
                "Give the SRTs a column 'date', or the audiograms a column 'visit'."
            )
        if (one_visit and is_labelled) or (is_named and visit not in self.theirs and self._rivals(visit)):
            return []
        near = [place for place in own if self._is_near(place, visit)]
        if _are_one_occasion(visits, self.theirs):
            return near or own
        if not any(self._is_near(place, other) for place in own for other in visits):
            raise InputError(
                f"The SRTs of '{listener}' come from several visits ({some_names(filter(None, visits))}), "
                "and no audiogram is known to be of one of them. Give the audiograms the same column, as "
                f"with --set visit=NAME. {IF_UNCHANGED}"
            )
        return near

    def _day_beside(self, listener: str, visit: str, own: Sequence[int]) -> datetime | None:
        """That of the audiogram which lies within a few days, if each other is over twice as far away."""
        if (moment := self.theirs.get(visit)) is None:
            return None
        days = {day for place in own for day in self._days(place)}
        days |= {self.own[date] for date in self.unchosen[id_key(listener)] if date in self.own}
        gaps = sorted((abs(day - moment), day) for day in days)
        is_clear = len(gaps) == 1 or (len(gaps) > 1 and gaps[1][0] > 2 * gaps[0][0])
        return gaps[0][1] if is_clear and abs(gaps[0][1].date() - moment.date()) <= FEW_DAYS else None

    def _days(self, place: int) -> list[datetime]:
        return [self.own[label] for label in self.labels[place] if label in self.own]

    def _is_named(self, own: Sequence[int]) -> bool:
        return any(plain_visit(label) in self.names for place in own for label in self.labels[place])

    def _rivals(self, visit: str) -> bool:
        """Whether the name is of the audiograms' own kind, as '1 year' is beside 'pre-op'."""
        return plain_visit(visit) in self.names or _is_a_time(visit)

    def _is_same(self, place: int, visit: str) -> bool:
        for label in self.labels[place]:
            if plain_visit(label) == plain_visit(visit):
                return True
            if label in self.own and visit in self.theirs:
                first, second = self.own[label], self.theirs[visit]
                if first == second if has_time(first) and has_time(second) else first.date() == second.date():
                    return True
        return False

    def _is_near(self, place: int, visit: str) -> bool:
        return self._is_same(place, visit) or (
            visit in self.theirs
            and any(abs(day - self.theirs[visit]) <= ONE_OCCASION for day in self._days(place))
        )


def _is_a_time(name: str) -> bool:
    """As 'baseline' and '6 months' are, but not 'list 2'."""
    return days_by_name({name})[name] is not None


def _are_one_occasion(visits: Sequence[str], dates: Mapping[str, datetime]) -> bool:
    named = {plain_visit(visit) for visit in visits if visit}
    days = [dates.get(visit) for visit in visits if visit]
    dated = [day for day in days if day]
    return len(named) == 1 or (len(dated) == len(days) and max(dated) - min(dated) <= ONE_OCCASION)
