import itertools

import numpy as np
import pytest

import hearsteer
from runner.errors import InputError
from runner.inference.observer import with_lapses
from tests.runner.answering import replay, right_or_wrong


@pytest.fixture(scope="module")
def default():
    return hearsteer.load_study("binaural")


def sit(study, answer):
    procedure, trials = study.start(seed=1), []
    while (trial := procedure.next()) is not None:
        trials.append((trial, answer(trial)))
        procedure.record(correct=trials[-1][1])
    return procedure, trials


def chance_of(listener, trial):
    return with_lapses(listener.probability(trial.condition, trial.level), listener.lapse, trial.alternatives)


def blocks_of(trials):
    return [
        list(group) for _, group in itertools.groupby((item for item, _ in trials), lambda item: item.block)
    ]


def test_the_published_protocol(paper):
    listener = paper.simulated_listener(5)
    procedure, trials = sit(paper, right_or_wrong(listener))
    blocks = blocks_of(trials)
    assert [len(block) for block in blocks] == [30] * 28 and procedure.fit().trials == 784
    assert [tuple(block[0].condition.values()) for block in blocks[:4]] == [
        (1, 180),
        (1, 0),
        (-1, 0),
        (0.75, 180),
    ]
    for block in blocks:
        assert all(trial.condition == block[0].condition and trial.alternatives == 2 for trial in block)
        assert [trial.counted for trial in block] == [False] * 2 + [True] * 28
        assert chance_of(listener, block[0]) > 0.93
    assert procedure.stop_reason == "all blocks done"
    with pytest.raises(InputError, match="has ended"):
        procedure.record(correct=True)


def test_the_default_study_keeps_what_people_need_and_stops_by_itself(default):
    procedure, trials = sit(default, right_or_wrong(default.simulated_listener(1)))
    assert procedure.stop_reason == "precision reached" and procedure.procedure.precision_steps <= 0.66
    for block in blocks_of(trials):
        assert len(block) >= 20 and not block[0].counted and block[0].alternatives == 3
        assert all(trial.condition == block[0].condition for trial in block)
    assert default.task.interval_s == 0.6 and default.rest_before_s(5) > 0


def test_the_time_limit_ends_a_run_that_is_not_precise(study_file):
    study = hearsteer.load_study(study_file("[procedure]\nmost_minutes = 10", extends="binaural"))
    procedure, trials = sit(study, right_or_wrong(study.simulated_listener(1)))
    assert procedure.stop_reason == "time limit"
    assert len(trials) == 180  # 9.6 minutes and a rest; one more block would be too long


def test_the_default_study_steers_beyond_the_papers_grid(default):
    listener = default.simulated_listener(2)
    listener.steps[0] = 10.5
    procedure, trials = sit(default, right_or_wrong(listener))
    diotic = [
        item
        for item, _ in trials
        if item.counted and item.condition["rho"] * (90 - item.condition["tone_ipd_deg"]) == 90
    ]
    assert 0.6 < np.mean([chance_of(listener, trial) for trial in diotic]) < 0.95
    found = procedure.estimates()["sigma_mon"]
    assert 0.96 < found.low < listener.truth["sigma_mon"] < found.high


def test_asking_changes_nothing_and_replay_never_chooses(paper):
    _, trials = sit(paper, right_or_wrong(paper.simulated_listener(6)))
    replayed = paper.start(seed=1)
    replayed.procedure._choose = None
    for trial, correct in trials[:200]:
        replay(replayed, trial, correct)
    del replayed.procedure._choose
    assert replayed.next() == replayed.next() == trials[200][0]


def test_it_does_not_keep_playing_at_the_top(study_file):
    study = hearsteer.load_study(study_file("[levels]\nto = -30"))
    procedure, trials = sit(study, lambda trial: trial.number % 2)
    assert procedure.stop_reason == "not reached" and len(trials) < 100


@pytest.mark.parametrize("others", ["nuisance = true", "weight = 1e-6"])
def test_trials_go_to_the_parameters_that_matter(study_file, others):
    lines = [f"{name}.{others}" for name in ("sigma_bin", "l_max", "delta_l_max")]
    study = hearsteer.load_study(study_file("\n".join(["[model.parameters]", *lines])))
    _, trials = sit(study, right_or_wrong(study.simulated_listener(1)))
    chosen = [tuple(block[0].condition.values()) for block in blocks_of(trials)[4:]]
    assert all(rho * np.cos(np.radians(phase)) >= 0.5 for rho, phase in chosen)  # next to no binaural cue


def test_a_guesser_need_not_sit_out_the_default_study(default):
    procedure, trials = sit(default, lambda trial: trial.number % 3 == 0)
    assert procedure.stop_reason == "not reached" and len(trials) == 150


def test_steering_tells_frequent_lapses_from_poor_hearing(default):
    held = 0
    for index in range(6):
        listener = default.simulated_listener(3, index)
        listener.lapse = 0.3
        found = sit(default, right_or_wrong(listener))[0].estimates()
        held += sum(found[name].low < value < found[name].high for name, value in listener.truth.items())
    assert held >= 21


@pytest.mark.parametrize("answer", [None, "no", 0.5, 2])
def test_only_right_or_wrong_is_an_answer(paper, answer):
    with pytest.raises(InputError, match="True or False"):
        paper.start().record(correct=answer)
