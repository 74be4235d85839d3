import json
import re
from pathlib import Path

import pandas as pd
import pytest

from hearsteer.ema.settings import load_settings


@pytest.fixture
def files(cli, tmp_path):
    options = ["--participants", 8, "--reports", 40, "--situations", 1, "--effect", 2]
    cli("ema", "simulate", "--out", tmp_path, *options)
    return tmp_path


def test_command_samples_on_until_converged(cli, files):
    columns = ["--participant", "participant", "--attribute", "Rating", "--phase", "Phase"]
    result = cli.json("ema", "fit", files / "study.csv", *columns, "--draws", 400, "--attempts", 5)
    effect, truth = result["effects"][0], json.loads((files / "truth.json").read_text())["effects"][0]
    assert (effect["attribute"], effect["term"], truth["value"]) == ("Rating", "Phase", 2)
    assert 0 < effect["low"] < effect["median"] < effect["high"] < 4
    assert result["converged"] and result["convergence"][0]["ess"] >= 400


def test_command_says_when_it_has_not_converged(cli, files):
    arguments = ["ema", "fit", files, "--settings", files / "study.toml", "--draws", 20, "--attempts", 2]
    result = cli(*arguments, "--out", files, status=3)
    assert "has not converged" in result.stderr and "has not converged" in (files / "report.html").read_text()
    assert pd.read_csv(files / "convergence.csv").iterations.tolist() == [4 * 20 * 2]
    # The results now lie among the input, and are passed over. The seed gives the same draws again.
    assert cli(*arguments, status=3).stdout == result.stdout


def test_nothing_of_the_users_is_overwritten(cli, files):
    (files / "ratings.csv").write_text("mine")
    arguments = ["ema", "fit", files / "study.csv", "--settings", files / "study.toml", "--out", files]
    assert "would be overwritten" in cli.refusal(*arguments)
    assert "exists already" in cli.refusal("ema", "simulate", "--out", files)
    assert (files / "ratings.csv").read_text() == "mine"


def test_planning_agrees_with_the_t_test(cli):
    """With many reports a person, 16 people give a standardised effect of 0.75 a power of 80 %."""
    options = ["--effect", 1.5, "--effect-sd", 2, "--situations", 1, "--grades", 5, "--studies", 6]
    plan = cli.json("ema", "simulate", *options)
    assert 11 <= plan["participants_needed"] <= 25
    assert plan["needed_for_power"]["0.5"] < plan["participants_needed"] < plan["needed_for_power"]["0.95"]
    assert "more than 400" in cli.refusal("ema", "simulate", "--effect", 0)


def test_the_manuals_examples_work(tmp_path, monkeypatch):
    manual = (Path(__file__).parents[3] / "docs/ema.md").read_text()
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", manual, re.S))
    monkeypatch.chdir(tmp_path)
    exec(blocks["python"], {})
    assert "Effort is lower" in Path("results/report.html").read_text()
    Path("study.toml").write_text(blocks["toml"])
    assert load_settings("study.toml", {}).scales() == [("effort", "annoyance")]
