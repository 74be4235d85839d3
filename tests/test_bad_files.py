"""Whatever a file or a cable holds, we give a result or a clear error, and users' text stays text."""

import contextlib
import copy
import csv
import functools
import io
import json
import math
import operator
import os
import re
import struct
import subprocess
import sys
import tomllib
import zipfile
import zlib
from pathlib import Path
from unittest import mock

import msgspec
import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from calibration import CalibrationError
from calibration.settings import load_calibration
from hearsteer import InputError, read_log
from hearsteer.audiograms import read_audiograms
from hearsteer.booth import measure_simulated
from hearsteer.formats.reading import read_other
from hearsteer.mishaps import annotations
from hearsteer.outcome import predict
from hearsteer.tables import read_table
from rtcore.table import ModelTable
from runner.boxes import evdev, plain_serial, srbox, xid
from runner.boxes.keys import STOP_KEY
from runner.inference import table_file
from runner.listeners import SimulatedListener
from runner.log.framing import frames, pack
from runner.log.history import History
from runner.log.verification import verify
from runner.study_files import BUILT_IN, load_study

TESTS = Path(__file__).parent
FROZEN_LOG = TESTS / "booth/frozen/format-1.msgpack"
fuzz = settings(max_examples=int(os.environ.get("HEARSTEER_FUZZ_EXAMPLES", 40)))

WORDS = ["", " ", "\n", "\0", '"', ",", ";", "\t", "-1", "0", "1e308", "9" * 400, "nan", "NR", "²", "%", "<"]
VALUES = [None, True, -1, 0, 99, 2**63 - 1, -0.5, 1e308, math.inf, math.nan, "", "x", "\0", [], [[]], {}]
ABSENT = object()
# Hypothesis favours small numbers, so it draws a seed, which spreads the damage evenly.
chance = st.integers(0, 2**32).map(np.random.default_rng)


def pick(random, items):
    return items[random.integers(len(items))]


def garbled(text, random):
    """With some words replaced, dropped or repeated, and sometimes a wrong byte."""
    words = re.findall(r"[\w.]+|.", text, re.DOTALL)
    for at in random.integers(len(words), size=random.integers(1, 4)):
        words[at] = pick(random, [*WORDS, pick(random, words), words[at] * 2])
    data = "".join(words).encode()
    return damaged(data, random) if random.random() < 0.1 else data


def damaged(data, random):
    start = random.integers(len(data))
    length = pick(random, [0, 1, 4, 100, len(data)])
    return data[:start] + random.bytes(pick(random, [0, 1, 4])) + data[start + length :]


def places(tree, above=()):
    children = tree.items() if isinstance(tree, dict) else enumerate(tree[:2])
    for key, child in children:
        yield (*above, key)
        if isinstance(child, dict | list):
            yield from places(child, (*above, key))


def altered(tree, random, values=VALUES):
    """Well-formed, but with one value wrong or absent."""
    tree = copy.deepcopy(tree)
    *parents, key = pick(random, list(places(tree)))
    parent = functools.reduce(operator.getitem, parents, tree)
    if (value := pick(random, [*values, ABSENT])) is ABSENT:
        del parent[key]
    else:
        parent[key] = value
    return tree


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bad")

    def save(name, data):
        (folder / name).write_bytes(data)
        return folder / name

    return save


@contextlib.contextmanager
def read_or_refused(path):
    try:
        yield
    except (InputError, CalibrationError) as error:
        assert path.stem in str(error)


def use_log(path):
    verify(path)
    with read_or_refused(path):
        log = read_log(path)
        assert log.header.name is not None and len(log.studies) == len(log.header.parts)
        assert len(log.trial_rows()) <= len(log.outcomes)
        History.read(path.parent, log.header.listener, log.header.kind)


@pytest.fixture(scope="module")
def log_name():
    return f"{read_log(FROZEN_LOG).header.listener}_bad.msgpack"


@fuzz
@given(random=chance)
def test_a_damaged_log(saved, log_name, random):
    use_log(saved(log_name, damaged(FROZEN_LOG.read_bytes(), random)))


