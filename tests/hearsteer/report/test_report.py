import re

import pytest

from hearsteer.analysis.gathering import gather
from hearsteer.booth.measuring import measure_simulated
from hearsteer.report.audiogram_section import audiogram_figure, profile_rows
from runner.audiogram import Audiogram, Point
from runner.study.files import load_study
from tools.bench.habits import sit
from tools.imperfect import Habit, Person
from tools.quick_logs import records_of, write_log


@pytest.fixture(scope="module")
def default():
    return load_study("binaural")


def test_the_demo_leaves_a_log_and_a_self_contained_report(cli, tmp_path):
    printed = cli("demo", "--data", tmp_path, "--study", "binaural").stdout
    assert re.search(r"sigma_mon +0\.\d+ +0\.\d+ to 0\.\d+ +0\.485", printed)
    (log,), (report,) = tmp_path.glob("*.msgpack"), tmp_path.glob("*.html")
    html = report.read_text()
    assert html.count('src="data:image/svg') == 4 == html.count("src=") and "href=" not in html
    for text in ("simulated listener", "MLD (dB)", "3-interval, 3-alternative", "precision reached"):
        assert text in html
    value = cli.json("fit", log)["estimates"]["sigma_bin"]["value"]
    assert f"{value:#.3g}" in html and f"{value:#.3g}" in printed


def test_masking_level_differences_hold_the_truth(paper, simulated_log):
    analysis = gather([simulated_log], None).fit().model_fit
    differences = dict(zip(map(str, paper.conditions), analysis.masking_level_differences(), strict=True))
    true = gather([simulated_log], None).fit().model_fit
    true.posterior.draws.steps[:] = paper.simulated_listener(seed=3).steps[:, None]
    antiphasic, diotic = ({"rho": 1, "tone_ipd_deg": phase} for phase in (180, 0))
    truth = true.threshold(diotic).value - true.threshold(antiphasic).value
    assert differences[str(diotic)] is None
    assert 5 < differences[str(antiphasic)].low < truth < differences[str(antiphasic)].high < 30


def test_several_logs_are_compared_and_names_stay_text(cli, default, tmp_path):
    for seed, name in enumerate(("<script>alert(1)</script>", r"$\frac{$")):
        for study in (default, load_study("binaural-staircase")):
            records = records_of(study.simulated_listener(seed), seed, trials=60)
            write_log(tmp_path, records, name, 1 + (study is default))
    cli("report", *tmp_path.glob("*.msgpack"), "--each", "--out", tmp_path / "all.html")
    html = (tmp_path / "all.html").read_text()
    assert "2 listeners" in html and "<script>" not in html and "&lt;script&gt;" in html
    for caption in (
        "the model (lines)",
        "Each run or set",
        "against the other",
        "Precision as",
        "How likely each",
    ):
        assert caption in html


def test_a_report_never_overwrites_a_log(cli, simulated_log):
    before = simulated_log.read_bytes()
    assert "is not written" in cli.refusal("report", simulated_log, "--out", simulated_log)
    assert simulated_log.read_bytes() == before


@pytest.mark.parametrize(
    ("habit", "kind"),
    [
        (Habit(misfit_db=12), "misfit"),
        (Habit(interval_bias=1), "interval bias"),
        (Habit(lapse=0.35), "guessing"),
        (Habit(lapse=1), "guessing"),
        (Habit(quiet_threshold_db_snr=-10), "audibility"),
    ],
)
def test_a_strong_habit_is_named(habit, kind):
    first, second = (kind in sit(Person(habit, 1, index)).warnings for index in range(2))
    assert first + second == 2 or first + second + (kind in sit(Person(habit, 1, 2)).warnings) == 2


def test_ideal_listeners_seldom_get_a_warning():
    assert sum(bool(sit(Person(Habit(), 2, index)).warnings) for index in range(10)) <= 2


