"""A lab's own procedure, task, estimator, box and output, as the manual writes them."""

import re
import subprocess
import sys

import numpy as np
import pytest

import hearsteer
from calibration import Calibration
from runner.audio.silent import SilentOutput
from tests.manual import ROOT, fenced
from tools.scripted import save_checked

PAGE = ROOT / "docs/own-parts.md"
DEVICES = """
import hearsteer

clock = [0.0]


class Nowhere:
    description = "the lab's output"

    def __init__(self):
        self.onset_s = None

    def now(self):
        return clock[0]

    def play(self, sound, not_before_s):
        self.onset_s = max(not_before_s, clock[0])

    def poll(self):
        return self.onset_s

    def was_intact(self):
        return True

    def stop(self): ...

    def close(self): ...


class Pedal:
    description = "the lab's box"
    asked = False

    def wait(self, until_s):
        clock[0] = max(clock[0], until_s)
        pressed, self.asked = self.asked, False
        return [hearsteer.Press(2, clock[0])] * pressed

    def show(self, cue):
        self.asked = cue.phase == "answer"

    def close(self): ...
"""


class Finger:
    """Presses the buttons in turn, whatever it hears."""

    description = "finger"

    def __init__(self, buttons, done=0):
        self.output, self.buttons, self.done, self.asked = SilentOutput(), buttons, done, False

    def wait(self, until_s):
        self.output.time_s = max(self.output.time_s, until_s)
        if not self.asked:
            return []
        self.asked, self.done = False, self.done + 1
        return [hearsteer.Press(self.buttons[self.done % len(self.buttons)], self.output.time_s)]

    def show(self, cue):
        self.asked = cue.phase == "answer"

    def close(self):
        pass


@pytest.fixture(autouse=True)
def lab(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for text in fenced(PAGE, "python", "toml"):
        (tmp_path / re.match(r"# (\S+)", text)[1]).write_text(text)
    save_checked(Calibration(device="silent", full_scale_sine_db_spl=110), tmp_path / "booth.toml")
    return tmp_path


def measure(study, listener, buttons, done=0, **options):
    finger = Finger(buttons, done)
    return hearsteer.run(study, listener, "booth.toml", box=finger, output=finger.output, seed=1, **options)


def answers(log):
    return [(item.presented.trial, item.answer, item.correct) for item in log.outcomes]


def test_the_procedure_simulates_and_reports(cli, lab):
    simulated = hearsteer.simulate("halving.toml", 20)
    assert simulated.mean_trials == 80 and simulated.coverage > 0.85
    assert simulated.error_steps * 0.5 < 2  # dB, for a curve that is 10 dB wide
    demo = cli.json("demo", "--study", "halving.toml", "--data", "data")
    assert demo["stop_reason"] == "all conditions done"
    (lab / "halving.py").unlink()  # a log runs no code
    assert cli.json("fit", demo["log"])["estimates"] == demo["estimates"]
    cli("report", demo["log"], "--out", "report.html")
    assert "Masked threshold, N0Sπ" in (lab / "report.html").read_text()


@pytest.mark.parametrize("draws", [False, True])
def test_the_procedure_resumes_as_it_would_have_gone_on(lab, draws):
    if draws:  # in `next`, which a replay must therefore call too
        code = (lab / "halving.py").read_text().replace("self, study, start", "self, study, rng, start")
        code = code.replace("self.answered = 0", "self.answered, self.rng = 0, rng")
        (lab / "halving.py").write_text(code.replace("clip(self.level", "clip(self.level + self.rng.rand()"))
    study = {"extends": "halving.toml", "procedure": {"trials": 6}, "task": {"interval_s": 0.1}}
    whole = measure(study, "whole", [1, 2, 3])
    measure(study, "broken", [1, 2, 3], trials=7)
    resumed = measure(study, "broken", [1, 2, 3], done=7, resume=True)
    assert answers(resumed) == answers(whole) and len(whole.outcomes) == 12
    assert resumed.results[0].estimates == whole.results[0].estimates != {}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("self.study.clip(self.level, condition)", "99", "asked for the level 99, outside -50 to 15"),
        ("condition=condition", "condition={'rho': 0}", "rho 0, which is no condition"),
        ("self.answered += 1", "self.answered += one", "in line 27: NameError"),
        ("return hearsteer.Trial", "hearsteer.Trial", "must return a hearsteer.Trial"),
        ("step: float", "stride: float, step: float", "needs 'stride'"),
        ("def record", "def note", "a method `record`"),
    ],
)
def test_a_faulty_procedure_is_named(lab, old, new, message):
    (lab / "halving.py").write_text((lab / "halving.py").read_text().replace(old, new))
    with pytest.raises(hearsteer.InputError, match=re.escape(message)):
        hearsteer.load_study("halving.toml").start().record(correct=True)


