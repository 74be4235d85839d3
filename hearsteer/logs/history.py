"""What the logs in a booth's folder mean for a listener's next run: cap, dose, and where to resume."""

import logging
import os
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from hearsteer.io.ids import id_key, look_of, same_listener
from hearsteer.logs import caps, given_caps
from hearsteer.logs.booths import booth_of, booths_using
from hearsteer.logs.data_folders import note_folder, other_folders
from hearsteer.logs.dose import recent_exposure_pa2s, recent_limits
from hearsteer.logs.finding import FOLDERS_ABOVE, KnownLog, find_logs, in_order
from hearsteer.logs.given_caps import GivenCap
from hearsteer.logs.links import UNNAMED, Links
from hearsteer.logs.people import check_new_id, how_to_link, may_be_of
from hearsteer.logs.withdrawals import refuse_withdrawn
from runner.errors import InputError
from runner.log.records import Cap, Kind, Limited
from runner.log.writer import file_stem

logger = logging.getLogger("hearsteer")


@dataclass
class History:
    """One listener, as the booth of that folder knows them.

    Attributes
    ----------
    every_log : list of KnownLog
        Everyone's.
    namesakes : list of KnownLog
        Those that have this ID or may have it, from any booth.
    nearby : list of KnownLog
        Everyone's, also in any data folder that this one lies in. These count for cap and dose.
    given : list of GivenCap
        Everyone's caps that no log holds yet.
    elsewhere : list of History
        The same ID in the booth's other data folders.
    is_alias : bool
        It stands for someone whom another listener may be, and has no aliases of its own.
    """

    folder: Path
    listener: str
    kind: Kind
    booth: str
    links: Links
    every_log: list[KnownLog]
    namesakes: list[KnownLog]
    nearby: list[KnownLog]
    given: list[GivenCap]
    elsewhere: list["History"] = field(default_factory=list)
    is_alias: bool = False

    @classmethod
    def read(
        cls, folder: Path, listener: str, kind: Kind = "measured", booth: str | None = None
    ) -> "History":
        """Find the listener among the logs in and below the folder. By default, `booth` is the folder's."""
        found = find_logs(folder)
        for path in found.unreadable:
            if path.name.lower().startswith(file_stem(listener, "").lower()):
                logger.warning(f"{path} has no header. Any sound in it is missing from the dose.")
        namesakes = [log for log in found.logs if may_be_of(log, listener)]
        above = _data_above(folder)
        wider = find_logs(*above, folder) if above else found
        given = [item for path in wider.cap_files for item in given_caps.read(path)]
        booth = booth or booth_of(folder)
        return cls(
            folder, listener, kind, booth, Links.read(folder), found.logs, namesakes, wider.logs, given
        )

    @classmethod
    def for_new_run(
        cls, folder: Path, listener: str, kind: Kind, booth: str, calibration: Path | None = None
    ) -> "History":
        """Read it for someone who is to be measured, and refuse an ID that must not be."""
        check_new_id(listener)
        refuse_withdrawn(folder, listener, booth)
        history = cls.read(folder, listener, kind, booth)
        if kind == "simulated":
            history.given = []
        elif calibration:
            note_folder(calibration, folder)
            covered = _data_above(folder)
            for other in other_folders(calibration, folder):
                if any(map(other.is_relative_to, covered)):  # it was read with the data folder around it
                    continue
                try:
                    covered += [other, *_data_above(other)]
                    history.elsewhere.append(cls.read(other, listener, kind, booth))
                except OSError as error:  # it may be another user's
                    logger.warning(f"Any cap or dose in {other} is unknown: {error.strerror}.")
        return history

    @cached_property
    def own(self) -> list[KnownLog]:
        """This person's logs of this kind, oldest first."""
        booths = next(group for group in self._people if self.booth in group) | {UNNAMED}
        return in_order(
            log
            for log in self.namesakes
            if (log.booth or UNNAMED) in booths and log.summary.kind == self.kind
        )

    @property
    def next_serial(self) -> int:
        """Higher than anyone's, so that logs keep their order when an ID is corrected."""
        return max((log.summary.serial for log in self.every_log), default=0) + 1

    @property
    def dose_pa2s(self) -> float:
        """Of the last 24 hours, summed over everyone who may be this listener."""
        return recent_exposure_pa2s(self._maybe_heard)

    def lowest_limit(self, besides: Path | None = None) -> tuple[Limited, Path] | None:
        """Return the lowest cap that an answer has set in the last 24 hours, with its log."""
        found = [(item, log.path) for log, item in recent_limits(self._maybe_heard) if log.path != besides]
        return min(found, key=lambda pair: pair[0].cap_db_spl, default=None)

    def give_cap(self, db_spl: float) -> int:
        """Give a cap, and return its number. A lower one holds at once, and a higher one from its run on."""
        earlier = [*(item.cap for item in self.given), *self.borrowed_caps]
        cap = caps.new_cap(db_spl, self.booth, self.nearby, earlier)
        if self.kind != "simulated":
            try:
                given_caps.add(self.folder, self.listener, cap)
            except OSError as error:
                raise InputError(
                    f"The cap of {db_spl:g} dB SPL could not be stored in {self.folder}: {error.strerror}. "
                    "So it does NOT hold. Mend that, and give the cap again."
                ) from None
        self.given.append(GivenCap.of(self.listener, cap))
        return cap.number

    def cap(self, given_number: int | None = None) -> tuple[Cap | None, Cap | None]:
        """Return the cap to log, which is the person's own if they have one, and the cap that binds.

        They differ where another booth's listener of this ID has a lower cap, or a log that may be theirs,
        or where the cap of an ID that looks like theirs is lower and was not given before their own.
        `given_number` is that of a cap that was given for this very run.
        """
        own, others, own_doubtful = None, [], []
        given = [item.cap for item in self.given if item.is_of(self.listener)]
        foreign = [group for group in self._people if self.booth not in group and group != {UNNAMED}]
        own_given = [cap for cap in given if not any(cap.booth in group for group in foreign)]
        for booths in self._people:
            logs = [log for log in self._heard if (log.booth or UNNAMED) in booths]
            sure = [log for log in logs if not log.problem]
            # A log in doubt may lower the cap, and never raise it.
            doubtful = [cap for log in logs if log.problem for cap in caps.caps_named_in(log)]
            if booths in foreign:
                theirs = [cap for cap in given if cap.booth in booths]
                others += [caps.cap_in_force(sure, self.nearby, theirs), *doubtful]
            else:
                own = caps.lowest([own, caps.cap_in_force(sure, self.nearby, own_given, given_number)])
                own_doubtful += doubtful
        if own is None or own.number != given_number:
            others += own_doubtful
        replaced = own.after if own and (own not in given or own.number == given_number) else {}
        others += [cap for cap in self.borrowed_caps if replaced.get(cap.booth, -1) < cap.number]
        binding = caps.lowest([own, *others])
        same_id = (alias for alias in self._aliases if same_listener(alias.listener, self.listener))
        if binding != own and any(alias.cap()[1] == binding for alias in same_id):
            return binding, binding  # or it would be lost when the other folder is moved or deleted
        return own or binding, binding

    @cached_property
    def borrowed_caps(self) -> list[Cap]:
        """Those of this ID in other data folders, and of IDs that look like it. They only ever lower."""
        found = [alias.cap()[1] for alias in self._aliases]
        known = [self.listener, *(alias.listener for alias in self._aliases)]
        for place in self._places:
            alike = (item for item in place.given if item.looks_like(self.listener))
            found += {item.listener: item.cap for item in alike if not any(map(item.is_of, known))}.values()
        return [cap for cap in found if cap]

    def is_borrowed(self, cap: Cap) -> bool:
        """Tell whether only the `borrowed_caps` have it. They may also repeat the listener's own."""
        return cap in self.borrowed_caps and cap not in replace(self, is_alias=True).cap()

    def to_resume(self, name: str) -> KnownLog:
        """Return the person's newest unfinished log of that study or battery."""

        def fits(log: KnownLog) -> bool:
            return (log.summary.name, log.summary.kind) == (name, self.kind) and bool(log.summary.parts_left)

        if unfinished := list(filter(fits, self.own)):
            return self.resumable(unfinished[-1])
        for log in filter(fits, self.every_log):
            if may_be_of(log, self.listener) or same_listener(log.summary.identity.listener, self.listener):
                self.resumable(log)  # says why it is not theirs
        raise InputError(
            f"{self.folder} has no unfinished log of '{name}' for listener '{self.listener}'. "
            "Leave out --resume to start a new one."
        )

    def log_with_id(self, log_id: str) -> KnownLog:
        """Return that very log, whoever's it is."""
        for log in self.every_log:
            if log.summary.id == log_id:
                return log
        raise InputError(f"The log to resume is no longer in {self.folder}. Put it back, or start a new run.")

    def resumable(self, log: KnownLog) -> KnownLog:
        """Return the log, unless new answers in it would be lost or count as another's."""
        if log.problem:
            raise InputError(f"{log.problem} Until then, it cannot be resumed.")
        if not may_be_of(log, self.listener):
            raise InputError(
                f"{log.path} belongs to '{log.listener}', so '{self.listener}' cannot resume it. "
                f"Resume it as '{log.listener}', or start a new run."
            )
        if log.summary.kind != self.kind:
            raise InputError(f"{log.path} is {log.summary.kind}, and this run is not. Start a new run.")
        if not any(log is own for own in self.own):
            raise InputError(
                f"{log.path} is of the '{self.listener}' of another booth, {log.booth}. "
                + how_to_link(self.folder, *(f"{self.listener}@{booth}" for booth in (log.booth, self.booth)))
            )
        if any(map(log.is_excluded, log.summary.parts_left)):
            afresh = f" with --visit {log.summary.place.visit}" if log.summary.place else ""
            raise InputError(
                f"{log.path} is excluded, so new answers in it would not count. "
                f"Start a new run{afresh}, or take the exclusion back with `hearsteer annotate --undo`."
            )
        return log

    @property
    def _places(self) -> list["History"]:
        return [] if self.is_alias or self.kind == "simulated" else [self, *self.elsewhere]

    @cached_property
    def _aliases(self) -> list["History"]:
        """Whoever this listener may be, after a slip in the folder or the ID."""
        aliases, look = [], look_of(self.listener)
        for place in self._places:
            ids = {id_key(name) for log in place.nearby for name in log.possible_ids if look_of(name) == look}
            own = {id_key(self.listener)}
            for name in sorted(ids - own if place is self else ids | own):
                namesakes = [log for log in place.every_log if may_be_of(log, name)]
                aliases.append(
                    replace(place, listener=name, namesakes=namesakes, elsewhere=[], is_alias=True)
                )
        return aliases

    @property
    def _maybe_heard(self) -> list[KnownLog]:
        theirs = (log for alias in self._aliases for log in alias._heard)
        return list({log.summary.id: log for log in [*theirs, *self._heard]}.values())

    @cached_property
    def _people(self) -> list[set[str]]:
        booths = {log.booth or UNNAMED for log in self._nearby_namesakes}
        return self.links.groups(self.listener, {self.booth, *booths})

    @cached_property
    def _nearby_namesakes(self) -> list[KnownLog]:
        if self.nearby is self.every_log:
            return self.namesakes
        return [log for log in self.nearby if may_be_of(log, self.listener)]

    @property
    def _heard(self) -> list[KnownLog]:
        return [log for log in self._nearby_namesakes if "simulated" not in (self.kind, log.summary.kind)]


def _data_above(folder: Path) -> list[Path]:
    """The outermost data folder that this one lies in. One of 0.1.0 has no mark, so take only its logs."""
    parents = folder.resolve().parents
    for parent in reversed(parents):
        if booths_using(parent) or os.access(parent / given_caps.FILE_NAME, os.F_OK):
            return [parent]
    near = (path for parent in parents[:FOLDERS_ABOVE] for path in parent.glob("*.msgpack"))
    return [path for path in near if path.is_file() and os.access(path, os.R_OK)]
