"""A damaged file of audiograms gives possible levels or a clear error."""

import json
import re
from xml.sax.saxutils import escape

import pytest
from hypothesis import given, settings

from hearsteer.audiograms import read_audiograms
from tests.bad_files.damage import (
    TESTS,
    VALUES,
    WORDS,
    altered,
    chance,
    damaged,
    fuzz,
    garbled,
    overwritten,
    pick,
    read_or_refused,
)
from tests.hearsteer.audiograms.samples import NOAH, equinox, oldenburg, transport_file

XLS = TESTS / "bad_files/clinic.xls"
AUDIOGRAMS = [
    ("csv", "id;date;R500;R1k;L500;BC_L_500\na;1.2.2024;10;NR;20,5;5\na;2024-03-01;15;>120;;0\n"),
    ("csv", "id,ear,conduction,frequency,level,status\na,R,AC,500,10,Normal\na,L,BC,1 kHz,20,NoResponse\n"),
    ("csv", ",Right,,Left,\nid,500,1000,500,1000\n7,10,20,30,40\n"),
    ("json", '{"a":{"audiogram_cfs":[250,500],"audiogram_levels_l":[1,2],"audiogram_levels_r":[3,null]}}'),
]


def use(path):
    with read_or_refused(path):
        for levels in read_audiograms(path).levels.values():
            assert not ((levels < -30) | (levels > 130)).any()


@fuzz
@given(random=chance)
def test_tables_and_clarity(saved, random):
    suffix, text = pick(random, AUDIOGRAMS)
    use(saved(f"clinic.{suffix}", garbled(text, random)))


@pytest.mark.parametrize("text", [NOAH, equinox()], ids=["Noah", "Equinox"])
@fuzz
@given(random=chance)
def test_xml(saved, text, random):
    """Mostly well-formed, with a value or a whole element wrong."""
    start, end = pick(random, [found.span(1) for found in re.finditer(">([^<]+)<", text)])
    wrong = text[:start] + escape(pick(random, WORDS).replace("\0", "")) + text[end:]
    without = re.sub(rf"</?{pick(random, re.findall('<([A-Za-z]+)>', text))}>", "", text)
    use(saved("clinic.xml", pick(random, [garbled(text, random), wrong.encode(), without.encode()])))


@fuzz
@given(random=chance)
def test_the_oldenburg_record(tmp_path_factory, random):
    folder, files = tmp_path_factory.mktemp("record"), oldenburg()
    contents = {f"{name}.json": json.dumps(rows).encode() for name, rows in files.items()}
    contents["participants.csv"] = b"clientid,birthday_year\n9,1944\n"
    name = pick(random, list(contents))
    if name.endswith(".json") and random.random() < 0.7:
        rows = altered(files[name.removesuffix(".json")], random, [*VALUES, "²²²²", "inf", "nan"])
        contents[name] = json.dumps(rows).encode()
    else:
        contents[name] = garbled(contents[name].decode(), random)
    for name, content in contents.items():
        (folder / name).write_bytes(content)
    use(folder)


@fuzz
@given(random=chance)
def test_sas_transport(saved, random):
    whole = transport_file({"SEQN": [1, 2, 3], "AUXU500R": [0, 888, 20], "AUXU1K1R": [666, 888, 25]})
    use(saved("clinic.xpt", pick(random, [damaged, overwritten, overwritten])(whole, random)))


@settings(fuzz, max_examples=fuzz.max_examples // 5)
@given(random=chance)
def test_old_excel(saved, random):
    use(saved("clinic.xls", overwritten(XLS.read_bytes(), random)))


def test_old_excel_undamaged_has_an_id_merged_over_both_ears():
    audiograms = read_audiograms(XLS)
    assert (audiograms.listeners, audiograms.levels["air"][0, :2].tolist()) == (["A"], [[20, 30], [25, 120]])
