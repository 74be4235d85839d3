import csv
import io
import re
import shutil

import numpy as np
import pytest
from matplotlib.figure import Figure

import hearsteer
from hearsteer.booth.measuring import measure_simulated
from hearsteer.groups.participants import read_participants
from runner.log.reader import read_log
from tools.quick_logs import records_of, write_log

PEOPLE = "Our cohort\n\nVP;Gruppe;Age;Status\n" + "".join(
    f"s{number};{('NH', 'HI', 'nh ', 'hi')[number % 4]};{20 + number**2},5;new\n" for number in range(8)
)


@pytest.fixture
def people(tmp_path):
    (path := tmp_path / "people.csv").write_text(PEOPLE)
    return path


@pytest.fixture
def thresholds(tmp_path):
    """Impaired listeners are 10 dB worse, 2000 Hz is 4 dB worse, and each year adds 0.2 dB."""
    rng = np.random.default_rng(0)
    rows = [
        f"S{number},{hz},{10 * (number % 2) + 4 * (hz > 500) + 0.2 * number**2 + rng.normal(0, 0.2):.2f}"
        for number in range(9)
        for hz in (500, 2000, 500, 2000)
    ]
    (path := tmp_path / "tracks.csv").write_text("\n".join(["listener,frequency_hz,threshold", *rows]))
    return path, "--column", "frequency_hz=frequency_hz"


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder, study = tmp_path_factory.mktemp("lab"), hearsteer.load_study("gap-detection")
    runs = [records_of(study.simulated_listener(1, index), index) for index in range(3)]
    for number in range(6):
        write_log(folder, runs[number % 3], f"S{number}")
    write_log(folder, runs[1], "S0", visit=2)
    return folder


def test_groups_conditions_and_a_covariate_are_told_apart(cli, thresholds, people):
    found = cli.json("results", *thresholds, "--participants", people, "--covariate", "age")["contrasts"]
    truth = {"between groups": 10, "within listeners": 4, "interaction": 0, "covariate": 0.2}
    assert {row["type"] for row in found} == truth.keys()
    for row in found:
        assert row["value"] == pytest.approx(
            truth[row["type"]], abs=0.02 if "unit" in row["contrast"] else 0.4
        )
        assert row["p"] <= row["p_holm"] and row["listeners"] in (4, 8)
    assert "for want of Gruppe: S8" in cli("results", *thresholds, "--participants", people).stderr


def test_a_report_opens_with_the_group_and_writes_its_figures(cli, thresholds, people, tmp_path):
    cli("report", *thresholds, "--participants", people, "--figures", folder := tmp_path / "figures")
    page = thresholds[0].with_suffix(".html").read_text()
    assert page.index("<figure>") < page.index("<table>") < page.index("<summary>S0, NH")
    table, pdf, svg = sorted(folder.iterdir())
    assert 'width="244.8pt"' in svg.read_text() and ">Frequency (Hz)</text>" in svg.read_text()
    assert b"/FontFile2" in pdf.read_bytes()
    rows = list(csv.DictReader(io.StringIO(table.read_text("utf-8-sig"))))
    assert [row["row"] for row in rows] == ["mean"] * 4 + ["listener"] * 16
    assert float(rows[0]["plain_mean"]) == pytest.approx(0.2 * 14, abs=0.2)


def test_every_table_keeps_the_participants(cli, lab, people, tmp_path):
    cli("results", lab, "--participants", people, "--tidy", "--out", tmp_path / "all.csv")
    texts = [
        cli(name, lab, "--participants", people, "--format", "csv").stdout for name in ("results", "export")
    ]
    for text in [*texts, (tmp_path / "all.csv").read_text()]:
        rows = list(csv.DictReader(io.StringIO(text)))
        assert {(row["Gruppe"], row["Age"]) for row in rows if row["listener"] == "S3"} == {("HI", "29.5")}
    entries = list(csv.DictReader(io.StringIO((tmp_path / "all-dictionary.csv").read_text())))
    assert [entry["name"] for entry in entries] == [*rows[0], "threshold"] and "participant_Status" in rows[0]
    assert all(entry["meaning"] for entry in entries)


def test_a_listener_counts_once_and_an_excluded_run_not_at_all(cli, lab, tmp_path):
    folder = shutil.copytree(lab, tmp_path / "lab")
    assert [row["listeners"] for row in hearsteer.read_cohort(folder).means] == [6]
    assert [row["listeners"] for row in hearsteer.read_cohort(folder, by_visit=True).means] == [6, 1]
    cli("annotate", folder / "S1_1.msgpack", "--exclude-run", "--reason", "asleep")
    page = hearsteer.make_report(folder)
    assert "excluded or unreliable: a run of S1." in page.html()
    ((name, figure),) = page.figures.items()
    assert isinstance(figure, Figure) and page.numbers(name)["listeners"][0] == 5


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,age\nA,30\nB,40\na,31", "line 4, column 'id': 'a' has an earlier row that differs"),
        ("id,age\nA,30\nB,40\nC,>80", "'>80' is not a number"),
        ("id,aeg\nA,30", "no column 'age'"),
        ("colour,age\nred,30", "no column of listeners' IDs"),
    ],
)
def test_a_doubtful_table_is_refused(tmp_path, text, message):
    (path := tmp_path / "people.csv").write_text(text)
    with pytest.raises(hearsteer.InputError, match=re.escape(message)):
        read_participants(path, covariates=["age"])


