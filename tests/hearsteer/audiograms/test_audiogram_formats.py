import json
from xml.sax.saxutils import escape

import msgspec
import numpy as np
import pandas as pd
import pyreadstat
import pytest

from hearsteer import InputError, read_log
from hearsteer.audiograms import read_audiograms
from runner.audiogram import Audiogram, Point
from runner.log.writer import LogWriter
from tests.hearsteer.audiograms.samples import NOAH, equinox, oldenburg, transport_file


def written(path, text):
    path.write_text(text, encoding="utf-8-sig")
    return path


def test_noah(tmp_path):
    audiograms = read_audiograms(written(tmp_path / "one.xml", NOAH))
    np.testing.assert_array_equal(audiograms.levels["air"][0, :2], [[20, np.nan], [45, 120]])
    others = [audiograms.at([500], kind)[0, 0, 0] for kind in ("bone", "discomfort", "aided")]
    assert (others, audiograms.listeners, audiograms.left_out.total()) == ([5, 95, 0], ["one"], 3)


@pytest.mark.parametrize("data", [NOAH, escape(NOAH)])
def test_noah_patients_and_actions(tmp_path, data):
    def patient(number, dates):
        actions = "".join(
            f"<p:Action><p:ActionDate>{date}T10:00:00</p:ActionDate><p:PublicData>{data}</p:PublicData></p:Action>"
            for date in dates
        )
        inner = f"<p:NOAHPatientNumber>{number}</p:NOAHPatientNumber><p:Actions>{actions}</p:Actions>"
        return f"<p:Patient><p:Patient>{inner}</p:Patient></p:Patient>"

    people = patient("007", ["2020-01-01", "2024-05-06"]) + patient("008", ["2021-01-01"])
    audiograms = read_audiograms(
        written(tmp_path / "all.xml", f'<p:Export xmlns:p="urn:p">{people}</p:Export>')
    )
    assert (audiograms.listeners, audiograms.dates[1]) == (["007", "007", "008"], "2024-05-06")
    assert audiograms.at([500])[:, 1, 0].tolist() == [45] * 3


def test_the_limit_on_levels(tmp_path, monkeypatch):
    monkeypatch.setattr("hearsteer.audiograms.points.MOST_POINTS", 3)
    with pytest.raises(InputError, match="the limit is 3 levels"):
        read_audiograms(written(tmp_path / "one.xml", NOAH))


def test_equinox(tmp_path):
    audiograms = read_audiograms(written(tmp_path / "E1.xml", equinox()))
    assert (audiograms.levels["air"][0, 1].tolist(), audiograms.levels["bone"][0, 1, 0]) == ([35, 120], 10)


def test_clarity(tmp_path):
    listener = {"audiogram_cfs": [250, 500], "audiogram_levels_l": [10, 20], "audiogram_levels_r": [30, 40]}
    audiograms = read_audiograms(written(tmp_path / "listeners.json", json.dumps({"L1": listener})))
    assert (audiograms.listeners, audiograms.levels["air"][0, :2].tolist()) == (["L1"], [[30, 40], [10, 20]])


def test_oldenburg(tmp_path):
    for name, rows in oldenburg().items():
        written(tmp_path / f"{name}.json", json.dumps(rows))
    written(tmp_path / "participants.csv", "clientid,birthday_year\n9,1944\n")
    for source in (tmp_path, sorted(tmp_path.glob("*.json"))):
        audiograms = read_audiograms(source)
        assert [levels[0, 1, 0] for levels in audiograms.levels.values()] == [85, 60, 110]
        assert audiograms.no_response["air"][0, 1].tolist() == [False, True]
        assert (audiograms.details.texts("age"), audiograms.left_out.total()) == (["70"], 1)


def test_nhanes(tmp_path):
    columns = {"SEQN": [83732, 83733], "AUXU500R": [0, 888], "AUXU1K1R": [666, 888], "AUXU1K2R": [5, 888]}
    (path := tmp_path / "AUX.XPT").write_bytes(transport_file(columns))
    audiograms = read_audiograms(path)
    assert (audiograms.listeners, audiograms.levels["air"][0, 0].tolist()) == (["83732"], [0, 120])
    assert audiograms.left_out == {"no level was measured": 1}


