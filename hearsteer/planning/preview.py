"""One trial of a study as a WAV file and a plot, without a booth."""

import dataclasses
import io
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from calibration import RATE_HZ
from calibration.channels import TRIGGER
from calibration.levels import db_spl, short_term_db_spl
from hearsteer.io.files import write_whole
from hearsteer.io.page.plots import COLOURS, MUTED, figure
from hearsteer.speech.booth import with_speech
from runner.errors import InputError, suggest
from runner.signals import envelope
from runner.study.study import Study
from runner.tasks.base import Presentation
from runner.trial import Answer, Condition, describe

PEAK = 0.1  # of full scale: nobody knows how loud the player is set
RAMP_FRAMES = 480
PLOT_COLUMNS = 2000
SPECTRUM_RANGE_DB = 80


@dataclass(frozen=True)
class Preview:
    wav: Path
    plot: Path
    condition: Condition
    level: float
    target: Answer | None
    short_term_db_spl: float
    full_scale_sine_db_spl: float  # what the file would have to be played at


def write_preview(
    study: Study, out: Path, wanted: Sequence[str] = (), level: float | None = None, seed: int = 0
) -> Preview:
    """`wanted` picks the condition, with items such as "rho=1"."""
    if out.suffix.lower() != ".wav":
        raise InputError(f"{out}: a preview's name must end in .wav.")
    condition = _pick(study, wanted)
    if level is None and study.procedure.fixed_levels:
        level = max(study.procedure.fixed_levels, key=lambda item: study.levels.sign * item)
    if level is None:
        from_hardest = study.levels.values()[:: study.levels.sign]
        level = float(from_hardest[round(0.8 * study.levels.index(study.levels.highest))])
    study.levels.check_within("--level", level)
    trial = study.example_trial(condition, level)
    presentation = with_speech(study).present(trial, seed)
    heard = presentation.sound_pa.copy()
    for name, samples in presentation.channels.items():
        heard += (name != TRIGGER) * samples[:, None]
    if (loop := study.background_loop(trial)) is not None:
        heard += (
            np.resize(loop, heard.shape) * envelope(len(heard), min(RAMP_FRAMES, len(heard) // 2))[:, None]
        )
    presentation = dataclasses.replace(presentation, sound_pa=heard)
    peak_pa = float(np.abs(presentation.sound_pa).max())
    if not 0 < peak_pa < math.inf:
        raise InputError(f"The stimulus '{study.stimulus.function}' is silent, or not finite.")

    sound, image = io.BytesIO(), io.BytesIO()
    soundfile.write(sound, presentation.sound_pa * (PEAK / peak_pa), RATE_HZ, "PCM_24", format="WAV")
    title = [study.name, *([describe(condition)] if condition else []), f"{level:.3g} {study.levels.unit}"]
    _draw(presentation, ", ".join(title)).savefig(image, format="png", dpi=130)
    write_whole(out, sound.getvalue())
    write_whole(out.with_suffix(".png"), image.getvalue())
    return Preview(
        out,
        out.with_suffix(".png"),
        condition,
        level,
        presentation.target,
        short_term_db_spl(presentation.sound_pa),
        db_spl(peak_pa / PEAK / math.sqrt(2)),
    )


def _pick(study: Study, wanted: Sequence[str]) -> Condition:
    def text(value: object) -> str:
        try:
            return f"{float(value):g}"  # type: ignore[arg-type]
        except ValueError:
            return str(value)

    conditions = study.conditions
    for item in wanted:
        name, _, value = (part.strip() for part in item.partition("="))
        if name not in conditions[0]:
            raise InputError(
                f"--condition: the conditions have no field '{name}'. {suggest(name, conditions[0])}"
            )
        known = dict.fromkeys(text(condition[name]) for condition in conditions)
        value = {"true": "1", "false": "0"}.get(value, value)
        if not (
            conditions := [condition for condition in conditions if text(condition[name]) == text(value)]
        ):
            raise InputError(f"--condition: the study has no {item}. Choose from: {', '.join(known)}.")
    return conditions[0]


def _draw(presentation: Presentation, title: str) -> Figure:
    sound = presentation.sound_pa
    spans = presentation.intervals_s or ((0.0, len(sound) / RATE_HZ),)
    target = int(presentation.target or 1) - 1 if len(spans) > 1 else 0
    starts = np.arange(0, len(sound), max(len(sound) // PLOT_COLUMNS, 1))
    is_high = np.asarray(presentation.channels.get(TRIGGER, [0])) != 0
    pulses_s = np.flatnonzero(np.diff(is_high.astype(int), prepend=0) > 0) / RATE_HZ
    with figure(2, 2, height_in=5.6, sharey="row", sharex="row") as (drawing, grid):
        drawing.suptitle(title, x=0.01, ha="left")
        for ear, (wave, spectrum), name in zip(sound.T, grid.T, ("Left ear", "Right ear"), strict=True):
            wave.axvspan(*spans[target], color=COLOURS[1], alpha=0.12, lw=0)
            low, high = np.minimum.reduceat(ear, starts), np.maximum.reduceat(ear, starts)
            wave.fill_between(starts / RATE_HZ, low, high, color=COLOURS[0], lw=0.5)
            wave.plot(
                pulses_s,
                np.zeros_like(pulses_s),
                "^k",
                ms=3,
                transform=wave.get_xaxis_transform(),
                clip_on=False,
                in_layout=False,
            )
            trigger = "; ▲ trigger" if len(pulses_s) else ""
            wave.set(title=name, xlabel=f"Time (s); the target is shaded{trigger}")
            shown = [(target, "target", COLOURS[1]), (int(target == 0), "reference", MUTED)][: len(spans)]
            for index, label, colour in shown[::-1]:
                _draw_spectrum(
                    spectrum,
                    ear[round(spans[index][0] * RATE_HZ) : round(spans[index][1] * RATE_HZ)],
                    label,
                    colour,
                )
            spectrum.set(xscale="log", xlim=(50, 20_000), xlabel="Frequency (Hz)")
            ticks = [100, 300, 1000, 3000, 10_000]
            spectrum.set_xticks(ticks, list(map(str, ticks)))
        top = max(line.get_ydata().max() for axes in grid[1] for line in axes.lines)
        grid[0, 0].set_ylabel("Pressure (Pa)")
        grid[1, 0].set(ylabel="Level in each bin (dB SPL)", ylim=(top - SPECTRUM_RANGE_DB, top + 5))
        grid[1, 1].legend()
    return drawing


def _draw_spectrum(axes: Axes, samples: NDArray, label: str, colour: str) -> None:
    rms_pa = np.abs(np.fft.rfft(samples, norm="forward")) * math.sqrt(2)
    levels = db_spl(1) + 20 * np.log10(np.maximum(rms_pa, 1e-15))
    axes.plot(
        np.fft.rfftfreq(len(samples), 1 / RATE_HZ), levels, color=colour, lw=0.7, alpha=0.85, label=label
    )