def test_a_flawless_listener_gets_bounds_and_no_talk_of_inaudibility(cli, tmp_path):
    rows = [f"1,{phase},{level},1" for phase in (0, 180) for level in (-20, -30)] * 30
    (table := tmp_path / "right.csv").write_text("\n".join(["rho,tone_ipd_deg,level,correct", *rows]))
    assert "is not written" in cli.refusal("report", table, "--study", "binaural", "--out", table)
    cli("report", table, "--study", "binaural")
    html = table.with_suffix(".html").read_text()
    assert "inaudible" not in html and "inf<" not in html
    assert re.search(r"N0S0</td><td>60</td><td>[^<]*</td><td>below", html)


def test_fit_gives_the_reports_warnings_and_doubts_a_strange_unit(cli, tmp_path):
    rows = [f"1,3.14,-10,{index % 3 == 0:d}" for index in range(90)]
    (table := tmp_path / "t.csv").write_text("\n".join(["rho,tone_ipd_deg,level,correct", *rows]))
    done = cli("fit", table, "--study", "binaural", "--json")
    assert "seems to guess" in done.stderr and "seems to guess" in done.stdout
    assert "line 2, column 'tone_ipd_deg': 'binaural' does not use the value 3.14" in done.stderr


def test_a_study_that_ignores_what_varied_in_a_log_is_refused(cli, simulated_log, study_file):
    model = "[model]\nfunction = 'weibull'\nparameters.threshold = { from = -30, to = 0, points = 9 }"
    blind = study_file(f"conditions = [{{}}]\nprocedure.opening = []\n{model}")
    assert "differ in 'rho'" in cli.refusal("fit", simulated_log, "--study", blind)
    assert cli.json("fit", simulated_log.parent)["trials"] == 140


def test_a_demo_that_is_too_loud_says_so(cli, study_file, tmp_path):
    loud = study_file("[stimulus.settings]\nnoise_db_spl = 95")
    assert "over the booth's cap" in cli.refusal("demo", "--study", loud, "--data", tmp_path)


@pytest.mark.parametrize(("name", "advice"), [("t.mat", "--format mat"), ("t.xlsx", "no spreadsheet")])
def test_a_csv_is_never_written_under_another_formats_name(cli, simulated_log, tmp_path, name, advice):
    assert advice in cli.refusal("export", simulated_log, "--out", tmp_path / name)


@pytest.mark.parametrize(("floor_db_hl", "is_in_doubt"), [(-10, False), (40, True)])
def test_a_threshold_at_the_lowest_level_is_graded_as_a_bound(floor_db_hl, is_in_doubt):
    tones = [{"ear": "left", "frequency_hz": hz} for hz in (500, 1000, 2000, 4000)]
    points = tuple(Point(**tone, level_db_hl=floor_db_hl, at_floor=True) for tone in tones)
    audiogram = Audiogram(method="steered", points=points)
    assert ["lowest level heard" in profile for _, profile in profile_rows(audiogram)] == [is_in_doubt] * 2
    assert len(audiogram_figure(audiogram).axes[1].texts) == 4  # the arrows


def test_versions_of_an_edited_study_are_fitted_apart(cli, study_file, tmp_path):
    logs = []
    for seed, interval_s in enumerate((0.6, 0.7, 0.6)):
        study = load_study(study_file(f"[task]\ninterval_s = {interval_s}", "binaural-paper", "mine"))
        logs.append(measure_simulated(study, tmp_path / "data", seed, trials=12)[0])
    assert "was changed" in cli.refusal("fit", *logs)
    cli("report", *logs, "--out", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "mine, version 2" in page and "version 3" not in page and "cannot allow for" not in page


@pytest.mark.parametrize(
    "change",
    [
        "[task]\ninterval_s = 0.7",
        "[background]\nsettings = { background_db_spl = 40, background_ear = 'left' }",
    ],
)
def test_unlike_studies_are_not_pooled_whatever_their_names(cli, study_file, tmp_path, change):
    studies = [
        load_study(study_file(text, "binaural-paper", name)) for name, text in (("one", ""), ("two", change))
    ]
    logs = [measure_simulated(study, tmp_path / "data", 1, trials=4)[0] for study in studies]
    assert "--where study=NAME" in cli.refusal("fit", *logs)
    cli("report", *logs, "--out", page := tmp_path / "report.html")
    assert page.read_text().count("Methods</h") == 2 and "cannot allow for" not in page.read_text()
