"""The XML here is written from descriptions of the formats, and comes from no real export."""

import json
import struct
from xml.sax.saxutils import escape

import msgspec
import numpy as np
import pytest

from hearsteer import InputError, read_log
from hearsteer.audiograms import read_audiograms
from runner.audiogram import Audiogram, Point
from runner.log.writer import LogWriter


def noah_curve(output, points, conditions="", tag="ToneThresholdAudiogram"):
    body = "".join(
        f"<TonePoints><StimulusFrequency>{hz}</StimulusFrequency><StimulusLevel>{level}</StimulusLevel>"
        f"<MaskingLevel>70</MaskingLevel><TonePointStatus>{status}</TonePointStatus></TonePoints>"
        for hz, level, status in points
    )
    settings = f"<StimulusSignalOutput>{output}</StimulusSignalOutput>{conditions}"
    return f"<{tag}><AudMeasurementConditions>{settings}</AudMeasurementConditions>{body}</{tag}>"


NOAH = "".join(
    [
        '<HIMSAAudiometricStandard xmlns="urn:example:audiogram">',
        noah_curve(
            "InsertPhoneLeft", [(500, 45, "Normal")], "<MaskingSignalType>NarrowBandNoise</MaskingSignalType>"
        ),
        noah_curve("AirConductorLeft", [(500, 30, "Normal"), (1000, 100, "NoResponse")]),
        noah_curve("AirConductorRight", [(500, 20, "Normal"), (1000, 0, "DidNotTest")]),
        noah_curve("BoneConductorRight", [(500, 5, "Normal")]),
        noah_curve("AirConductorRight", [(500, 95, "Normal")], tag="UncomfortableLevel"),
        noah_curve("FreeFieldRight", [(1000, 10, "Normal")]),
        noah_curve(
            "AirConductorRight",
            [(500, 0, "Normal")],
            "<HearingInstrument_1_Condition>Aided</HearingInstrument_1_Condition>",
        ),
        "</HIMSAAudiometricStandard>",
    ]
)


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


def test_equinox(tmp_path):
    def tone(kind, *points):
        tags = ("Frequency", "IntensityUT", "StatusUT", "IntensityMT", "StatusMT")
        listed = (
            "".join(f"<{tag}>{value}</{tag}>" for tag, value in zip(tags, one, strict=True)) for one in points
        )
        body = "".join(f"<TonePoint>{one}</TonePoint>" for one in listed)
        return f"<Tone><Earside>Left</Earside><ConductionTypes>{kind}</ConductionTypes>{body}</Tone>"

    absent = (-2147483648, "Invalid")
    tones = tone(
        "AC", (500, 20, "Heard", 35, "Heard"), (1000, 110, "NotHeard", *absent), (2000, *absent, *absent)
    )
    tones += tone("BC", (500, 10, "Heard", *absent))
    for tag in ("Measured", "RecordedData", "Data", "Test", "Session", "SaData"):
        tones = f"<{tag}>{tones}</{tag}>"
    audiograms = read_audiograms(written(tmp_path / "E1.xml", tones))
    assert (audiograms.levels["air"][0, 1].tolist(), audiograms.levels["bone"][0, 1, 0]) == ([35, 120], 10)


def test_clarity(tmp_path):
    listener = {"audiogram_cfs": [250, 500], "audiogram_levels_l": [10, 20], "audiogram_levels_r": [30, 40]}
    audiograms = read_audiograms(written(tmp_path / "listeners.json", json.dumps({"L1": listener})))
    assert (audiograms.listeners, audiograms.levels["air"][0, :2].tolist()) == (["L1"], [[30, 40], [10, 20]])


