"""Ratings keep their values, and each report counts once."""

import pytest

from hearsteer import InputError
from hearsteer.ema.results.counts import raw_rows
from tests.hearsteer.ema.small_study import read, write

PLAIN = {"attributes": "effort", "phase": None, "situations": ()}


def means(data):
    return {row[1]: row[-1] for row in raw_rows(data)}


def test_a_mean_is_of_the_numbers_that_people_gave(tmp_path):
    rows = "P1,0\nP1,59\nP1,100\nP2,20\nP2,41\nP2,80\n"
    assert means(read(write(tmp_path, f"id,effort\n{rows}"), **PLAIN)) == {"P1": 53, "P2": 47}


@pytest.mark.parametrize(("strays", "named"), [("1.5 2.5 3.33", "'1.5', '2.5', '3.33'"), ("8", "'8' among")])
def test_stray_grades_are_asked_about(tmp_path, strays, named):
    rows = [f"P0,{grade}" for grade in "12345" * 4] + [f"P1,{grade}" for grade in ["6", *strays.split()]]
    path = write(tmp_path, "\n".join(["id,effort", *rows]))
    with pytest.raises(InputError, match=f"irregular: {named}"):
        read(path, **PLAIN)
    assert means(read(path, missing=strays.split(), **PLAIN))["P0"] == 3


def test_a_number_in_quotes_as_m_path_writes_it(tmp_path):
    path = write(tmp_path, 'id;age;effort\nP0;"""50""";\nP0;;1\nP1;"""60""";\nP1;;2\n')
    assert read(path, covariates="age", **PLAIN).traits["age"].tolist() == [50, 60]


def export(days, time="2026-03-{:02} 10:00:00", shift=0):
    rows = (f"E{who},{time.format(day)},{1 + (who * day + shift) % 5}" for who in range(6) for day in days)
    return "\n".join(["id,time,effort", *rows])


@pytest.mark.parametrize("time", ["2026-03-{:02} 10:00:00", "{}.3.2026 10:00"])
def test_reports_in_two_exports_count_once(tmp_path, time):
    write(tmp_path, export(range(1, 18)), "export1.csv")
    write(tmp_path, export(range(4, 21), time), "export2.csv")
    data = read(tmp_path, **PLAIN)
    assert (len(data.person), data.left_out) == (120, {"reports that an earlier file holds too": 84})


def test_a_day_s_two_reports_that_agree_by_chance_are_two(tmp_path):
    morning = export(range(1, 21), "2026-03-{:02}")
    write(tmp_path, morning, "morning.csv")
    write(tmp_path, morning.replace(",1\n", ",2\n"), "evening.csv")
    assert len(read(tmp_path, **PLAIN).person) == 240


@pytest.mark.parametrize("time", ["2026-03-{:02} 10:00:00", "{}.3.2026 10:00"])
def test_a_report_that_stands_twice_in_one_file_counts_once(tmp_path, time):
    data = read(write(tmp_path, export([*range(1, 11), 3, 4], time)), **PLAIN)
    assert (len(data.person), data.left_out) == (60, {"reports that stand twice in one file": 12})


@pytest.mark.parametrize("time", ["2026-03-{:02}", "2026-03-{:02} 00:00:00", "{}:00"])
def test_a_day_alone_or_an_hour_alone_tells_no_report_from_another(tmp_path, time):
    assert len(read(write(tmp_path, export([*range(1, 11), 3, 4], time)), **PLAIN).person) == 72


def test_ratings_that_share_their_session_s_time_all_count(tmp_path):
    rows = (f"P{who},2026-03-0{1 + who} 10:00,{grade}" for who in range(3) for grade in "112345")
    assert len(read(write(tmp_path, "\n".join(["id,time,effort", *rows])), **PLAIN).person) == 18


@pytest.mark.parametrize("phases", [("voor", "na"), ("avant", "apres")])
def test_phases_in_dutch_and_french(tmp_path, phases):
    rows = (f"P{who},{phase},{1 + who}" for who in range(3) for phase in reversed(phases))
    data = read(write(tmp_path, "\n".join(["id,fase,effort", *rows])), **PLAIN | {"phase": "fase"})
    assert (data.dimensions[0].levels, data.left_out) == (phases, {})
