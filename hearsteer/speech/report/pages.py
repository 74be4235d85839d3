"""The speech commands' reports: a summary, and the figures that go with it."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from hearsteer.io.page.page import Page
from hearsteer.io.page.plots import COLOURS, INK, MUTED, figure, panels
from hearsteer.speech.listener import ear_name
from hearsteer.speech.report.summaries import Summary, condition

if TYPE_CHECKING:
    from hearsteer.speech.fade.additivity import Independence
    from hearsteer.speech.fade.sentences import Simulation
    from hearsteer.speech.fade.tone import ToneSimulation
    from hearsteer.speech.measured.cohort import Ear
    from hearsteer.speech.plomp.database import Database
    from hearsteer.speech.plomp.losses import Losses
    from hearsteer.speech.prediction.evaluation import Evaluation
    from hearsteer.speech.prediction.predictor import Prediction

MOST_PANELS, MOST_OPEN_ROWS = 12, 60
NOISE_AXIS, SRT_AXIS = "Noise level (dB SPL)", "SRT (dB SPL)"
QUIET_AT_DB_SPL = -30


class Report(Page):
    def __init__(self, summary: Summary, warnings: Sequence[str] = ()) -> None:
        super().__init__(summary.title, "For research; not a diagnosis")
        for warning in warnings:
            self.warning(warning)
        if len(summary.rows) > MOST_OPEN_ROWS:
            with self.fold("The table"):
                self.table(summary.columns, summary.rows)
        else:
            self.table(summary.columns, summary.rows)
        for remark in summary.remarks:
            self.text(remark)

    def recognition_map(self, result: "Simulation") -> None:
        training, test, scores = np.array(result.cells).T
        rows, columns = (np.arange(levels.min(), levels.max() + 1, 3) for levels in (training, test))
        grid = np.full((len(rows), len(columns)), np.nan)
        grid[np.searchsorted(rows, training - 1), np.searchsorted(columns, test - 1)] = 100 * scores
        with figure(1, 2, height_in=3.8) as (drawing, (left, right)):
            left.grid(False)
            edges = (np.r_[levels - 1.5, levels[-1] + 1.5] for levels in (columns, rows))
            drawing.colorbar(left.pcolormesh(*edges, grid, vmin=0, vmax=100, cmap="Blues"))
            left.set(xlabel="Test level (dB SPL)", ylabel="Training level (dB SPL)", title="Words right (%)")
            for level, row in zip(rows, grid, strict=True):
                best = abs(level - result.training_db_spl) < 1
                right.plot(
                    columns,
                    row,
                    "o-" if best else ".-",
                    color=COLOURS[0] if best else "#c4ccd4",
                    zorder=2 + best,
                )
            right.axhline(50, color=MUTED, linewidth=0.8)
            right.set(
                xlabel="Test level (dB SPL)", ylabel="Words right (%)", ylim=(0, 102), title="The map's rows"
            )
            if result.reached:
                left.plot(result.srt_db_spl, result.training_db_spl, "o", color=COLOURS[1])
                right.errorbar(
                    result.srt_db_spl, 50, xerr=2 * result.sd_db, fmt="o", color=COLOURS[1], zorder=4
                )
        self.figure(
            drawing,
            "The orange point is the SRT, with ± 2 SD. "
            "Without --full-map, only the cells that the search needed are shown.",
        )

    def tones(self, results: Sequence["ToneSimulation"]) -> None:
        points = sorted((item.duration_ms, item.threshold_db_spl, 2 * item.sd_db) for item in results)
        with figure() as (drawing, axes):
            axes.errorbar(*np.array(points).T, fmt="o-")
            axes.set(xscale="log", xlabel="Tone duration (ms)", ylabel="Threshold (dB SPL)")
            axes.set_xticks([point[0] for point in points], [f"{point[0]:g}" for point in points])
            axes.minorticks_off()
        self.figure(drawing, "Simulated thresholds, with ± 2 SD.")

    def losses(self, fits: Sequence["Losses"]) -> None:
        levels = np.linspace(QUIET_AT_DB_SPL, 110)
        with _panels(len(fits)) as (drawing, grid):
            for fit, axes in zip(fits, grid, strict=False):
                if np.isfinite(fit.normal.quiet_db_spl + fit.normal.snr_db):
                    axes.plot(levels, fit.normal.srt_db_spl(levels), "--", color=MUTED)
                axes.plot(levels, fit.curve.srt_db_spl(levels))
                axes.plot(list(map(_placed, fit.noise_db_spl)), fit.srts_db_spl, "o", color=INK, markersize=4)
                axes.set_title(f"{ear_name(fit.listener, fit.ear)}: {fit.noise}")
            names = ["Normal hearing", "Fit", "SRTs"][-len(grid[0].lines) :]
            grid[0].legend(grid[0].lines, names, loc="upper left")
            _label(drawing, grid)
            _name_quiet(grid[0])
        self.figure(
            drawing,
            "SRTs and their fit, beside normal hearing (dashed) if it is known." + _only(len(fits)),
        )

    def predictions(self, ears: Sequence["Ear"], found: Sequence["Prediction"]) -> None:
        predictions = [
            [item for item in found if ear_name(item.listener, item.ear, item.visit) == ear.name]
            for ear in ears[:MOST_PANELS]
        ]
        crosses = " and measured (crosses)" if any(ear.measurements for ear in ears[:MOST_PANELS]) else ""
        noises = list(dict.fromkeys(item.noise for own in predictions for item in own))
        with _panels(len(ears)) as (drawing, grid):
            for ear, own, axes in zip(ears, predictions, grid, strict=False):
                for index, noise in enumerate(noises):
                    colour = COLOURS[index % len(COLOURS)]
                    for items, style, label in ((own, "o-", noise), (ear.measurements, "x", None)):
                        points = sorted(
                            (_placed(item.noise_db_spl), item.srt_db_spl)
                            for item in items
                            if item.noise == noise
                        )
                        axes.plot(
                            *np.reshape(points, (-1, 2)).T,
                            style,
                            color=colour,
                            label=label,
                            markersize=4 if label else 9,
                        )
                axes.set_title(ear.name)
            grid[0].legend()
            _label(drawing, grid)
            _name_quiet(grid[0])
        self.figure(
            drawing,
            f"Predicted (dots){crosses} SRTs." + _only(len(ears)),
        )

    def database(self, database: "Database") -> None:
        levels = database.noise_levels_db_spl
        with figure(2, 2, height_in=7, sharex=True, sharey=True) as (drawing, grid):
            for entry in database.entries:
                row = int(entry.uncertainty_db > 0)
                axes = grid[row, int(entry.noise != "stationary")]
                label = f"{entry.uncertainty_db:g} dB" if row else entry.audiogram
                style = "--" if entry.audiogram.startswith("S") else "-"
                (line,) = axes.plot(
                    levels, entry.curve.srt_db_spl(levels) if entry.curve else [], style, label=label
                )
                axes.plot(levels, np.array(entry.srts_db_spl, float), ".", color=line.get_color())
                axes.set_title(f"{'Level uncertainty' if row else 'Audiograms'}, {entry.noise} noise")
            for axes in grid[:, 1]:
                axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
            _label(drawing, grid.flat)
        self.figure(drawing, "Simulated SRTs, and the Plomp curves fitted to them.")

    def sii_curves(
        self, speech_db_spl: Sequence[float], indices: dict[str, list[float]], criteria: Sequence[float]
    ) -> None:
        with figure() as (drawing, axes):
            for (version, values), criterion in zip(indices.items(), criteria, strict=True):
                (line,) = axes.plot(speech_db_spl, values, label=version)
                axes.axhline(criterion, color=line.get_color(), linewidth=0.7, linestyle=":")
            axes.set(xlabel="Speech level (dB SPL)", ylabel="SII", ylim=(0, 1))
            axes.legend()
        self.figure(
            drawing, "Each version's index, and its criterion (dotted). The SRT is where the two first meet."
        )

    def independence(self, result: "Independence") -> None:
        with figure() as (drawing, axes):
            names = list(dict.fromkeys(item.audiogram for item in result.cases))
            groups = list(dict.fromkeys((item.noise, item.noise_db_spl) for item in result.cases))
            for index, group in enumerate(groups):
                own = [item for item in result.cases if (item.noise, item.noise_db_spl) == group]
                places = [
                    names.index(item.audiogram) + 0.6 * ((index + 0.5) / len(groups) - 0.5) for item in own
                ]
                sizes = [12 + 2 * item.uncertainty_db for item in own]
                axes.scatter(
                    places, [item.error_db for item in own], sizes, label=condition(*group), alpha=0.8
                )
            axes.axhline(0, color=MUTED, linewidth=0.8)
            axes.set_xticks(range(len(names)), names)
            axes.set(xlabel="Audiogram", ylabel="Assumed less simulated SRT (dB)")
            axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
        self.figure(drawing, "Larger dots have more level uncertainty.")

    def scatter(self, result: "Evaluation") -> None:
        for noise in dict.fromkeys(item.noise for item in result.scores):
            scores = [item for item in result.scores if item.noise == noise]
            unit = "dB SPL" if noise == "quiet" else "dB SNR"
            with panels(len(scores), row_in=2.3, most_columns=4, sharex=True, sharey=True) as (drawing, grid):
                for item, axes in zip(scores, grid, strict=False):
                    axes.axline((item.measured_db[0],) * 2, slope=1, color=MUTED, linewidth=0.8)
                    axes.plot(item.measured_db, item.predicted_db, "o", markersize=3.5, alpha=0.8)
                    axes.set_title(
                        f"{item.predictor}\nR² {item.r_squared:.2f}, error {item.rms_error_db:.1f} dB",
                        fontsize=8.5,
                    )
                _label(drawing, grid, f"Measured SRT ({unit})", f"Predicted SRT ({unit})")
            self.heading(noise.capitalize())
            self.figure(drawing, "Perfect predictions would lie on the line.")


def _placed(noise_db_spl: float | None) -> float:
    return QUIET_AT_DB_SPL if noise_db_spl is None else noise_db_spl


def _name_quiet(axes: Any) -> None:
    """Or it would pass for a noise level. The panels share this axis."""
    levels = range(0, 101, 20)
    axes.set_xticks([QUIET_AT_DB_SPL, *levels], ["Quiet", *map(str, levels)])


def _panels(count: int) -> Any:
    return panels(min(count, MOST_PANELS), row_in=2.6, sharex=True, sharey=True)


def _label(drawing: Any, grid: Iterable, across: str = NOISE_AXIS, up: str = SRT_AXIS) -> None:
    for axes in grid:
        axes.tick_params(labelbottom=True)  # the last row may be short
    drawing.supxlabel(across)
    drawing.supylabel(up)


def _only(count: int) -> str:
    return f" The first {MOST_PANELS} of {count} are drawn." if count > MOST_PANELS else ""
