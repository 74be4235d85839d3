"""Random days in a lab with two booths and a PC, checked against a plain model of who was measured.

The model is a list of runs, kept as a technician would. It uses nothing of `hearsteer.logs`.
"""

import copy
import math
import random
import shutil
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from unittest import mock

from click.testing import CliRunner

from calibration import Calibration, pascals
from hearsteer.analysis.export import collect
from hearsteer.cli import main
from runner.errors import InputError
from runner.log.reader import Log
from runner.log.records import Presented, Session
from runner.study.files import load_study
from tools.scripted import ScriptedBooth

# After one wrong answer it plays 80 dB SPL, or the most that the listener's cap allows.
STUDY = """
[task]
kind = "forced-choice"
intervals = 2
interval_s = 0.8
gap_s = 0.02
[stimulus]
function = "intensity_difference"
[stimulus.settings]
level_db_spl = 48
bandwidth_hz = 0
[levels]
from = 1
to = 32
step = 1
unit = "dB"
[[conditions]]
centre_hz = [1000]
[procedure]
kind = "staircase"
down = 2
start_level = 2
steps = [30]
step_changes_at_reversal = []
measured_reversals = 40
"""
SPELLINGS = {"one": ["P01", "p01", " P01 ", "Ｐ01"], "two": ["Zoë K", "ZOE\u0308  k", "zoë\u00a0k"]}
BOOTHS = {"a": "aaaaaaaa", "b": "bbbbbbbb"}
DOSE_DB_SPL = 40
CALIBRATION = Calibration(device="silent", full_scale_sine_db_spl=110, daily_dose_db_spl=DOSE_DB_SPL)
DOSE_PA2S = pascals(DOSE_DB_SPL) ** 2 * 8 * 3600


def hears_only_the_loud(presented: Presented) -> int:
    assert isinstance(presented.target, int)
    return presented.target if presented.trial.level > 3 else 3 - presented.target


@dataclass
class Run:
    booth: str
    person: str
    started: str
    file: Path
    began_under: float | None  # the cap
    caps: list[tuple[int, float]] = field(default_factory=list)  # the step at which each was given
    exposure_pa2s: float = 0.0
    answers: int = 0
    excluded: bool = False