def test_oldenburg(tmp_path):
    kinds = [("ac", "htl"), ("ac", "ucl"), ("bc", "htl")]
    files = {
        "audiogram": [{"clientid": 9, "audiogramid": 1, "date": "2014-04-15"}],
        "audiogram_line": [
            {"audiogramlineid": line, "audiogramid": 1, "side": "left", "transducertype": route, "type": kind}
            for line, (route, kind) in enumerate(kinds)
        ],
        "audiogram_point": [
            {"audiogramlineid": line, "frequency": 2000, "level": level}
            for line, level in enumerate([85, 110, 60, 0])
        ],
    }
    for name, rows in files.items():
        written(tmp_path / f"{name}.json", json.dumps(rows))
    written(tmp_path / "participants.csv", "clientid,birthday_year\n9,1944\n")
    for source in (tmp_path, sorted(tmp_path.glob("*.json"))):
        audiograms = read_audiograms(source)
        assert [levels[0, 1, 0] for levels in audiograms.levels.values()] == [85, 60, 110]
        assert audiograms.no_response["air"][0, 1].tolist() == [False, True]
        assert (audiograms.details.texts("age"), audiograms.left_out.total()) == (["70"], 1)


def transport_file(columns):
    """SAS transport, version 5, for whole numbers from 0 up."""

    def header(name, digits="0" * 30):
        return f"HEADER RECORD*******{name:8}HEADER RECORD!!!!!!!{digits}  "

    def number(value):
        digits = len(f"{value:x}")
        return bytes([64 + digits]) + (value << 4 * (14 - digits)).to_bytes(7) if value else bytes(8)

    def padded(data):
        return data + b" " * (-len(data) % 80)

    date = "01JAN20:00:00:00"
    cards = [header("LIBRARY"), f"{'SAS     SAS     SASLIB  9.4':64}{date}", date]
    cards += [header("MEMBER", "000000000000000001600000000140"), header("DSCRPTR")]
    cards += [
        f"{'SAS     AUX     SASDATA 9.4':64}{date}",
        date,
        header("NAMESTR", f"{len(columns):010}{0:020}"),
    ]
    names = [struct.pack(">hhhh8s", 1, 0, 8, 1, name.ljust(8).encode()).ljust(140, b"\0") for name in columns]
    rows = b"".join(number(value) for row in zip(*columns.values(), strict=True) for value in row)
    start = "".join(card.ljust(80) for card in cards).encode()
    return start + padded(b"".join(names)) + header("OBS").encode() + padded(rows)


def test_nhanes(tmp_path):
    columns = {"SEQN": [83732, 83733], "AUXU500R": [0, 888], "AUXU1K1R": [666, 888], "AUXU1K2R": [5, 888]}
    (path := tmp_path / "AUX.XPT").write_bytes(transport_file(columns))
    audiograms = read_audiograms(path)
    assert (audiograms.listeners, audiograms.levels["air"][0, 0].tolist()) == (["83732"], [0, 120])
    assert audiograms.left_out == {"no level was measured": 1}


def test_our_own_log(tmp_path, simulated_log, caplog):
    log = read_log(simulated_log)
    points = (
        Point(ear="right", frequency_hz=500, level_db_hl=15),
        Point(ear="left", frequency_hz=500, level_db_hl=80, no_response=True),
    )

    def log_with(false_alarms):
        audiogram = Audiogram(method="test", points=points, presentations=20, false_alarms=false_alarms)
        result = msgspec.structs.replace(next(iter(log.results.values())), audiogram=audiogram)
        writer = LogWriter.create(tmp_path, log.header)
        writer.append(result)
        writer.close()
        return writer.path

    audiograms = read_audiograms(log_with(0))
    assert "demo: the booth reached its limit without a response" in caplog.text
    assert (audiograms.listeners, audiograms.at([500])[0, :2, 0].tolist()) == (
        [log.header.listener],
        [15, 120],
    )
    with pytest.raises(InputError, match="too many false alarms"):
        read_audiograms(log_with(10))
    with pytest.raises(InputError, match="a log without an audiogram"):
        read_audiograms(simulated_log)
    folder = read_audiograms([tmp_path, simulated_log])
    assert (folder.at([500])[:, :2, 0].tolist(), folder.left_out.total()) == ([[15, 120]], 3)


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