@fuzz
@given(random=chance)
def test_a_log_with_valid_checksums_and_wrong_content(saved, log_name, random):
    records = [frame.unpack() for frame in frames(FROZEN_LOG.read_bytes())]
    kind = pick(random, sorted({record["type"] for record in records}))
    record = next(record for record in records if record["type"] == kind)
    record["data"] = altered(record["data"], random)
    use_log(saved(log_name, b"".join(pack(one["seq"], one["type"], one["data"]) for one in records)))


@pytest.mark.parametrize(
    "kind, wrong",
    [("header", {"parts": [{}]}), ("session", {"started": "2026-01-01"}), ("presented", {"part": 99})],
)
def test_a_record_that_makes_no_sense_is_refused(saved, kind, wrong):
    records = [frame.unpack() for frame in frames(FROZEN_LOG.read_bytes())]
    next(record for record in records if record["type"] == kind)["data"].update(wrong)
    data = b"".join(pack(one["seq"], one["type"], one["data"]) for one in records)
    with pytest.raises(InputError, match="is not valid"):
        read_log(saved("senseless.msgpack", data))


@fuzz
@given(random=chance)
def test_annotations(saved, random):
    note = annotations.Annotation(
        id="a", time="2026-01-01", user="u", kind="exclude", text="cough", part=1, trials=((1, 2),)
    )
    fields = json.loads(msgspec.json.encode(note))
    line = pick(random, [garbled(json.dumps(fields), random), json.dumps(altered(fields, random)).encode()])
    log = saved("noted.msgpack", FROZEN_LOG.read_bytes())
    with read_or_refused(saved(annotations.beside(log).name, line)):
        found = read_log(log)
        assert len(found.warnings) == len(found.annotations) and found.trial_rows()


@fuzz
@given(random=chance, checksum_is_right=st.booleans())
def test_a_bad_model_table_counts_as_missing(saved, random, checksum_is_right):
    path, fingerprint = saved("model.table", b""), bytes(32)
    table = ModelTable(np.array([0, 1, 3]), np.ones((3, 4), np.float32), np.ones((3, 8), np.int16))
    table_file.write_table(path, fingerprint, [table])
    whole = path.read_bytes()
    data = damaged(whole, random)
    if checksum_is_right:
        data = bytearray(whole[:-4])
        struct.pack_into("<q", data, 56 + 8 * random.integers(7), pick(random, [-1, 0, 2, 99, 2**62]))
        data += struct.pack("<I", zlib.crc32(data))
    found = table_file.read_table(saved(path.name, data), fingerprint)
    assert found is None or data == whole or checksum_is_right
    if found:  # the kernels index by these, unchecked
        assert found.starts[0] == 0 and found.starts[-1] == 3 and (np.diff(found.starts) >= 0).all()


@contextlib.contextmanager
def driver_of(kind):
    """On a pty. Only the handshakes, which tests/booth covers, are left out."""
    ours, theirs = os.openpty()
    with mock.patch.object(xid.Xid, "_command", return_value=b"_xid"), mock.patch.object(evdev, "fcntl"):
        driver = kind(os.ttyname(theirs))
    try:
        yield driver
    finally:
        driver.close()
        os.close(ours)
        os.close(theirs)


PIECES = {
    plain_serial.PlainSerial: [plain_serial.GREETING, plain_serial.STOP_WORD, b"[1a]", b"2"],
    srbox.SrBox: [bytes([state]) * 9 for state in (0, 1, 2, 255)],
    xid.Xid: [xid.EVENT.pack(b"k", info, 0) for info in (0x30, 0x20, 0x10, 0xFF)],
    evdev.Evdev: [evdev.EVENT.pack(1, 0, *event) for event in ((1, 2, 1), (1, 2, 0), (0, 3, 0), (0, 0, 0))],
}


@fuzz
@given(kind=st.sampled_from(list(PIECES)), random=chance)
def test_a_box_gives_the_same_keys_however_its_bytes_are_split(kind, random):
    data = b"".join(pick(random, [*PIECES[kind], random.bytes(random.integers(30))]) for _ in range(12))
    keys = []
    for size in (len(data), 5):
        with driver_of(kind) as driver:
            presses, time_s = [], getattr(driver, "_zero_s", 1.0)
            for chunk in (data[at : at + size] for at in range(0, len(data), size)):
                time_s += len(chunk) / srbox.STATES_PER_S
                presses += driver.decode(chunk, time_s)
        keys.append({press.key for press in presses})
    assert keys[0] == keys[1]
    assert all(key == STOP_KEY or re.fullmatch(r"\d|key\d+", key) for key in keys[0])