def test_ratings_go_through_the_booth_the_export_and_the_report(cli, lab):
    study = {"extends": "rating.toml", "procedure": {"repeats": 4}}
    log = measure(study, "P01", [1, 5, 4, 2, 3])
    rows = log.trial_rows()
    assert {row["correct"] for row in rows} == {row["target"] for row in rows} == {None}
    mean = sum(row["answer"] for row in rows if row["level"] == 10) / 4
    assert log.results[0].estimates["rating (10 dB SNR)"].value == mean

    cli("export", log.path, "--out", "trials.csv")
    for source in (log.path, "trials.csv"):
        assert hearsteer.fit(source, study).estimates == log.results[0].estimates
    assert hearsteer.regenerate(log, 0, study).shape == (24_000, 2)

    measure(study, "P01", [3])
    (lab / "rating.py").unlink()
    results = [row for row in hearsteer.read_results("data").results if "(10" in row["parameter"]]
    assert [(row["value"], row["unit"]) for row in results] == [
        (value, "categories") for value in (mean, 3, (mean + 3) / 2)
    ]
    cli("report", "data", "--out", "report.html")
    assert "Rating, 10 dB SNR" in (lab / "report.html").read_text()
    assert "--study" in cli.refusal("fit", log.path)


def test_a_script_records_ratings():
    procedure = hearsteer.load_study("rating.toml").start(seed=1)
    with pytest.raises(hearsteer.InputError, match="one of"):
        procedure.record(answer=6)
    for trial in procedure:
        procedure.record(answer=int(3 + trial.level / 10))
    assert [item.value for item in procedure.estimates().values()] == [2, 3, 4]


def test_ratings_without_an_estimator_give_no_threshold(lab):
    (lab / "rating.toml").write_text((lab / "rating.toml").read_text().replace("estimator =", "# "))
    procedure = hearsteer.load_study("rating.toml").start()
    procedure.record(answer=3)
    with pytest.raises(hearsteer.InputError, match="neither right nor wrong"):
        procedure.estimates()


def test_a_box_and_an_output_are_named_on_the_command_line(cli, lab):
    (lab / "devices.py").write_text(DEVICES)
    command = ["run", "gap-detection", "--listener", "P01", "--calibration", "booth.toml", "--trials", 3]
    found = cli.json(*command, "--box", "devices.py:Pedal", "--output", "devices.py:Nowhere")
    assert [item.answer for item in hearsteer.read_log(found["log"]).outcomes] == [2, 2, 2]
    assert "lacks `wait`" in cli.refusal(*command, "--box", "devices.py:Nowhere")


def test_the_level_is_checked_through_a_lab_s_own_output(cli, lab, monkeypatch):
    monkeypatch.setattr("hearsteer.booth.daily_check.acoustic.LISTEN_S", 0.8)
    (lab / "devices.py").write_text(DEVICES)
    (lab / "booth.toml").rename("new.toml")  # away from its check
    own = ["--calibration", "new.toml", "--output", "devices.py:Nowhere"]
    run = ["run", "gap-detection", "--listener", "P01", "--trials", 1, "--box", "devices.py:Pedal", *own]
    assert "No measurement has confirmed" in cli.refusal(*run)
    cli("check", "--only", "level", *own, input="\n61.4\n\n70\n70\n70\n\n70\n70\n70\n")
    cli(*run)


@pytest.mark.parametrize("name", ["calibration", "runner", "rtcore"])
def test_a_users_file_with_a_package_s_name_is_named_and_never_run(lab, name):
    (lab / f"{name}.py").write_text("open('ran', 'w')")
    (lab / "script.py").write_text("import hearsteer\nhearsteer.load_study('binaural')")
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert f"{name}.py hides" in done.stderr and not (lab / "ran").exists()


SCORED = """
    def check_answer(self, answer): ...

    def score(self, presentation, presses):
        return hearsteer.Response(answer=%s), np.float64(presses[0].time_s)


class MeanRating"""


def score_as(lab, answer):
    code = (lab / "rating.py").read_text()
    (lab / "rating.py").write_text(code.replace("\n\nclass MeanRating", SCORED % answer))
    return {"extends": "rating.toml", "procedure": {"repeats": 2}}


def test_numpy_s_numbers_from_a_box_an_output_and_a_task_are_logged(cli, lab):
    study = score_as(lab, "np.float32(presses[0].button / 4)")
    code = (lab / "rating.py").read_text()
    (lab / "rating.py").write_text(code.replace("=((0, 0.5),)", "=np.array([[0, 0.5]]), target=np.int64(2)"))
    finger = Finger(np.array([1, 3]))
    finger.output.time_s = np.float64(0)
    log = hearsteer.run(study, "P01", "booth.toml", box=finger, output=finger.output)
    assert [(row["answer"], row["target"]) for row in log.trial_rows()] == [(0.75, 2), (0.25, 2)] * 3
    cli("export", log.path, "--out", "trials.csv")
    assert hearsteer.fit("trials.csv", study).estimates == log.results[0].estimates != {}

    procedure = hearsteer.load_study(study).start()
    procedure.record(answer=np.float32(0.75))
    assert [item.value for item in procedure.estimates().values()] == [0.75]


@pytest.mark.parametrize("answer", ["[1, 2]", "1, correct='yes'"])
def test_a_response_that_a_log_could_not_give_back_is_refused(lab, answer):
    with pytest.raises(hearsteer.InputError, match=r"`score` of 'rating.py:Rating' .* cannot be logged"):
        measure(score_as(lab, answer), "P01", [1])
    (played,) = hearsteer.read_log(next((lab / "data").glob("P01*.msgpack"))).outcomes
    assert played.void and played.answer is None


@pytest.mark.parametrize("file_format", ["afc", "psignifit"])
def test_ratings_are_not_exported_as_right_answers(cli, file_format):
    log = measure("rating.toml", "P01", [1], trials=2)
    assert "neither right nor wrong" in cli.refusal(
        "export", log.path, "--format", file_format, "--out", "out"
    )
