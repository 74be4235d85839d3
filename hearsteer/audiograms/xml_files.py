"""Noah (HIMSA) and Interacoustics Equinox exports."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from hearsteer.audiograms.points import Point
from runner.errors import InputError

NOAH_CURVES = ("ToneThresholdAudiogram", "UncomfortableLevel")
NOAH_IDS = ("NOAHPatientNumber", "NOAHPatientId", "NOAHPatientGUID")
MOST_DEPTH, MOST_TAGS = 50, 5_000_000
EQUINOX_ABSENT = "-2147483648"


def xml_points(path: Path) -> Iterator[Point]:
    content = path.read_bytes()
    if content.count(b"<") + content.count(b"&lt;") > MOST_TAGS:  # each takes a hundred bytes of memory
        raise InputError(
            f"{path} is too large: the limit is {MOST_TAGS:,} tags. Export fewer patients at once."
        )
    root = _parse(content, path)
    if root.tag == "SaData":
        return _equinox(root, path.stem)
    if not any(_find(root, tag) is not None for tag in ("HIMSAAudiometricStandard", "PublicData")):
        raise InputError(f"{path} is neither a Noah nor an Equinox export of audiograms.")
    return _noah(root, path)


class _Builder(ElementTree.TreeBuilder):
    def doctype(self, *_: object) -> None:
        raise ValueError("it has a DOCTYPE, which no export has and whose entities can expand without limit")


def _parse(content: bytes | str, path: Path) -> Element:
    try:
        root = ElementTree.fromstring(content, ElementTree.XMLParser(target=_Builder()))
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(f"{path} is not well-formed XML: {error}.") from None
    level = [root]
    for _ in range(MOST_DEPTH):
        for element in level:
            element.tag = element.tag.rpartition("}")[2]
        level = [child for element in level for child in element]
    if level:
        raise InputError(f"{path} is nested too deeply: the limit is {MOST_DEPTH} levels.")
    return root


def _find(parent: Element, tag: str) -> Element | None:
    return next(parent.iter(tag), None)


def _text(parent: Element, *tags: str) -> str:
    """That of the first of these tags that has any."""
    return next(
        (text for tag in tags for found in parent.iter(tag) if (text := (found.text or "").strip())), ""
    )


def _noah(root: Element, path: Path) -> Iterator[Point]:
    # Exports wrap each Patient in a second one.
    patients = [patient for patient in root.iter("Patient") if patient.find("Patient") is None]
    for number, patient in enumerate(patients if len(patients) > 1 else [root], 1):
        listener = _text(patient, *NOAH_IDS) or (f"{path.stem} {number}" if len(patients) > 1 else path.stem)
        for action in list(patient.iter("Action")) or [patient]:
            date = _text(action, "ActionDate")[:10]
            held_as_text = [
                _parse(text, path)
                for data in action.iter("PublicData")
                if "HIMSAAudiometricStandard" in (text := (data.text or "").strip())
            ]
            for holder, tag in itertools.product([action, *held_as_text], NOAH_CURVES):
                for curve in holder.iter(tag):
                    yield from _noah_curve(curve, listener, date)


def _noah_curve(curve: Element, listener: str, date: str) -> Iterator[Point]:
    output = _text(curve, "StimulusSignalOutput")
    route, ear = (
        re.sub(r"(Left|Right|Binaural)$", "", output),
        "".join(re.findall("Left|Right|Binaural", output)),
    )
    kinds = [{"AirConductor": "air", "InsertPhone": "air", "BoneConductor": "bone"}.get(route, route)]
    if "Aided" in (_text(curve, f"HearingInstrument_{number}_Condition") for number in (1, 2)):
        kinds = ["aided"]
    elif route == "FreeField":
        kinds = ["unaided free field"]
    if curve.tag == "UncomfortableLevel":
        kinds.append("discomfort")
    masked = _text(curve, "MaskingSignalType") not in ("", "NoSignalApplied")
    unit = "dB " + _text(curve, "StimulusdBWeighting")
    for point in curve.iter("TonePoints"):
        values = _text(point, "StimulusFrequency"), _text(point, "StimulusLevel")
        status = _text(point, "TonePointStatus")
        yield Point(listener, date, ear or output, " ".join(kinds), *values, status, masked, unit)


def _equinox(root: Element, listener: str) -> Iterator[Point]:
    for session in root.iter("Session"):
        date = _text(session, "Created")[:10]
        for tone in session.iterfind("Test/Data/RecordedData/Measured/Tone"):
            ear, kind = _text(tone, "Earside"), _text(tone, "ConductionTypes")
            for point in tone.iter("TonePoint"):
                for ending in ("UT", "MT"):
                    level, status = _text(point, f"Intensity{ending}"), _text(point, f"Status{ending}")
                    if level not in ("", EQUINOX_ABSENT):
                        hz = _text(point, "Frequency")
                        yield Point(listener, date, ear, kind, hz, level, status, masked=ending == "MT")