def test_a_transport_files_text_is_text_and_a_cut_one_is_refused(tmp_path):
    frame = pd.DataFrame({"ID": ["P1", "P1"], "EAR": ["R", "L"], "AC500": [20, 0], "AC1000": [30, 35]})
    pyreadstat.write_xport(frame, path := tmp_path / "clinic.xpt", file_format_version=5)
    audiograms = read_audiograms(path)
    assert (audiograms.listeners, audiograms.levels["air"][0, :2].tolist()) == (["P1"], [[20, 30], [0, 35]])
    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(InputError, match="corrupted"):
        read_audiograms(path)


def test_our_own_log(tmp_path, simulated_log, caplog):
    log = read_log(simulated_log)
    points = (
        Point(ear="right", frequency_hz=500, level_db_hl=15, at_floor=True),
        Point(ear="left", frequency_hz=500, level_db_hl=80, no_response=True),
    )

    def log_with(false_alarms, finished=True):
        header = msgspec.structs.replace(log.header, started=f"2026-01-{1 + false_alarms:02}T10:00:00+00:00")
        audiogram = Audiogram(method="test", points=points, presentations=20, false_alarms=false_alarms)
        result = msgspec.structs.replace(log.results[0], audiogram=audiogram, finished=finished)
        writer = LogWriter.create(tmp_path, header)
        writer.append(result)
        writer.close()
        return writer.path

    audiograms = read_audiograms(first := log_with(0))
    assert "hearing may be better than shown" in caplog.text
    assert "demo: the booth reached its limit without a response" in caplog.text
    assert (audiograms.listeners, audiograms.at([500])[0, :2, 0].tolist()) == (
        [log.header.listener],
        [15, 120],
    )
    assert audiograms.ears("both").at_floor_at([500]).tolist() == [[True], [False]]
    with pytest.raises(InputError, match="too many false alarms"):
        read_audiograms(log_with(10))
    with pytest.raises(InputError, match="a log of demo without a finished audiogram"):
        read_audiograms(simulated_log)
    with pytest.raises(InputError, match="without a finished audiogram"):
        read_audiograms(log_with(1, finished=False))
    (tmp_path / "backup.msgpack").write_bytes(first.read_bytes())
    folder = read_audiograms([tmp_path, simulated_log])
    assert (folder.at([500])[:, :2, 0].tolist(), folder.left_out.total()) == ([[15, 120]], 3)


def test_a_logs_parts_add_up_and_a_retest_is_another_audiogram(tmp_path, simulated_log):
    log = read_log(simulated_log)
    writer = LogWriter.create(tmp_path, msgspec.structs.replace(log.header, parts=log.header.parts * 3))
    for part, (ear, level) in enumerate([("right", 10), ("left", 20), ("right", 30)]):
        points = tuple(Point(ear=ear, frequency_hz=hz, level_db_hl=level) for hz in (500, 1000, 2000))
        audiogram = Audiogram(method="test", points=points)
        writer.append(msgspec.structs.replace(log.results[0], part=part, audiogram=audiogram, finished=True))
    writer.close()
    np.testing.assert_array_equal(read_audiograms(writer.path).at([500])[:, :2, 0], [[10, 20], [30, np.nan]])


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.xml", NOAH[:200], "not well-formed"),
        ("a.xml", "<html/>", "neither a Noah nor an Equinox"),
        ("a.json", "[" * 5000, "not a Clarity"),
        (
            "a.json",
            '{"L": {"audiogram_cfs": [1], "audiogram_levels_l": [], "audiogram_levels_r": []}}',
            "0 levels",
        ),
        ("a.xpt", "id,R500", "SAS transport"),
    ],
    ids=range(5),
)
def test_damaged_files(tmp_path, name, text, message):
    with pytest.raises(InputError, match=message):
        read_audiograms(written(tmp_path / name, text))