RESULTS = [
    "% new entry (date/experiment/exppar1[Hz]/signalpos/response/expvar[dB]/measurement points/mean+std)\n"
    f"3-2-2025 9:5:7\ntone_AB_left\n500.0\n1 2\n1 1\n50.0 46.0\n46.0 48.0\n{result}\n"
    for result in ("47.0 1.0", "PEST", "constantStimuli")
] + [
    "% exppar1[Hz] expvar[dB]\n500.0 47.0 1.0\n500.0 nan 0.0\n",
    "% exppar1[Hz] expvar[dB] n.pres n.correct\n500.0 47.0 10 7\n",
    "##adapt## masking mh 05-Mar-2024__10:11:12 npar 1 ####\n%%----- PAR1: tone 1000.0 Hz\n"
    "%%----- VAL: -10 1 -14 0\n level -12.0 1.5 -14.0 -10.0 dB\n",
    "##const## masking mh 05-Mar-2024__10:11:12\n%%-- CONST: n 30\n level -8.0 dB prob_correct 0.8\n",
    "threshold_arithmetic;SD;condition;listener;session;experimentLabel;date;time;block;experiment;paradigm;"
    "Hz\n4.5;1;a;AB;1;x;1/2/24;10:00;1;Tone;Up-Down;500\n",
    "participant,trials.intensity,trials.response\nAB,10,1\nAB,8,0\n",
]
AUDIOGRAMS = [
    ("csv", "id;date;R500;R1k;L500;BC_L_500\na;1.2.2024;10;NR;20,5;5\na;2024-03-01;15;>120;;0\n"),
    ("csv", "id,ear,conduction,frequency,level,status\na,R,AC,500,10,Normal\na,L,BC,1 kHz,20,NoResponse\n"),
    ("csv", ",Right,,Left,\nid,500,1000,500,1000\n7,10,20,30,40\n"),
    ("json", '{"a":{"audiogram_cfs":[250,500],"audiogram_levels_l":[1,2],"audiogram_levels_r":[3,null]}}'),
    (
        "xml",
        "<HIMSAAudiometricStandard><ToneThresholdAudiogram><StimulusSignalOutput>AirConductorLeft"
        "</StimulusSignalOutput><TonePoints><StimulusFrequency>500</StimulusFrequency><StimulusLevel>20"
        "</StimulusLevel></TonePoints></ToneThresholdAudiogram></HIMSAAudiometricStandard>",
    ),
]


@fuzz
@given(random=chance)
def test_other_programs_results(saved, random):
    with read_or_refused(path := saved("tone_AB_left.dat", garbled(pick(random, RESULTS), random))):
        found = read_other(path)
        assert found.trials.rows or found.tracks.rows


@fuzz
@given(random=chance)
def test_audiograms(saved, random):
    suffix, text = pick(random, AUDIOGRAMS)
    with read_or_refused(path := saved(f"clinic.{suffix}", garbled(text, random))):
        for levels in read_audiograms(path).levels.values():
            assert not ((levels < -30) | (levels > 130)).any()


@fuzz
@given(random=chance)
def test_tables_of_patients(saved, random):
    text = 'Title\nid;age;bc_pta4;wrs_max;FF_500;wrs65\n"a";47;28,5;90 %;30;80\nb;60;10;100;NR;\n'
    with read_or_refused(path := saved("patients.csv", garbled(text, random))):
        table = read_table(path)
        assert all(len(row) == len(table.columns) for row in table.rows)
        assert predict(path)["wrs65"].dropna().between(0, 100).all()


def workbook(change=lambda xml: xml):
    book, plain, changed = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    book.active.append(["id", "R500"])
    book.active.append([1, 20])
    book.save(plain)
    with zipfile.ZipFile(plain) as source, zipfile.ZipFile(changed, "w", zipfile.ZIP_DEFLATED) as target:
        for name in source.namelist():
            target.writestr(name, change(source.read(name)) if "sheet1" in name else source.read(name))
    return changed.getvalue()


