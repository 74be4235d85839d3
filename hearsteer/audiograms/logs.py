"""Audiograms that were measured in our own booth."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from hearsteer.audiograms.cells import USUAL_CODES
from hearsteer.audiograms.collection import BEST_DB_HL, Audiograms, joined
from hearsteer.audiograms.loudness import with_loudness
from hearsteer.audiograms.points import Point, points_table
from hearsteer.audiograms.tabular import from_table
from hearsteer.logs.digits import digit_srts
from hearsteer.logs.finding import KnownLog
from hearsteer.logs.opening import open_log
from runner.audiogram import Audiogram

NO_CODES = {str(code): "level" for code in USUAL_CODES}


def from_log(source: Path | KnownLog) -> Audiograms:
    log, path = open_log(source), Path(source)
    listener, date = log.header.listener.strip(), log.header.started[:19]
    measured = [result.audiogram for result in log.results.values() if result.finished and result.audiogram]
    if log.header.battery and log.header.battery.audiogram:  # a clinic's, in place of the booth's
        measured.insert(0, log.header.battery.audiogram)
    reliable = [audiogram for audiogram in measured if audiogram.reliable]
    rounds: list[dict[tuple[str, str, object], Point]] = [{}]
    at_floor = {
        (one.ear, one.frequency_hz, one.level_db_hl)
        for audiogram in reliable
        for one in audiogram.points
        if one.at_floor
    }
    for audiogram in reliable:  # parts add up to one audiogram, unless one measures the same again
        found = _points(audiogram, listener, date)
        points = {(one.conduction, one.ear, one.frequency): one for one in found}
        if audiogram.bone:  # its air conduction is a copy of an earlier audiogram's
            points = {key: one for key, one in points.items() if key[0] == "bone" or key not in rounds[-1]}
        if len(points.keys() & rounds[-1].keys()) > 2:  # more than the retest of a frequency
            rounds.append({})
        rounds[-1] |= points
    audiograms = joined([_from_points(path, points.values(), at_floor) for points in rounds])
    if not measured:
        audiograms.left_out[f"a log of {listener} without a finished audiogram"] += 1
    elif any(result.audiogram and not result.finished for result in log.results.values()):
        audiograms.left_out[f"an unfinished audiogram of {listener}"] += 1
    audiograms.left_out.update(f"an audiogram of {listener} with {one.flaw}" for one in measured if one.flaw)
    notes = [note for audiogram in reliable for note in _doubts(audiogram)]
    if log.header.kind == "simulated":
        notes.append("the audiogram is that of a simulated listener.")
    if diotic := [item for item in digit_srts(log) if item.presentation == "diotic"]:
        cells = [f"{diotic[-1].srt_db_snr:.2f}"] * len(audiograms.listeners)
        audiograms = replace(audiograms, details=audiograms.details.with_column("dtt_srt", cells))
        notes.append(f"the SRT for {diotic[-1].material} compares only with others for the same digits.")
    audiograms = with_loudness(audiograms, log)
    return replace(audiograms, notes=[(listener, date, note) for note in notes], accounts=())


def _from_points(
    path: Path, points: Collection[Point], at_floor: Collection[tuple[str, float, float]]
) -> Audiograms:
    air = {(one.ear, one.frequency, one.level) for one in points if one.conduction == "air"}
    heard = [(ear, hz) for ear, hz, level in at_floor if (ear, hz, level) in air]
    return from_table(points_table(path, points), NO_CODES).with_floors(heard)


def _points(audiogram: Audiogram, listener: str, date: str) -> list[Point]:
    """A tone that may have been felt is not known to have been heard. An unresolved one says too little."""
    return [
        Point(
            listener,
            date,
            one.ear,
            conduction,
            one.frequency_hz,
            one.level_db_hl,
            "no response" if one.no_response or one.maybe_felt else "",
            masked=one.masker_db_hl is not None,
        )
        for conduction, points in (("air", audiogram.points), ("bone", audiogram.bone))
        for one in points
        if not (one.unresolved or (one.needs_masking and conduction == "bone"))
    ]


def _doubts(audiogram: Audiogram) -> list[str]:
    points, doubts = audiogram.measured, []
    if any(point.unresolved for point in points) or any(point.needs_masking for point in audiogram.bone):
        doubts.append("some thresholds are left out, since the other ear may have answered.")
    if any(point.maybe_felt for point in points):
        doubts.append("some tones may have been felt and not heard, and count as no response.")
    if any(point.needs_masking and not point.unresolved for point in audiogram.points):
        doubts.append("some thresholds need masking, so the poorer ear may be worse than shown.")
    if any(point.no_response for point in points):
        doubts.append("the booth reached its limit without a response.")
    if any(point.at_floor and point.level_db_hl > BEST_DB_HL for point in points):
        doubts.append(
            "some tones were heard at the booth's lowest level, so hearing may be better than shown."
        )
    return doubts
