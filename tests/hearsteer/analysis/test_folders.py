"""A lab's folder as it grows: with copies, strays, edited studies and broken annotations."""

import csv
import io
import re
import shutil

import pytest

from hearsteer.analysis.fitting import fit
from hearsteer.analysis.results import read_results
from hearsteer.logs import annotations
from runner.study.files import load_study
from tools.quick_logs import records_of, write_log


def rows_of(result):
    return list(csv.DictReader(io.StringIO(result.stdout)))


@pytest.fixture(scope="module")
def records(paper):
    return [records_of(paper.simulated_listener(seed), seed, trials=30) for seed in (1, 2)]


@pytest.fixture
def lab(records, tmp_path):
    for name, own in zip("AB", records, strict=True):
        write_log(tmp_path / "lab", own, name)
    return tmp_path / "lab"


@pytest.fixture
def edited(study_file):
    def records(text):
        study = load_study(study_file(text))
        return records_of(study.simulated_listener(1), trials=60)

    return records


def test_every_command_takes_a_copy_once_and_passes_over_a_stray(cli, lab):
    backup = shutil.copy(lab / "A_1.msgpack", lab / "backup.msgpack")
    (lab / "._A_1.msgpack").write_text("left by macOS")
    assert cli.json("fit", lab, "--listener", "A")["trials"] == 28
    assert len(rows_of(cli("export", lab))) == 60
    cli("report", lab, "--each")
    assert "<td>A</td><td>binaural-paper</td><td>28</td>" in (lab / "report.html").read_text()
    for command in ("export", "report"):
        assert "same trials" in cli.refusal(command, lab / "A_1.msgpack", lab / "B_1.msgpack", backup)


def test_two_visits_with_the_same_answers_are_two_visits(records, tmp_path):
    assert fit([write_log(tmp_path, records[0], "A", visit) for visit in (1, 2)]).trials == 56


def test_broken_annotations_stop_only_what_concerns_their_log(cli, lab):
    annotations.beside(lab / "A_1.msgpack").write_text('{"kind": "listener", "listener": "C", "text": "ty')
    done = cli("results", lab, "--format", "csv")
    assert {row["listener"] for row in rows_of(done)} == {"B"}
    assert "A_1.annotations.jsonl, line 1" in done.stderr and "left out" in done.stderr
    for perhaps_theirs in "AC":
        assert "line 1" in cli.refusal("withdraw", perhaps_theirs, "--data", lab, "--yes")
    assert "line 1" in cli("withdraw", "B", "--data", lab, "--yes").stderr
    assert [path.name for path in lab.glob("*.msgpack")] == ["A_1.msgpack"]


def test_a_report_pools_an_edited_study_as_fit_does(cli, edited, lab):
    write_log(lab, edited(""), "C", 1)
    write_log(lab, edited("task = { intervals = 3, targets = [1, 2, 3] }"), "C", 2)
    cli("report", lab, "--each")
    value = fit(lab, listener="C").estimates["sigma_mon"].value
    assert f"<td>C</td><td>mine</td><td>112</td><td>{value:#.3g} (" in (lab / "report.html").read_text()
    done = cli("export", lab, "--listener", "C", "--format", "afc")
    assert re.search(r"exppar\d\[alternatives\]", done.stdout)


def test_a_version_of_a_study_is_the_same_for_all_listeners(cli, edited, tmp_path):
    softer = edited("stimulus.settings.noise_db_spl = 60")
    write_log(tmp_path, edited(""), "B", 1)
    write_log(tmp_path, softer, "B", 2)
    write_log(tmp_path, softer, "A", 3)
    found = {(row["listener"], row["study"]) for row in read_results(tmp_path).results}
    assert found == {("A", "mine, version 2"), ("B", "mine"), ("B", "mine, version 2")}
    assert "differ in noise_db_spl" in cli.refusal("fit", tmp_path, "--listener", "B")
    table = tmp_path / "pooled.csv"  # the way round that the refusal names
    cli("export", tmp_path, "--listener", "B", "--out", table)
    assert cli.json("fit", table, "--study", "binaural-paper")["estimates"]


def test_ids_that_differ_in_leading_zeros_stay_apart_and_are_named(cli, records, tmp_path):
    for name, own in zip(("P01", "P1"), records, strict=True):
        write_log(tmp_path, own, name)
    done = cli("export", tmp_path)
    assert {row["listener"] for row in rows_of(done)} == {"P01", "P1"}
    assert "different people: 'P01' and 'P1'" in done.stderr


def test_what_is_no_measurement_stays_marked(cli, records, tmp_path):
    write_log(tmp_path, records[0], "A", 1, kind="measured")
    log = write_log(tmp_path, records[1], "A", 2, kind="uncalibrated")
    assert "not calibrated" in cli("fit", log).stderr
    assert {row["kind"] for row in rows_of(cli("export", tmp_path))} == {"measured", "uncalibrated"}
    cli("export", tmp_path, "--out", table := tmp_path / "all.csv")
    assert "cannot be pooled" in cli.refusal("fit", table, "--study", "binaural-paper")


def test_a_fit_stands_under_its_own_listener(cli, records, tmp_path):
    log = write_log(tmp_path, records[0], "A")
    write_log(tmp_path, records_of(load_study("gap-detection").simulated_listener(1), trials=5), "B")
    cli("report", tmp_path, "--each", "--out", page := log.with_suffix(".html"))
    headings = re.findall("<h2>(.*?)[,<]", page.read_text().partition("<h2>Listeners</h2>")[2])
    assert headings[:2] == ["A: binaural-paper", "Estimates"] and headings[-2] == "B: gap-detection"
    cli("annotate", log, "--note", "a pattern takes this file too")
    assert cli.json("fit", *tmp_path.glob("A_*"))["trials"] == 28


def test_results_are_written_under_no_other_formats_name(cli, lab):
    assert "writes a .csv" in cli.refusal("results", lab, "--out", lab / "results.html")
    assert "no spreadsheet" in cli.refusal("results", lab, "--out", lab / "results.xlsx")


def test_logs_of_other_studies_are_passed_over_with_a_word(cli, lab):
    other = records_of(load_study("gap-detection").simulated_listener(1), trials=5)
    log = write_log(lab, other, "A", 2, kind="measured")
    done = cli("fit", lab, "--listener", "A")
    assert "Counted trials: 28" in done.stdout and "and not gap-detection" in done.stderr
    cli("report", lab, "--study", "binaural", "--where", "listener=A")
    page = (lab / "report.html").read_text()
    assert "Listener A" in page and "gap-detection, 2026" in page and "holds only for A_1.msgpack" in page
    assert "has the stimulus of 'binaural'" in cli.refusal("report", log, "--study", "binaural")
