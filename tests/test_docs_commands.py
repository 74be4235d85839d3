"""Each page's command lines run in order, in a folder that holds the files which they name."""

import contextlib
import itertools
import re
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest

from hearsteer.booth.measuring import measure_simulated
from hearsteer.profiles.comparison import experiments
from hearsteer.profiles.fitted import hearing4all
from runner.study.files import load_study
from tests.hearsteer.io.formats.test_other_programs import PROTOCOL
from tests.manual import PAGES, ROOT, fenced, typed_lines
from tools.bench._cohorts import audiogram_columns, implant_cohort
from tools.ssh_server import ssh_server

# These are only parsed here. The newcomer's day and the tests of their subjects run such commands.
NEEDS_HARDWARE = r"(run|check|devices|calibrate(?! --keep-levels)|demo --listen)\b"
NEVER_ENDS = r"(serve|console|demo --console|sync .* --follow)\b"
TAKES_MINUTES = r"speech database|.* --database mine.json"
DOWNLOADS_A_VOICE = "speech evaluate"
NOT_RUN = re.compile("|".join([NEEDS_HARDWARE, NEVER_ENDS, TAKES_MINUTES, DOWNLOADS_A_VOICE]))

LESS_EFFORT = {
    "ema simulate --effect": "--participants 4 --reports 10 --studies 2",
    "outcome fit": "--permutations 19",
    "plan": "--listeners 2",
    "profiles compare": "--samples 10 --size 40",
    "simulate": "--listeners 2",
}
BRIEF_BINAURAL = {"extends": "binaural", "task": {"interval_s": 0.1, "gap_s": 0}}
TWO_TONES = {"extends": "audiogram", "conditions": [{"ear": "right", "frequency_hz": [1000, 4000]}]}
OUTPUT_OPTIONS = ("--out", "--report", "--save", "--tables", "--figures")


def runnable(page):
    return [line for line in typed_lines(page) if not NOT_RUN.match(line)]