@settings(fuzz, max_examples=fuzz.max_examples // 10)
@given(random=chance)
def test_spreadsheets(saved, random):
    with read_or_refused(path := saved("book.xlsx", workbook(lambda xml: garbled(xml.decode(), random)))):
        assert read_table(path).columns


def altered_toml(path, random):
    if random.random() < 0.2:
        return garbled(path.read_text(), random)
    return msgspec.toml.encode(altered(tomllib.loads(path.read_text()), random, VALUES[1:]))


@fuzz
@given(random=chance)
def test_studies(saved, random):
    names = ["binaural-paper", "binaural-staircase", "audiogram", "gap-detection"]
    path = saved("study.toml", altered_toml(BUILT_IN / f"{pick(random, names)}.toml", random))
    with contextlib.suppress(InputError):
        assert load_study(path).name


@fuzz
@given(random=chance)
def test_calibrations(saved, random):
    path = saved("booth.toml", altered_toml(TESTS / "calibration/frozen/format-1.toml", random))
    with read_or_refused(path):
        calibration = load_calibration(path)
        assert calibration.sha256 and calibration.cap_db_spl <= 120


CAPPED = """
import json, resource, sys
from click.testing import CliRunner
from hearsteer.cli import main

resource.setrlimit(resource.RLIMIT_AS, (1_500_000_000,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
results = [CliRunner().invoke(main, command, catch_exceptions=False) for command in json.load(sys.stdin)]
json.dump([(result.exit_code, result.stderr) for result in results], sys.stdout)
"""


def spreadsheet_of_repeats():
    space = "urn:oasis:names:tc:opendocument:xmlns"
    content = (
        f'<office:document-content xmlns:office="{space}:office:1.0" xmlns:table="{space}:table:1.0">'
        '<table:table table:name="a"><table:table-row table:number-rows-repeated="90000">'
        '<table:table-cell table:number-columns-repeated="1000" office:value-type="float" office:value="1"/>'
        "</table:table-row></table:table></office:document-content>"
    )
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", content)
    return data.getvalue()


def test_files_past_a_limit_are_refused_within_a_cap_on_memory_and_time(tmp_path):
    swollen = bytearray(workbook())
    struct.pack_into("<I", swollen, swollen.index(b"PK\1\2") + 24, 4_000_000_000)  # the unpacked size
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
    nested, huge = b"[" * 100_000, None
    assign, run = ["profiles", "assign"], ["run", "binaural", "--listener", "a", "--data", str(tmp_path)]
    cases = [
        (["export"], "huge.msgpack", huge, "limit"),
        (["export"], "huge.csv", huge, "limit"),
        (["export"], "noted.annotations.jsonl", huge, "limit"),
        (["export"], "nested.annotations.jsonl", nested, "line 1"),
        (["simulate"], "huge.toml", huge, "limit"),
        (["simulate"], "nested.toml", b"a = " + nested, "not valid TOML"),
        ([*run, "--calibration"], "huge-booth.toml", huge, "limit"),
        ([*run, "--calibration"], "nested-booth.toml", b"a = " + nested, "no valid calibration"),
        (["outcome", "predict", "--model"], "huge-model.json", huge, "limit"),
        ([*assign, "clinic.csv", "--model"], "huge-profiles.json", huge, "limit"),
        ([*assign, "clinic.csv", "--cutoffs"], "huge-cutoffs.toml", huge, "limit"),
        (assign, "huge.xml", huge, "limit"),
        (assign, "audiogram.json", huge, "limit"),
        (assign, "nested.json", b'{"a": {"b": ' + nested, "is not a Clarity"),
        (assign, "nested.xml", b"<Action>" * 50_000 + b"</Action>" * 50_000, "limit"),
        (assign, "entities.xml", f'<!DOCTYPE a [<!ENTITY e0 "x">{entities}]><a>&e10;</a>'.encode(), "limit"),
        (["export"], "ragged.csv", b"level,correct" + b",x" * 20_000 + b"\n1,1" * 20_000, "limit"),
        (assign, "far.xlsx", workbook(lambda xml: xml.replace(b'"B2"', b'"XFD1048576"')), "limit"),
        (assign, "swollen.xlsx", swollen, "limit"),
        (assign, "repeats.ods", spreadsheet_of_repeats(), "limit"),
    ]
    (tmp_path / "clinic.csv").write_text("id,R500\na,10\n")
    for name in ("audiogram_line.json", "audiogram_point.json"):
        (tmp_path / name).write_text("[]")
    commands = []
    for command, name, data, _ in cases:
        (tmp_path / name).write_bytes(data or b"")
        if data is huge:
            os.truncate(tmp_path / name, 3_000_000_000)  # sparse, so it takes no room
        if name.endswith(annotations.SUFFIX):
            name = name.replace(annotations.SUFFIX, ".msgpack")
            (tmp_path / name).write_bytes(FROZEN_LOG.read_bytes())
        commands.append([*command, name])
    child = subprocess.run(
        [sys.executable, "-c", CAPPED],
        input=json.dumps(commands),
        cwd=tmp_path,
        env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},  # threads reserve memory
        capture_output=True,
        text=True,
    )
    assert child.returncode == 0, child.stderr
    for (_, name, _, words), (status, message) in zip(cases, json.loads(child.stdout), strict=True):
        assert status == 2 and name in message and words in message, message