def test_a_change_within_listeners_takes_fewer_of_them(cli):
    plan = ("plan", "gap-detection", "--effect", "1.3", "--sd", "1.4", "--listeners", "1")
    between, within = (cli.json(*plan, *more)["options"][0] for more in ([], ["--within"]))
    assert 54 <= between["listeners"] <= 64 and within["listeners"] < between["listeners"] / 2
    assert within["minutes_each"] == 2 * between["minutes_each"]
    assert "sigma_mon, sigma_bin" in cli.refusal("plan", "binaural", "--effect", "2", "--sd", "2")


def test_labels_are_the_field_s_unless_the_study_has_its_own():
    labels = hearsteer.load_study("binaural").labels
    conditions = [{"rho": rho, "tone_ipd_deg": phase} for rho, phase in ((-1, 0), (1, 180), (0.8, 180))]
    assert list(map(labels.condition, conditions)) == ["NπS0", "N0Sπ", "N0.8Sπ"]
    own = {"sigma_mon": {"text": "Noise", "normal": "0.4"}, "rho -1, tone_ipd_deg 0": "Antiphasic"}
    labels = hearsteer.load_study({"extends": "binaural", "labels": own}).labels
    assert labels.estimate("threshold (rho -1, tone_ipd_deg 0)").text == "Masked threshold, Antiphasic"
    assert (labels.estimate("sigma_mon").text, labels.estimate("sigma_mon").normal) == ("Noise", "0.4")


def test_a_line_across_correlations_is_not_called_diotic():
    assert hearsteer.load_study("binaural").labels.condition({"tone_ipd_deg": 180}) == "NρSπ"
    assert hearsteer.load_study("tone-in-noise").labels.condition({"tone_ipd_deg": 180}) == "N0Sπ"


def test_a_note_that_says_unreliable_dismisses_no_run(cli, lab, tmp_path):
    folder = shutil.copytree(lab, tmp_path / "lab")
    cli("annotate", folder / "S1_1.msgpack", "--note", "The bus was unreliable, so we began late.")
    assert [row["listeners"] for row in hearsteer.read_cohort(folder).means] == [6]


def test_a_guesser_enters_no_mean_and_no_agreement(tmp_path):
    short = {"conditions": [{"centre_hz": 500}]}
    study = hearsteer.load_study({"extends": "loudness-matching", **short})
    honest, guesser = study.simulated_listener(1), study.simulated_listener(1)
    guesser.lapse = 1
    good, bad = (
        read_log(measure_simulated(study, tmp_path / name, 1, listener=listener)[0]).records
        for name, listener in (("honest", honest), ("guesser", guesser))
    )
    for name, records in (("A", good), ("B", good), ("C", bad)):
        write_log(tmp_path / "lab", good, name)
        write_log(tmp_path / "lab", records, name, visit=2)
    found = hearsteer.read_results(tmp_path / "lab")
    assert {(row["listener"], row["visit"]) for row in found.results if "unreliable" in row["status"]} == {
        ("C", 2)
    }
    assert {(row["listeners"], row["only_bounded"]) for row in found.agreement} == {(2, 0)}
    tidy = hearsteer.read_cohort(tmp_path / "lab").tidy
    assert {row["usable"] for row in tidy if (row["listener"], row["visit"]) == ("C", 2)} == {0}


def test_two_spellings_are_one_listener_of_a_cohort(lab, tmp_path):
    rows = "".join(f"ID,4050,{level},{int(level > 3)}\n" for level in (1, 2, 3, 4, 6, 8))
    for name, times in (("s1", 3), ("T", 4), ("t", 5)):
        (tmp_path / f"{times}.csv").write_text(
            "listener,centre_hz,level,correct\n" + rows.replace("ID", name) * times
        )
    cohort = hearsteer.read_cohort([lab, *sorted(tmp_path.glob("*.csv"))], study="gap-detection")
    assert cohort.listeners == [*(f"S{number}" for number in range(6)), "T"]
    assert {row["trials"] for row in cohort.tidy if row["listener"] == "T"} == {54}


def test_staircases_count_alike_and_their_scatter_gives_the_error(lab):
    logs = [lab / f"S{number}_1.msgpack" for number in range(3)]
    tracks = np.log([[item.threshold for item in read_log(log).results[0].tracks] for log in logs])
    (row,) = hearsteer.read_cohort(logs).means
    between = tracks.mean(1).var(ddof=1) - tracks.var(1, ddof=1).mean() / tracks.shape[1]
    assert np.log([row["value"], row["between_sd"]]) == pytest.approx([tracks.mean(), between**0.5], abs=1e-3)
