"""One booth, and several data folders."""

import errno
import shutil
from unittest import mock

import pytest

from calibration import save_calibration
from hearsteer.booth.queue.jobs import Job, Queue
from hearsteer.logs import data_folders
from hearsteer.logs.history import History
from runner.errors import InputError
from runner.log.records import Presented
from tools.scripted import FLAT


@pytest.fixture
def calibration(tmp_path):
    save_calibration(FLAT, path := tmp_path / "booth.toml")
    return path


def test_withdrawing_names_what_is_left_in_the_booths_other_folders(run, cli, tmp_path, calibration):
    usual, stray, empty = (tmp_path / name / "logs" for name in ("study", "a slip", "pilot"))
    for listener, folder in [("P01", usual), ("P01", stray), ("P-1", stray), ("P02", stray), ("P03", empty)]:
        run(listener, folder, calibration_file=calibration)
    assert f"hearsteer withdraw P01 --data {usual}" in cli.refusal(
        "withdraw", "P01", "--data", empty, "--yes"
    )
    left = cli.json("withdraw", "P01", "--data", usual, "--yes")["elsewhere"]
    assert left == [{"data": str(stray), "listener": name} for name in ("P-1", "P01")]
    assert (len(list(usual.glob("*.msgpack"))), len(list(stray.glob("*.msgpack")))) == (0, 3)


def test_folders_may_be_deleted_at_any_time_and_then_make_room(run, tmp_path, calibration, monkeypatch):
    monkeypatch.setattr(data_folders, "MOST_LISTED", 2)
    booth = run(folder=tmp_path / "study", calibration_file=calibration, cap_db_spl=65).header.booth
    for name in "abc":
        run(folder=tmp_path / name, calibration_file=calibration)
        history = History.for_new_run(tmp_path / "study", "P01", "measured", booth, calibration)
        shutil.rmtree(tmp_path / name)
        assert history.dose_pa2s == History.read(tmp_path / "study", "P01").dose_pa2s > 0
        assert data_folders.other_folders(calibration, tmp_path / "new") == [tmp_path / "study"]


def test_folders_within_one_data_folder_are_read_once(run, tmp_path, calibration):
    for folder in (tmp_path / "all", tmp_path / "all" / "a", tmp_path / "all" / "b"):
        log = run(folder=folder, calibration_file=calibration, cap_db_spl=65 if folder.name == "b" else None)
    for folder, others in [(tmp_path / "all" / "c", 0), (tmp_path / "apart", 1)]:
        history = History.for_new_run(folder, "P01", "measured", log.header.booth, calibration)
        assert (len(history.elsewhere), history.cap()[1].db_spl) == (others, 65)


def test_a_list_that_cannot_be_written_stops_no_run(run, calibration, monkeypatch):
    monkeypatch.setattr(data_folders, "whole_file", mock.Mock(side_effect=OSError(errno.EROFS, "Read-only")))
    assert len(run(calibration_file=calibration).outcomes) == 1


def test_the_queue_foresees_that_a_cap_rules_a_study_out(data, tmp_path, calibration):
    (study := tmp_path / "fixed.toml").write_text(
        'extends = "intensity-discrimination"\n'
        'procedure = { kind = "constant", levels = [1, 15], repeats = 2 }'
    )
    Queue(data).add(Job(listener="P01", study=str(study)))
    for cap_db_spl in (65, None):  # it holds once it has been given
        with pytest.raises(InputError, match="Under the cap of 65 dB SPL"):
            Queue(data).add(Job(listener="P01", study=str(study), cap_db_spl=cap_db_spl))
    assert Queue(data).waiting() == [1]


@pytest.mark.parametrize("fate", ["moved", "deleted"])
def test_a_cap_from_another_folder_outlasts_that_folder(run, data, tmp_path, calibration, fate):
    def loudest_in(folder, **options):
        log = run(folder=folder, calibration_file=calibration, trials=3, **options)
        return max(item.short_term_db_spl for item in log.of_type(Presented))

    assert loudest_in(data, cap_db_spl=85) == pytest.approx(80, abs=0.1)
    shutil.copytree(data, copy := tmp_path / "copy")
    loudest_in(data, cap_db_spl=65)
    assert 59 < loudest_in(copy) <= 65
    data.rename(tmp_path / "archive") if fate == "moved" else shutil.rmtree(data)
    assert 59 < loudest_in(copy) <= 65
    assert [loudest_in(copy, cap_db_spl=85), loudest_in(copy)] == pytest.approx([80, 80], abs=0.1)
