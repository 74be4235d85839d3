"""Tables as clinics keep them: in their own language, with titles, and with partial visits."""

import openpyxl
import pytest

from hearsteer import InputError, Reading
from hearsteer.audiograms import read_audiograms
from hearsteer.audiograms.foreign_words import kinds_hinted
from hearsteer.outcome.bone_conduction import bone_thresholds

HZ = "500;1000;2000;4000"


@pytest.fixture
def table(tmp_path):
    def write(text):
        (path := tmp_path / "clinic.csv").write_text(text.replace(" / ", "\n"), encoding="utf-8")
        return path

    return write


def at_1000_hz(path, **options):
    frame = read_audiograms(path, **options).to_frame().query("frequency_hz == 1000")
    return {(row.ear, row.conduction): row.level_db_hl for row in frame.itertuples()}


@pytest.mark.parametrize(
    "text",
    [
        "N° patient;Oreille;Conduction;500 Hz;1000 Hz / a;D;CA;35;40 / a;D;CO;5;10 / a;G;CA;non perçu;70",
        "patient;CA OD 500;CA OD 1000;CO OD 1000;CA OG 1000 / a;35;40;10;70",
        "Patiëntnummer;Oor;Geleiding;500;1000 / a;AD;LG;35;40 / a;AD;BG;niet gemeten;10 / a;AS;LG;65;70",
        "id;oor;Geleiding;500;1000 / a;rechts;lucht;35;40 / a;rechts;been;5;10 / a;links;lucht;65;70",
        "id;OD_500;OD_1000;BC_OD_1000;OI_1000;col1000 / a;35;40;10;70;0",
        "Bone conduction implants / id;ear;type;500;1000 / a;R;AC;35;40 / a;R;BC;5;10 / a;L;AC;65;70",
    ],
)
def test_the_same_patient_in_other_words(table, text):
    assert at_1000_hz(table(text)) == {("right", "air"): 40, ("right", "bone"): 10, ("left", "air"): 70}


@pytest.mark.parametrize("title", ["Conduction osseuse", "Beengeleiding 2024"])
def test_a_title_says_bone_conduction(table, title):
    assert at_1000_hz(table(f"{title} / id;ear;{HZ} / a;R;5;10;15;20")) == {("right", "bone"): 10}


@pytest.mark.parametrize(
    ("title", "kind"),
    [
        ("Audiogramme mit Hörgerät", "aided"),
        ("Patients with hearing aids", "aided"),
        ("Aided thresholds 2024", "aided"),
        ("Seuils avec appareils", "aided"),
        ("UCL spring 2023", "discomfort"),
        ("Air conduction with hearing aids", "aided"),
        ("Via ossea", "bone"),
        ("Via aerea con apparecchio acustico", "aided"),
    ],
)
def test_a_title_that_may_name_another_kind_is_asked_about(cli, table, title, kind):
    path = table(f"{title} / id;ear;{HZ} / a;R;5;10;15;20")
    assert f"--set conduction={kind}" in cli.refusal("profiles", "assign", path)
    assert at_1000_hz(path, reading=Reading(constants={"conduction": kind})) == {("right", kind): 10}
    assert "normal" in cli("profiles", "assign", path, "--framework", "who", "--set", "conduction=air").stdout


@pytest.mark.parametrize("title", ["Audiogramme ohne Hörgerät", "Hearing aid study", "Unaided and aided"])
def test_other_titles_say_nothing(table, title):
    assert at_1000_hz(table(f"{title} / id;ear;{HZ} / a;R;5;10;15;20")) == {("right", "air"): 10}


@pytest.mark.parametrize(
    ("kind", "titles"),
    [
        ("bone", "Via óssea|Przewodnictwo kostne|Kostní vedení|Костная проводимость|Οστέινη αγωγή|Luujohto"),
        ("aided", "Con apparecchio acustico|Com prótese auditiva|Z aparatem słuchowym|Se sluchadlem"),
        ("aided", "Со слуховым аппаратом|Hallókészülékkel|Campo libero|W wolnym polu|İşitme cihazlı"),
        ("discomfort", "Soglia del fastidio|Limiar de desconforto|Próg dyskomfortu|Obehagsnivå"),
        (None, "Ospedale San Raffaele|Praxis Dr. Kostner|Clínica Campo Grande|Senza apparecchio acustico"),
        (None, "Bez aparatu|Hôpital de Fosses|Centro de Aparelhos Auditivos|St Mary's implant centre"),
    ],
)
def test_words_of_other_languages_hint_at_a_kind(kind, titles):
    for title in titles.split("|"):
        assert kinds_hinted(title) == ({kind} if kind else set()), title


