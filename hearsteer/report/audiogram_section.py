"""The report's audiogram, drawn as clinics draw it."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.path import Path

from hearsteer.io.page.page import Page
from hearsteer.io.page.plots import MUTED, figure
from hearsteer.report.audiogram_text import audiogram_table, audiogram_warnings, marks_of
from runner.audiogram import CLEAR_GAP_DB, EARS, Audiogram, Point

# Colour, and the side on which bone conduction stands and to which the arrow for no response points.
SIDES = {"right": ("#c62828", -1), "left": ("#1565c0", 1)}
# By ear, whether by bone, and whether masked.
SYMBOLS: dict[tuple[str, bool, bool], str | Path] = {
    ("right", False, False): "o",
    ("left", False, False): "x",
    ("right", False, True): "^",
    ("left", False, True): "s",
    ("right", True, False): Path([(0.6, 1), (-0.6, 0), (0.6, -1)]),
    ("left", True, False): Path([(-0.6, 1), (0.6, 0), (-0.6, -1)]),
    ("right", True, True): Path([(0.4, 1), (-0.4, 1), (-0.4, -1), (0.4, -1)]),
    ("left", True, True): Path([(-0.4, 1), (0.4, 1), (0.4, -1), (-0.4, -1)]),
}
BONE_SHIFT_OCTAVES = 0.2
OCTAVES_HZ = (125, 250, 500, 1000, 2000, 4000, 8000)
DB_PER_OCTAVE = 20  # the conventional proportions


def add_audiogram(page: Page, audiogram: Audiogram) -> None:
    for warning in audiogram_warnings(audiogram):
        page.warning(warning)
    if audiogram.presentations:
        page.facts(
            {
                "Method": audiogram.method,
                "Tones": audiogram.presentations,
                "False alarms": audiogram.false_alarms,
            }
        )
    if not audiogram.measured:
        return
    page.figure(
        audiogram_figure(audiogram),
        "Pure-tone thresholds. An arrow down marks no response at that level, and one up a response at the "
        "lowest." + (f" Bars mark air-bone gaps of {CLEAR_GAP_DB} dB or more." if audiogram.bone else ""),
        "audiogram",
        audiogram_numbers(audiogram),
    )
    bounds = (
        "> marks no response at the highest level that the booth could play, ≤ a response at the lowest, "
        "and m a threshold with a masker in the other ear."
    )
    page.table(*audiogram_table(audiogram), bounds if audiogram.presentations else "")
    if audiogram.reliable and audiogram.points:
        page.table(["Framework", "Profile"], profile_rows(audiogram))


def profile_rows(audiogram: Audiogram) -> list[tuple[str, str]]:
    from hearsteer.profiles.rule_based.standard import verified_profiles

    points = [point for point in audiogram.points if not point.unresolved]
    levels: dict[str, dict[float, float]] = {}
    for point in points:
        levels.setdefault(point.ear, {})[point.frequency_hz] = point.level_db_hl
    unheard = [(point.ear, point.frequency_hz) for point in points if point.no_response or point.maybe_felt]
    at_floor = [(point.ear, point.frequency_hz) for point in points if point.at_floor]
    return verified_profiles(levels, unheard, at_floor)


def audiogram_figure(audiogram: Audiogram, height_in: float = 4.6, is_compact: bool = False) -> Figure:
    """A compact one has its keys above it, and gives up the conventional proportions."""
    audiogram = audiogram.checked_by_bone()
    measured = [point.frequency_hz for point in (*audiogram.points, *audiogram.bone)]
    ticks = sorted({*OCTAVES_HZ, min(*measured, 125), max(*measured, 8000)})
    with figure(1, 2, height_in=height_in, sharex=True, sharey=True) as (drawing, panels):
        for axes, ear in zip(panels, EARS, strict=True):
            air, bone = (
                sorted((point for point in points if point.ear == ear), key=lambda point: point.frequency_hz)
                for points in (audiogram.points, audiogram.bone)
            )
            _draw_gaps(axes, audiogram, bone)
            _draw_curve(axes, ear, air, by_bone=False)
            _draw_curve(axes, ear, bone, by_bone=True)
            _draw_key(axes, ear, audiogram, is_compact)
            axes.set_xticks(np.log2(ticks), [f"{hz:g}" for hz in ticks])
            axes.set_xticks(np.log2([750, 1500, 3000, 6000]), minor=True)
            axes.set_yticks(range(0, 121, 20) if is_compact else range(-10, 121, 10))
            axes.grid(which="minor", ls=":")
            axes.axhline(0, color=MUTED, lw=0.9)
            axes.spines[:].set_visible(True)
            axes.set(
                xlim=np.log2([ticks[0] / 1.4, ticks[-1] * 1.4]), ylim=(130, -20), xlabel="Frequency (Hz)"
            )
            axes.set_aspect("auto" if is_compact else 1 / DB_PER_OCTAVE)
            axes.set_title(f"{ear.capitalize()} ear", color=SIDES[ear][0])
        panels[0].set_ylabel("Hearing level (dB HL)")
    return drawing


def _draw_curve(axes: Axes, ear: str, points: list[Point], by_bone: bool) -> None:
    """Bone conduction stands beside the frequency's line, so that it hides no air conduction."""
    colour, side = SIDES[ear]
    octaves = np.log2([point.frequency_hz for point in points]) + by_bone * side * BONE_SHIFT_OCTAVES
    joined = [math.nan if point.no_response or point.unresolved else point.level_db_hl for point in points]
    axes.plot(octaves, joined, color=colour, lw=1.1, ls=":" if by_bone else "-")
    for octave, point in zip(octaves, points, strict=True):
        at = octave, point.level_db_hl
        symbol = SYMBOLS[ear, by_bone, point.masker_db_hl is not None]
        axes.plot(*at, marker=symbol, color=colour, mfc="none" if by_bone else "white", ms=8, mew=1.4)
        if point.no_response or point.at_floor:
            arrow = {"arrowstyle": "<-", "color": colour, "shrinkA": 0, "shrinkB": 4}
            away = (0, 16) if point.at_floor else (12 * side, -12)
            axes.annotate("", at, away, textcoords="offset points", arrowprops=arrow)
        if marks := marks_of(point):
            axes.annotate(marks, at, (4, 4), textcoords="offset points", color=colour)


