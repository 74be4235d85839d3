"""Which audiograms a measured SRT may belong to, since hearing can change between visits."""

import logging
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import timedelta

from hearsteer.audiograms import Audiograms
from hearsteer.audiograms.headers import ROLES
from hearsteer.audiograms.layout import holds_occasions
from hearsteer.audiograms.visits import days_by_name
from hearsteer.io.dates import read_dates
from hearsteer.io.ids import id_key, without_leading_zeros
from hearsteer.io.tables import Table, column_key, letters
from hearsteer.io.wording import some_names
from hearsteer.speech.listener import Measurement
from runner.errors import InputError

logger = logging.getLogger("hearsteer")
ONE_OCCASION = timedelta(days=31)  # a study's sittings may be spread over some weeks

Measured = tuple[str, str, Measurement]  # listener, ear and SRT


def visit_columns(table: Table) -> list[int]:
    """The places of the columns that date or name a visit, dates first."""
    keys = ["" if column_key(name) in table.aside else letters(name) for name in table.columns]
    dated = [keys.index(name) for name in ROLES["date"].split() if name in keys]
    return dated + [place for place, key in enumerate(keys) if key and holds_occasions(table, place)]


def visit_labels(audiograms: Audiograms) -> list[list[str]]:
    """Each audiogram's date, and the names that its visit has besides."""
    places = visit_columns(audiograms.details)
    return [
        list(filter(None, [date, *(row[place] for place in places)]))
        for date, row in zip(audiograms.dates, audiograms.details.rows, strict=True)
    ]


def with_audiograms(
    measured: Sequence[Measured], listeners: Sequence[str], labels: Sequence[Sequence[str]], one_visit: bool
) -> Iterator[tuple[Measured, Sequence[int]]]:
    """Each SRT that is not of another visit, with the places of its listener's audiograms that it fits."""
    places, visits = defaultdict(list), defaultdict(list)
    for place, listener in enumerate(listeners):
        places[id_key(listener)].append(place)
    for listener, _, item in measured:
        visits[id_key(listener)].append(item.visit)
    _refuse_zero_twins(visits.keys() - places.keys(), places.keys() - visits.keys())
    calendar, elsewhere = _Calendar(labels, [item.visit for _, _, item in measured]), []
    own: Sequence[int]
    for srt in measured:
        listener, _, item = srt
        own = places.get(id_key(listener), []) if listener or len(places) > 1 else range(len(listeners))
        if own and item.visit:
            own = calendar.fitting(listener, item.visit, visits[id_key(listener)], own, one_visit)
            if not own:
                elsewhere.append(f"'{listener}' ({item.visit})")
                continue
        yield srt, own
    if elsewhere:
        logger.warning(f"SRTs left out as of another visit: {len(elsewhere)}, the first of {elsewhere[0]}.")


def refuse_several(listener: str, side: str, count: int) -> None:
    """If an SRT fits more than one audiogram."""
    if count > 1:
        lacks = "a column 'ear' (left, right or both)" if side == "unspecified" else "a date or a visit"
        raise InputError(
            f"An SRT of '{listener}' fits {count} audiograms. Give the SRTs {lacks}, as the audiograms have "
            "it, or choose among visits with --visit."
        )


def _refuse_zero_twins(of_srts: Collection[str], of_audiograms: Collection[str]) -> None:
    """Of the IDs that have no partner."""
    lonely = {without_leading_zeros(name): name for name in of_audiograms} if of_srts else {}
    for name in sorted(of_srts):
        if twin := lonely.get(without_leading_zeros(name)):
            raise InputError(
                f"The SRTs' ID '{name}' and the audiograms' '{twin}' differ only in leading zeros. If they "
                "are one listener, write them alike. If they are two, rename one."
            )


class _Calendar:
    """Compares visits, however each file spells them."""

    def __init__(self, labels: Sequence[Sequence[str]], of_srts: Sequence[str]) -> None:
        every = {label for own in labels for label in own}
        self.labels, self.own, self.theirs = labels, read_dates(every), read_dates(of_srts)
        self.names = set(map(_plain, every - self.own.keys()))

    def fitting(
        self, listener: str, visit: str, visits: Sequence[str], own: Sequence[int], one_visit: bool
    ) -> Sequence[int]:
        """Which of `own` an SRT of `visit` fits, where the listener's SRTs come from `visits`."""
        if same := [place for place in own if self._is_same(place, visit)]:
            return same
        is_labelled = any(self.labels[place] for place in own)
        is_named = any(_plain(label) in self.names for place in own for label in self.labels[place])
        if (one_visit and is_labelled) or (is_named and visit not in self.theirs and self._rivals(visit)):
            return []
        if self._are_one_occasion(visits):
            return own
        if not any(self._is_near(place, other) for place in own for other in visits):
            raise InputError(
                f"The SRTs of '{listener}' come from several visits ({some_names(filter(None, visits))}), "
                "and no audiogram is known to be of one of them. Give the audiograms the same column, as "
                "with --set visit=NAME. If hearing did not change, --ignore the SRTs' column."
            )
        return [place for place in own if self._is_near(place, visit)]

    def _rivals(self, visit: str) -> bool:
        """Whether the name is of the audiograms' own kind, as '1 year' is beside 'pre-op'."""
        return _plain(visit) in self.names or days_by_name({visit})[visit] is not None

    def _is_same(self, place: int, visit: str) -> bool:
        for label in self.labels[place]:
            if _plain(label) == _plain(visit):
                return True
            if label in self.own and visit in self.theirs:
                first, second = self.own[label], self.theirs[visit]
                both_timed = all(moment.hour or moment.minute for moment in (first, second))
                if first == second if both_timed else first.date() == second.date():
                    return True
        return False

    def _is_near(self, place: int, visit: str) -> bool:
        days = [self.own[label] for label in self.labels[place] if label in self.own]
        return self._is_same(place, visit) or (
            visit in self.theirs and any(abs(day - self.theirs[visit]) <= ONE_OCCASION for day in days)
        )

    def _are_one_occasion(self, visits: Sequence[str]) -> bool:
        named = {_plain(visit) for visit in visits if visit}
        days = [self.theirs.get(visit) for visit in visits if visit]
        dated = [day for day in days if day]
        return len(named) == 1 or (len(dated) == len(days) and max(dated) - min(dated) <= ONE_OCCASION)


def _plain(label: str) -> str:
    """`Pre-op` is `preop`, but 1.11. is not 11.1."""
    return re.sub(r"(?<!\d)[\W_]+|[\W_]+(?!\d)", "", label.casefold())