def test_a_title_that_is_passed_over_is_named(table, caplog):
    at_1000_hz(table("Ospedale Civile / id;ear;AC 500;AC 1000 / a;R;5;10"))
    assert not caplog.text
    assert at_1000_hz(table(f"Ospedale Civile / id;ear;{HZ} / a;R;5;10;15;20")) == {("right", "air"): 10}
    assert "the title 'Ospedale Civile' is passed over" in caplog.text


def test_a_foreign_title_over_a_block_or_over_columns_is_not_air(cli, table):
    blocks = table(f"id;ear;{HZ} / a;R;55;60;65;70 / Via ossea / b;R;5;10;15;20")
    assert "heads another block" in cli.refusal("profiles", "assign", blocks)
    columns = table(";;AC;;Con apparecchio; / id;ear;500;1000;500;1000 / a;R;55;60;20;25")
    assert at_1000_hz(columns) == {("right", "air"): 60}


def test_columns_under_with_hearing_aids_are_no_thresholds(table):
    path = table(";;ohne HG;;mit HG; / id;ear;500;1000;500;1000 / a;R;55;60;20;25")
    assert at_1000_hz(path) == {("right", "air"): 60}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id;R500;R1000;R2000;SX500;SX1000;SX2000 / a;60;60;60;10;10;10", "--column left_500=SX500"),
        (f"id;ear;{HZ} / a;R;-30;-25;-20;-25 / b;R;-10;-15;0;-20", "with a minus"),
        (f"id;ear;Lage;{HZ} / a;R;met hoortoestel;5;10;15;20", "no unaided thresholds"),
    ],
)
def test_what_would_give_a_wrong_grade_is_refused(table, text, message):
    with pytest.raises(InputError, match=message):
        read_audiograms(table(text))


def test_a_visit_that_measured_only_a_part_hides_no_other(table):
    rows = "a;2024-01-09;R;BC;5;10;15;20 / a;2024-01-02;R;AC;40;45;50;55"
    path = table(f"id;date;ear;conduction;{HZ} / {rows}")
    assert at_1000_hz(path, visit="last") == {("right", "air"): 45}
    path = table(f"id;date;ear;conduction;{HZ} / {rows} / a;2024-02-01;R;AC;50;55;60;65")
    assert bone_thresholds(path, "right") == (5, 10, 15, 20)


def test_a_sheet_for_each_ear_is_not_half_read(tmp_path):
    book = openpyxl.Workbook()
    for name, level in (("Right", 60), ("Left", 10)):
        sheet = book.create_sheet(name)
        sheet.append(["id", 500, 1000])
        sheet.append(["a", level, level])
    book.save(path := tmp_path / "ears.xlsx")
    with pytest.raises(InputError, match="'Right' and on 'Left'"):
        read_audiograms(path)
    assert at_1000_hz(path, sheet="Left") == {("left", "air"): 10}


@pytest.mark.parametrize(
    "visits", [("post-op", "pre-op"), ("12 months", "6 weeks"), ("1 Jahr", "präoperativ")]
)
def test_visits_by_name(table, visits):
    path = table(f"id;visit;ear;500;1000 / a;{visits[0]};R;20;20 / a;{visits[1]};R;50;50")
    assert [at_1000_hz(path, visit=visit)["right", "air"] for visit in ("first", "last")] == [50, 20]


def test_post_may_lie_before_or_after_three_months(table):
    with pytest.raises(InputError, match="cannot be put in order"):
        read_audiograms(table("id;visit;ear;500;1000 / a;post;R;20;20 / a;3 months;R;50;50"), visit="last")


@pytest.mark.parametrize(
    ("first", "last"), [("Baseline", "Follow-up"), ("Week 2", "Week 12"), ("Day 30", "Month 6")]
)
def test_a_trials_visits_are_put_in_order(table, first, last):
    path = table(f"id;visit;ear;500;1000 / a;{last};R;50;50 / a;{first};R;20;20")
    assert read_audiograms(path, visit="last").dates == [last]