def _draw_gaps(axes: Axes, audiogram: Audiogram, bone: list[Point]) -> None:
    for point in bone:
        if (gap_db := audiogram.gap_db(point)) is not None and gap_db >= CLEAR_GAP_DB:
            ends = point.level_db_hl, point.level_db_hl + gap_db
            axes.vlines(np.log2(point.frequency_hz), *ends, color=SIDES[point.ear][0], alpha=0.2, lw=7)


def _draw_key(axes: Axes, ear: str, audiogram: Audiogram, is_above: bool) -> None:
    kinds = {
        (by_bone, point.masker_db_hl is not None)
        for by_bone, points in enumerate((audiogram.points, audiogram.bone))
        for point in points
        if point.ear == ear
    }
    handles = [
        Line2D(
            [],
            [],
            marker=SYMBOLS[ear, bool(by_bone), masked],
            label=("Bone" if by_bone else "Air") + (", masked" if masked else ""),
            **{"color": SIDES[ear][0], "ls": "", "mfc": "none", "ms": 7, "mew": 1.2},  # type: ignore[arg-type]
        )
        for by_bone, masked in sorted(kinds)
    ]
    if handles and is_above:
        tight = {"columnspacing": 0.6, "handletextpad": 0.1, "borderaxespad": 0, "labelspacing": 0.2}
        axes.legend(handles=handles, loc="lower right", bbox_to_anchor=(1, 1), ncols=2, **tight)
    elif handles:
        axes.legend(handles=handles, loc="upper center", bbox_to_anchor=(0.5, -0.11), ncols=2)


def audiogram_numbers(audiogram: Audiogram) -> dict[str, list]:
    points = [*audiogram.points, *audiogram.bone]
    return {
        "conduction": ["air"] * len(audiogram.points) + ["bone"] * len(audiogram.bone),
        **{name: [getattr(point, name) for point in points] for name in Point.__struct_fields__},
    }
