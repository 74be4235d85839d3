"""Tables from implant, tinnitus and sudden-deafness clinics, where a side column says what a level is."""

import pytest

from hearsteer import InputError, Reading
from hearsteer.audiograms import read_audiograms

LONG = "id,ear,frequency,level,Comment|a,R,500,20,|a,R,1000,30,"


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "sheet.csv").write_text(text.replace("|", "\n"), encoding="utf-8")
        return read_audiograms(tmp_path / "sheet.csv", visit="last", **options)

    return read


def two_visits(column, before, after):
    return f"id,ear,visit,{column},500,1000|a,R,pre-op,{before},90,100|a,R,post-op,{after},20,30"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (two_visits("Device", "none", "CI"), "'Device' holds 'CI'"),
        (two_visits("Amplification", "", "Hearing aid"), "holds 'Hearing aid'"),
        (two_visits("Condition", "Headphones", "Processor on"), "holds 'Processor on'"),
        (two_visits("Setup", "Headphones", "Speaker"), "holds 'Speaker'"),
        (two_visits("CI", "off", "on"), "'CI' holds 'on'"),
        (f"{LONG}|a,R,1000,60,Tinnitus match", "'Tinnitus match' beside a level that would replace"),
        (f"{LONG}|a,R,2000,70,NR", "line 4: .* holds 'NR'"),
        (LONG + "".join(f"|p{n},R,500,70,no response {n}" for n in range(20)), "line 4: .* 'no response 0'"),
        ("id,side,500,1000,2000,Contra 500,Contra 1000,Contra 2000|a,R,90,90,90,5,5,5", "other ear's"),
    ],
)
def test_it_asks(read, text, said):
    with pytest.raises(InputError, match=said):
        read(text)


@pytest.mark.parametrize(
    ("text", "levels"),
    [
        (two_visits("Transducer", "Insert", "CI"), [90, 100]),
        (two_visits("Group", "CI", "CI"), [20, 30]),
        ("id,ear,notes,500,1000|a,R,HA,20,30|a,L,,5,5", [20, 30]),
        (f"{LONG}|a,R,1000,25,retest", [20, 25]),
        (f"{LONG}tired|a,R,1000,25,", [20, 25]),
        (f"{LONG}|a,R,2000,110NR,no response", [20, 30]),
    ],
)
def test_it_reads_the_unaided_thresholds(read, text, levels):
    assert read(text).at([500, 1000])[0, 0].tolist() == levels


def test_a_remark_can_be_read_as_no_response(read):
    audiograms = read(f"{LONG}|a,R,2000,70,NR", reading=Reading(columns={"heard": "Comment"}))
    assert audiograms.ears("right").no_response_at([1000, 2000]).tolist() == [[False, True]]


def visits(*names):
    return "id,visit,R500,R1000" + "".join(f"|a,{name},20,30" for name in names)


@pytest.mark.parametrize(
    "names",
    [
        ("M1", "D14", "D0"),
        ("6m", "6w", "10d", "Presentation"),
        ("1 yr", "3 mo", "Pre-treatment"),
        ("Post-treatment", "Pre-treatment"),
        ("3 months post-op", "Post-op day 10", "Pre-op"),
    ],
)
def test_the_last_visit_by_its_name(read, names):
    assert read(visits(*names)).dates == [names[0]]


@pytest.mark.parametrize("names", [("Activation", "12 months", "Pre-op"), ("Week 6", "2 weeks post-op")])
def test_the_unclear_visit_is_named(read, names):
    with pytest.raises(InputError, match=f"'{names[0]}' is unclear"):
        read(visits(*names))