class Lab:
    """Makes what a line takes for granted, when one of its words first asks for it.

    What a maker returns stands in for the word.
    """

    def __init__(self, page, cli, stack):
        self.page, self.cli, self.stack, self.stand_ins = page, cli, stack, {}
        self.makers = {
            r"data\b.*": self.logs,
            "--agreement": self.retests,
            "LOG": lambda _: self.measure(BRIEF_BINAURAL, "P01", trials=60),
            "0a1b2c3d": self.annotation,
            "visit.msgpack": lambda _: self.measure("audiogram", "P01"),
            "participants.csv": self.text("listener,group,age\nP01,NH,24\nP02,HI,67\n"),
            "trials.csv": self.trials,
            "counts.csv": self.text("level,n_correct,n_trials\n10,11,20\n20,14,20\n30,19,20\n40,20,20\n"),
            "gaps": lambda folder: self.measure("gap-detection", "P01", folder).parent,
            "old-thresholds.csv": self.text("listener,centre_hz,threshold\nP02,4050,3.1\nP03,4050,2.4\n"),
            "masking_protocol.pro": self.text(PROTOCOL.replace("tone_test_AB", "masking_mh")),
            "masking.toml|STUDY": self.own_model,
            "unmasking.toml": lambda name: self.text(*fenced(self.page, "toml"))(name),
            "groups.csv": lambda name: self.text(*fenced(self.page, "csv"))(name),
            r"(clinic|cohort|newcomers|audiograms)\.(csv|xlsx)|patients.xlsx": self.people,
            "srts.csv": self.speech_thresholds,
            "answers": self.olmega_answers,
            "--keep-levels": self.calibration,
            "remove": self.more_jobs,
            "/media/stick/data": lambda _: self.measure("audiogram", "P03", "stick").parent,
            "pi@booth1:.*": self.booth,
            "tcp://HOST:8786": self.cluster,
        }

    def run(self, line):
        line += "".join(f" {options}" for start, options in LESS_EFFORT.items() if line.startswith(start))
        words = shlex.split(line)
        outputs = [name for option, name in itertools.pairwise(words) if option in OUTPUT_OPTIONS]
        arguments = [part for word in words for part in self.fill(word, is_input=word not in outputs)]
        result = self.cli(*arguments, input="P07\n")  # `withdraw` asks for the ID
        assert result.output or outputs, line
        for path in map(Path, outputs):
            assert any(path.iterdir()) if path.is_dir() else path.stat().st_size, line

    def fill(self, word, is_input):
        for pattern, make in self.makers.items():
            if is_input and re.fullmatch(pattern, word) and word not in self.stand_ins:
                self.stand_ins[word] = make(word)
        if stand_in := self.stand_ins.get(word):
            return stand_in if isinstance(stand_in, list) else [stand_in]
        assert not re.search("^[/~]|@.*:|://", word), f"{word} is outside the test, and needs a stand-in"
        return sorted(Path().glob(word)) if "*" in word else [word]

    def measure(self, study, listener, folder="data", seed=1, trials=None):
        return measure_simulated(load_study(study), Path(folder), seed, trials, listener)[0]

    def text(self, content):
        def write(name):
            Path(name).write_text(content)

        return write

    def logs(self, word):
        if "binaural-visit" in word:  # the page's own demo has made one
            (log,) = Path("demo-data").glob("*.msgpack")
            Path("data").mkdir(exist_ok=True)
            shutil.copy(log, "data/P01_binaural-visit_1.msgpack")
        elif not list(Path().glob("data/*.msgpack")):
            self.measure("audiogram" if "audiogram" in word else BRIEF_BINAURAL, "P01", trials=90)

    def retests(self, _):
        for seed, listener in enumerate(["P02", "P02", "P03", "P03"]):
            self.measure(TWO_TONES, listener, seed=seed)

    def annotation(self, _):
        return self.cli.json("annotate", self.stand_ins["LOG"])["annotations"][0]["id"]

    def trials(self, name):
        self.cli("export", self.measure("binaural-paper", "P01", "other", trials=60), "--out", name)

    def own_model(self, _):
        for text in fenced(self.page, "python", "toml"):
            if named := re.match(r"# (masking\.\w+)\n", text):
                Path(named[1]).write_text(text)
        return "masking.toml"

    def people(self, name):
        if self.page.name == "outcome.md":
            frame = pd.DataFrame(implant_cohort(12, 1, error_sd=5))
        else:
            frame = pd.DataFrame(audiogram_columns(5 if name == "audiograms.csv" else 40, 1))
        (frame.to_csv if name.endswith(".csv") else frame.to_excel)(name, index=False)

    def speech_thresholds(self, name):
        rows = [
            f"{listener},left,{noise},{srt_db_spl + listener}"
            for listener in range(1, 6)
            for noise, srt_db_spl in [("quiet,", 38), ("stationary,65", 58), ("fluctuating,65", 56)]
        ]
        Path(name).write_text("\n".join(["listener,ear,noise,noise_db_spl,srt_db_spl", *rows]))

    def olmega_answers(self, name):
        grades = ["Quiet", "Medium", "Loud"]
        options = "".join(
            f'<option id="10105_0{n}"><text>{text}</text></option>' for n, text in enumerate(grades)
        )
        Path(name).mkdir()
        Path(name, "questions.xml").write_text(
            f'<mobiquest><question id="10105" type="radio">{options}</question></mobiquest>'
        )
        for number in range(48):
            folder = Path(name, "before" if number < 24 else "after")
            folder.mkdir(exist_ok=True)
            (folder / f"{number}.xml").write_text(
                f'<mobiquest><record><value device_id="d{number % 4}"/>'
                f'<value start_date_UTC="2024-05-01T10:00:{number:02}"/>'
                f'<value question_id="10105" option_ids="101050{number % 3}"/></record></mobiquest>'
            )

    def calibration(self, _):
        shutil.copy(ROOT / "tests/calibration/frozen/format-1.toml", "booth.toml")

    def more_jobs(self, _):
        for listener in ("P02", "P03"):
            self.cli("queue", "add", "binaural", "--listener", listener)

    def booth(self, _):
        Path("ssh").mkdir()
        server = self.stack.enter_context(ssh_server(Path("ssh").resolve()))
        folder = self.measure(BRIEF_BINAURAL, "P02", "booth", trials=60).parent.resolve()
        return ["--ssh-config", server.config, f"booth:{folder}"]

    def cluster(self, _):
        from distributed import LocalCluster

        local = {
            "host": "127.0.0.1",
            "protocol": "tcp",
            "scheduler_port": 0,
            "dashboard_address": "127.0.0.1:0",
        }
        cluster = LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **local)
        return self.stack.enter_context(cluster).scheduler_address


@pytest.fixture
def little_effort(monkeypatch, brief):
    """For what has no option. The tests of each subject judge the numbers."""
    monkeypatch.setitem(hearing4all.EFFORTS, "quick", hearing4all.Effort(2, 1, 1, 5, False, 1500))
    monkeypatch.setattr(experiments, "NULL_DRAWS", 1)


@pytest.mark.parametrize("page", list(filter(runnable, PAGES)), ids=lambda page: page.name)
def test_command_lines_run(page, cli, little_effort, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with contextlib.ExitStack() as stack:
        lab = Lab(page, cli, stack)
        for line in runnable(page):
            lab.run(line)
