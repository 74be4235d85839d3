"""Audiograms that were measured in our own booth."""

from collections.abc import Iterator
from pathlib import Path

from hearsteer.audiograms.points import Point
from hearsteer.results.answers import open_log


def log_points(path: Path, notes: list[tuple[str, str, str]]) -> Iterator[Point]:
    """Adds to `notes` what a report must say about this audiogram."""
    log = open_log(path)
    header = log.header
    if not any(result.audiogram for result in log.results.values()):
        # A point with this status is counted as left out.
        yield Point(header.listener, "", "", "air", 1000, None, "a log without an audiogram")
    for result in log.results.values():
        if not (audiogram := result.audiogram):
            continue
        applies = {
            "the audiogram is that of a simulated listener.": header.kind == "simulated",
            "some thresholds need masking, so the poorer ear may be worse than shown.": any(
                point.needs_masking for point in audiogram.points
            ),
            "the booth reached its limit without a response. Averages, fits and predictions take that as "
            "120 dB HL, which may overstate the loss.": any(point.no_response for point in audiogram.points),
        }
        notes += [(header.listener.strip(), header.started[:19], note) for note in applies if applies[note]]
        for point in audiogram.points:
            status = "no response" if point.no_response else ""
            status = status if audiogram.reliable else "too many false alarms"
            where = (header.listener, header.started[:19], point.ear, "air", point.frequency_hz)
            yield Point(*where, point.level_db_hl, status)
