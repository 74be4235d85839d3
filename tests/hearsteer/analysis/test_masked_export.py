"""A masked audiogram rests on the booth's limits and on the air conduction, so its export carries both."""

from types import SimpleNamespace

import pytest

import hearsteer
from hearsteer.booth.measuring import measure
from hearsteer.logs.annotated import read_log
from runner.audio.silent import SilentOutput
from tests.runner.procedures.test_masking import head
from tests.runner.visit.test_backgrounds import SIMULATED
from tools.pressers import Button, at_random
from tools.scripted import passed_check

CONDITIONS = 'conditions = [{ ear = ["right", "left"], frequency_hz = [1000, 500] }]'


def measured(folder, name, person):
    (path := folder / f"my-{name}.toml").write_text(f'extends = "{name}"\n{CONDITIONS}\n')

    def answers(trial, onset_s):
        return [onset_s + 0.4] * person.hears(trial, by_bone="bone" in name)

    output = SilentOutput()
    box = Button(output, SimpleNamespace(answers=answers, strays=lambda: at_random(person.rng, 1e9)))
    study = hearsteer.load_study(path)
    return path, measure(
        study,
        "P01",
        SIMULATED,
        box,
        folder,
        seed=1,
        check=passed_check(SIMULATED),
        output=output,
        observers=[box.observe],
    )[0]


def test_air_and_bone_refit_from_their_exports_as_from_their_logs(cli, tmp_path):
    person = head((20, 5), (200, 200))
    for name in ("audiogram", "audiogram-bone"):
        study, log = measured(tmp_path, name, person)
        cli("export", log, "--out", table := tmp_path / f"{name}.csv")
        logged = hearsteer.fit(log)
        assert hearsteer.fit(table, study) == logged
        assert logged.estimates["left_1000_hz"].is_bound
    assert logged.estimates["right_1000_hz"].value == pytest.approx(5, abs=5)


def test_excluded_air_conduction_does_not_live_on_in_the_bone_log(cli, tmp_path):
    person = head((20, 5), (10, 5))
    air, bone = (measured(tmp_path, name, person)[1] for name in ("audiogram", "audiogram-bone"))

    def copied():
        log = read_log(bone)
        assert log.results[0].audiogram == log.fit(0).audiogram and len(log.fit(0).audiogram.bone) == 4
        return {(point.ear, point.frequency_hz) for point in log.fit(0).audiogram.points}

    assert len(whole := copied()) == 4
    cli("annotate", air, "--exclude-trials", 1, "--reason", "door open")
    assert copied() == whole - {("right", 1000)}
    cli("annotate", air, "--exclude-run", "--reason", "headphones reversed")
    assert not copied()