class Lab:
    """Booth a's logs are synced into booth b's folder too, and both to the PC."""

    def __init__(self, folder: Path, seed: int) -> None:
        self.folder, self.rng = folder, random.Random(seed)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "loud.toml").write_text(STUDY)
        self.study = load_study(folder / "loud.toml")
        self.caps_without_run: dict[tuple[str, str], list[tuple[int, float]]] = {}
        self.runs: list[Run] = []
        self.synced_to_b: list[Run] = []  # as they were at that sync
        self.step = 0
        self.seen: Counter[str] = Counter()

    def live(self, steps: int) -> Counter[str]:
        """Take random steps, and return how often each kind of event was met."""
        chores = [self.correct, self.correct, self.exclude, self.rename, self.move, self.back_up, self.sync]
        for step in range(steps):
            self.step = step
            if not self.runs or self.rng.random() < 0.5:
                self.measure()
            else:
                chore = self.rng.choice(chores)
                chore(self.rng.choice(self.runs))
                self.seen[chore.__name__] += 1
        self.check_results()
        return self.seen

    def measure(self) -> None:
        booth, person = self.rng.choice("ab"), self.rng.choice(list(SPELLINGS))
        given = self.rng.choice([None, None, None, 60.0, 74.0, 78.0])
        own = [run for run in self.runs if (run.booth, run.person) == (booth, person)]
        namesakes = [run for run in self.synced_to_b if booth == "b" and run.person == person]
        resume = self.rng.random() < 0.4
        run = own[-1] if resume and own else None
        target: bool | Path = resume
        if (
            resume
            and self.rng.random() < 0.4
            and (here := [item for item in self.runs if item.booth == booth])
        ):
            run = self.rng.choice(here)  # as at the console, and perhaps another person's
            target = run.file
        may_run = not resume or (run is not None and run.person == person and not run.excluded)
        caps = [cap for item in own for cap in item.caps] + ([] if given is None else [(self.step, given)])
        # A cap whose run was refused can only lower the last one that had a run.
        last = max(caps, default=(-1, math.inf))
        refused = [item for item in self.caps_without_run.setdefault((booth, person), []) if item > last]
        caps = [min([last, *refused], key=lambda item: item[1])] if caps or refused else []
        other_caps = [cap for item in namesakes for cap in item.caps]
        cap = min((max(listed)[1] for listed in (caps, other_caps) if listed), default=None)
        may_run = may_run and (run is None or run.began_under == cap)  # another cap gives other levels
        try:
            log = self._run(booth, person, given, target, (run.answers if run else 0) + 3)
        except InputError:
            self.caps_without_run[booth, person] += [] if given is None else [(self.step, given)]
            assert not may_run, "a run was refused"
            self.seen["refused"] += 1
            return
        assert may_run, "answers went into a log that was not to be resumed"
        if run is None:
            run = Run(booth, person, log.header.started, log.path, cap)
            self.runs.append(run)
            own.append(run)
        run.caps += [] if given is None else [(self.step, given)]
        assert log.header.started == run.started, "another log was resumed"

        session = log.of_type(Session)[-1]
        sounds = [item for item in log.records[log.records.index(session) :] if isinstance(item, Presented)]
        assert session.listener_cap_db_spl == cap, "the wrong cap held"
        assert all(sound.short_term_db_spl <= (cap or 90) + 0.01 for sound in sounds), (
            "a sound was over the cap"
        )
        before_pa2s = sum(item.exposure_pa2s for item in own + namesakes)
        played_pa2s = sum(sound.exposure_pa2s for sound in sounds)
        assert abs(session.dose - before_pa2s / DOSE_PA2S) < 1e-6, "the dose was miscounted"
        assert not sounds or before_pa2s + played_pa2s <= DOSE_PA2S * 1.0001, "a sound was over the dose"
        run.exposure_pa2s += played_pa2s
        run.answers = sum(outcome.void is None for outcome in log.outcomes)
        self.seen.update(sounds=len(sounds), resumed=resume, capped=cap is not None)
        self.seen[log.results[0].stop_reason] += 1

    def correct(self, run: Run) -> None:
        run.person = self.rng.choice(list(SPELLINGS))
        self._command("annotate", run.file, "--listener", self._typed(run.person), "--reason", "typo")

    def exclude(self, run: Run) -> None:
        run.excluded = True
        self._command("annotate", run.file, "--exclude-run", "--reason", "noise")

    def rename(self, run: Run) -> None:
        self._relocate(run, run.file.with_name(f"P01_{self.step}.msgpack"))

    def move(self, run: Run) -> None:
        if len(run.file.relative_to(self.folder).parts) < 4:
            self._relocate(run, run.file.parent / "older" / run.file.name)

    def back_up(self, run: Run) -> None:
        backup = self.folder / run.booth / "backup/of/the/day"
        backup.mkdir(parents=True, exist_ok=True)
        shutil.copy(run.file, backup / f"{self.step}.msgpack")

    def sync(self, run: Run) -> None:
        self._command("sync", self.folder / run.booth, self.folder / "pc")
        if run.booth == "a":
            self._command("sync", self.folder / "a", self.folder / "b/from_a")
            self.synced_to_b = [copy.deepcopy(item) for item in self.runs if item.booth == "a"]

    def check_results(self) -> None:
        """On the PC, each name must hold exactly one person's answers, before and after linking."""
        for booth in {run.booth for run in self.runs}:
            self._command("sync", self.folder / booth, self.folder / "pc")
        for is_linked in (False, True):
            if is_linked:
                self._command("link", "--all", "--data", self.folder / "pc")
            expected: dict[tuple, Counter] = {}
            for run in (run for run in self.runs if run.answers):
                who = run.person, "" if is_linked else run.booth
                expected.setdefault(who, Counter())[run.started] = run.answers
            found: dict[str, Counter] = {}
            for row in (row for row in collect([self.folder / "pc"]).trials if not row["void"]):
                found.setdefault(row["listener"], Counter())[row["started"]] += 1
            assert len(found) == len(expected), "people were joined or split"
            for (person, _), answers in expected.items():
                names = [name for name in found if found[name] == answers]
                assert len(names) == 1 and ("01" in names[0][:3]) == (person == "one"), "under another name"

    def _run(self, booth: str, person: str, cap: float | None, resume: bool | Path, trials: int) -> Log:
        """The board's date is a random one."""
        date = datetime(2027, 1, 1) + timedelta(self.rng.uniform(-900, 900))
        with (
            mock.patch("runner.visit.visit._wall_time", lambda: date.astimezone().isoformat()),
            mock.patch("time.time_ns", lambda: int(date.timestamp() * 1e9)),
        ):
            options = {"cap_db_spl": cap, "resume": resume, "trials": trials, "booth": BOOTHS[booth]}
            seed = None if resume else self.step
            return ScriptedBooth(self.study, hears_only_the_loud).run(
                self.folder / booth, CALIBRATION, self._typed(person), seed=seed, **options
            )

    def _relocate(self, run: Run, file: Path) -> None:
        """Half of the time, its annotations are forgotten."""
        file.parent.mkdir(exist_ok=True)
        notes = run.file.with_suffix(".annotations.jsonl")
        if notes.exists() and self.rng.random() < 0.5:
            notes.rename(file.with_suffix(".annotations.jsonl"))
        run.file = run.file.rename(file)

    def _typed(self, person: str) -> str:
        return self.rng.choice(SPELLINGS[person])

    def _command(self, *arguments: object) -> None:
        done = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert done.exit_code == 0, done.output
