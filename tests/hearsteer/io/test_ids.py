"""Every reader takes the spellings of an ID for one person."""

import pytest

from hearsteer import speech
from hearsteer.analysis.imported_curves import measurements
from hearsteer.audiograms import read_audiograms
from hearsteer.io.formats.reading import read_other

NAME = "Müller 1"
EARS = "listener,ear,500,1000,2000,4000\n"


@pytest.fixture(params=["MÜLLER 1", "Mu\u0308ller 1", "Müller  1"])
def other(request):
    return request.param


def test_two_ears_make_one_audiogram(file, other, caplog):
    found = read_audiograms(file("a.csv", f"{EARS}{NAME},right,10,10,10,10\n{other},left,60,60,60,60\n"))
    assert found.listeners == [NAME] and found.at([1000])[0, :2, 0].tolist() == [10, 60]
    assert f"count as one listener: {NAME}." in caplog.text


def test_trials_make_one_curve(file, other):
    found = read_other(file("t.csv", f"listener,level,correct\n{NAME},1,0\n{other},2,1\n"))
    assert [item.tally.trials for item in measurements([found])] == [2]
    assert len(found.of_listener(other).trials.rows) == 2


def test_an_srt_finds_its_audiogram(file, other):
    audiograms = file("a.csv", f"{EARS}{NAME},right,10,10,10,10\nB,right,60,60,60,60\n")
    srts = file("s.csv", f"listener,ear,noise,noise_db_spl,srt_db_snr\n{other},right,stationary,65,-3\n")
    assert [len(ear.measurements) for ear in speech.read_ears(audiograms, srts)] == [1, 0]


def test_the_last_visit_is_found_in_another_file(file, other):
    files = [
        file("pre.csv", f"{EARS}{NAME},right,10,10,10,10\n"),
        file("post.csv", f"{EARS}{other},right,60,60,60,60\n"),
    ]
    found = read_audiograms(files, visit="last")
    assert found.listeners == [NAME] and found.at([1000])[0, 0, 0] == 60
