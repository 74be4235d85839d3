import csv
import errno
import io
import os
import shutil
from pathlib import Path
from unittest import mock

import pytest
from msgspec.structs import replace

from hearsteer.booth.measuring import measure_simulated
from hearsteer.logs import annotations
from hearsteer.logs.annotated import read_log
from runner.log.records import Outcome
from runner.study.files import load_study
from tools.quick_logs import records_of, write_log

FORMAT_1 = (
    '{"format":1,"id":"0a1b2c3d","time":"2027-01-02T10:00:00+01:00","user":"lab","kind":"exclude",'
    '"text":"door open","listener":null,"part":1,"trials":[[3,4]],"undoes":null}'
)


@pytest.fixture
def log(simulated_log, tmp_path):
    return Path(shutil.copy(simulated_log, tmp_path))


def test_every_analysis_honours_annotations_and_the_log_stays(cli, log, simulated_log, tmp_path):
    cli("annotate", log, "--note", "tired <today>")
    cli("annotate", log, "--listener", "P07", "--reason", "typo")
    cli("annotate", log, "--exclude-trials", "31-150", "--reason", "fell asleep")
    assert log.read_bytes() == simulated_log.read_bytes()

    fitted = cli.json("fit", log, "--listener", "P07")
    assert fitted == cli.json("fit", simulated_log, "--where", "block=1")
    assert fitted["trials"] == 28
    rows = list(csv.DictReader(io.StringIO(cli("export", log).stdout)))
    assert [(row["listener"], row["counted"], row["excluded_reason"]) for row in (rows[29], rows[32])] == [
        ("P07", "1", ""),
        ("P07", "0", "fell asleep"),
    ]
    for row in cli.json("results", tmp_path)["results"]:
        assert (row["listener"], row["trials"]) == ("P07", 28)
        assert row["value"] == pytest.approx(fitted["estimates"][row["parameter"]]["value"])
    cli("report", log, "--out", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "P07" in page and "fell asleep" in page and "tired &lt;today&gt;" in page


def test_an_excluded_run_has_no_results_until_that_is_undone(cli, log):
    (made,) = cli.json("annotate", log, "--exclude-run", "--reason", "wrong headphones")["annotations"]
    assert "no counted trials" in cli.refusal("fit", log)
    assert read_log(log).results[0].estimates == {}
    cli("annotate", log, "--undo", made["id"], "--reason", "they were right")
    assert cli.json("fit", log)["trials"] == 140
    assert "wrong headphones" in cli("annotate", log).stdout


def test_an_audiogram_loses_only_the_points_with_excluded_trials(cli, tmp_path):
    log, (logged,) = measure_simulated(load_study("audiogram-hughson-westlake"), tmp_path, seed=1)
    cli("annotate", log, "--exclude-trials", "2", "--reason", "a cough")
    result = read_log(log).results[0]
    assert len(result.audiogram.points) == len(logged.audiogram.points) - 1 == len(result.estimates)
    assert result.estimates.items() < logged.estimates.items()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--exclude-run"], "--reason"),
        (["--exclude-trials", "151", "--reason", "x"], "the last is 150"),
        (["--exclude-trials", "9-3", "--reason", "x"], "like 3,10-20"),
        (["--exclude-run", "--part", "2", "--reason", "x"], "1 (binaural-paper)"),
        (["--listener", " ", "--reason", "x"], "printable"),
        (["--note", "fine", "--undo", "none", "--reason", "x"], "no annotation 'none'"),
    ],
)
def test_a_bad_annotation_writes_nothing(cli, log, options, message):
    assert message in cli.refusal("annotate", log, *options)
    assert not annotations.beside(log).exists()


def test_format_1_stays_readable_and_a_broken_line_stops_the_analysis(cli, log):
    annotations.beside(log).write_text(FORMAT_1)
    cli("annotate", log, "--note", "after an editor dropped the line break")
    assert cli.json("fit", log)["trials"] == 138
    annotations.beside(log).write_text(FORMAT_1[:-30])
    assert "annotations.jsonl, line 1" in cli.refusal("fit", log)


def test_an_audiogram_that_crashed_still_has_its_settled_points(cli, tmp_path):
    log, (logged,) = measure_simulated(load_study("audiogram"), tmp_path, 1, trials=15)
    log.write_bytes(log.read_bytes()[:-5])
    rows = cli.json("results", tmp_path)["results"]
    assert {row["parameter"]: row["value"] for row in rows} == {
        name: item.value for name, item in logged.estimates.items()
    }
    cli("report", log)
    report = log.with_suffix(".html").read_text()
    assert "1000 Hz</th>" in report
    for estimate in logged.estimates.values():
        mark = " *" if estimate.value >= 40 else ""  # the other ear is not known
        assert f"<td>{round(estimate.value)}{mark}</td>" in report


def test_a_file_that_was_edited_by_hand_loses_no_exclusion(cli, log):
    annotations.beside(log).write_text(FORMAT_1 + "\r\n", encoding="utf-8-sig")
    assert cli.json("fit", log)["trials"] == 138
    annotations.beside(log).write_text(f"{FORMAT_1}\n{FORMAT_1.replace('[3,4]', '[7,9]')}")
    assert "line 2: another line has the id" in cli.refusal("fit", log)
    annotations.beside(log).write_text(FORMAT_1.replace("door open", ""))
    assert "line 1" in cli.refusal("fit", log)


def test_excluded_easy_trials_raise_no_suspicion_of_guessing(cli, paper, tmp_path):
    def is_spoilt(trial):
        return trial.number < 100 and not trial.counted

    records = [
        replace(item, correct=False)
        if isinstance(item, Outcome) and is_spoilt(item.presented.trial)
        else item
        for item in records_of(paper.simulated_listener(3), trials=150)
    ]
    log = write_log(tmp_path, records, "A")
    assert "easy trials" in cli("fit", log).stderr
    cli("annotate", log, "--exclude-trials", "1-2,31-32,61-62,91-92", "--reason", "was being instructed")
    assert "easy trials" not in cli("fit", log).stderr


def test_a_full_disk_leaves_no_half_line(cli, run, monkeypatch):
    log, write = run().path, os.write
    cli("annotate", log, "--note", "first")
    before = annotations.beside(log).read_bytes()

    def fills_up(descriptor, data):
        monkeypatch.setattr(os, "write", mock.Mock(side_effect=OSError(errno.ENOSPC, "No space left")))
        return write(descriptor, data[:20])

    monkeypatch.setattr(os, "write", fills_up)
    done = cli("annotate", log, "--exclude-run", "--reason", "door", status=2)
    monkeypatch.undo()
    assert "Free some" in done.stderr and annotations.beside(log).read_bytes() == before