NAMES = ["../x", "=1+1", "<script>"]


def assert_stay_text(table, column):
    rows = list(csv.DictReader(io.StringIO(table)))
    assert {row[column] for row in rows} == {"../x", "'=1+1", "<script>"}
    assert not any(cell.startswith("=") for row in rows for cell in row.values())


def assert_is_escaped(report):
    page = report.read_text()
    assert "&lt;script&gt;" in page and "<script>" not in page


def test_listeners_stay_text_from_the_booth_on(cli, paper, tmp_path):
    data, listener = tmp_path / "data", SimulatedListener.draw(paper, seed=3)
    logs = [measure_simulated(listener, data, seed=3, trials=5, name=name)[0] for name in NAMES]
    assert [read_log(log).header.listener for log in logs] == NAMES
    assert all(log.parent == data and re.fullmatch(r"\w[\w.-]*", log.name) for log in logs)
    assert_stay_text(cli("export", data, "--format", "csv").stdout, "listener")
    assert_stay_text(cli("results", data, "--format", "csv").stdout, "listener")
    cli("export", data, "--format", "bids", "--out", tmp_path / "bids")
    assert all(re.fullmatch(r"\w[\w.-]*", path.name) for path in (tmp_path / "bids").rglob("*"))
    assert_stay_text((tmp_path / "bids/participants.tsv").read_text().replace("\t", ","), "listener")
    cli("report", logs[2], "--out", tmp_path / "report.html")
    assert_is_escaped(tmp_path / "report.html")
    assert {path.name for path in tmp_path.iterdir()} == {"data", "bids", "report.html"}


@pytest.mark.parametrize(
    "command, column",
    [(["profiles", "assign", "--framework", "who"], "listener"), (["outcome", "predict"], "patient")],
)
def test_listeners_stay_text_from_a_clinics_table_on(cli, tmp_path, command, column):
    rows = "".join(f"{name},47,28,90,10,20,30,40\n" for name in NAMES)
    (tmp_path / "clinic.csv").write_text("id,age,bc_pta4,wrs_max,R500,R1000,R2000,R4000\n" + rows)
    cli(*command, tmp_path / "clinic.csv", "--out", tmp_path / "out.csv", "--report", tmp_path / "out.html")
    assert_stay_text((tmp_path / "out.csv").read_text(), column)
    assert_is_escaped(tmp_path / "out.html")


def test_a_file_of_false_record_markers_is_given_up_on(monkeypatch):
    from runner.log import framing

    monkeypatch.setattr(framing, "MOST_BYTES_IN_VAIN", 10_000)
    whole = framing.pack(0, "note", {"text": "x" * 1000})
    assert len(list(framing.frames(whole[:40] * 5 + whole))) == 1
    assert list(framing.frames(whole[:40] * 50 + whole)) == []
