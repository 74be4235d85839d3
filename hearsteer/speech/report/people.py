"""People's predicted SRTs: the summary, and the figures that show everyone."""

from typing import TYPE_CHECKING

import numpy as np

from hearsteer.speech.listener import ear_name
from hearsteer.speech.measured.norms import NOISES, USUAL_NOISE_DB_SPL
from hearsteer.speech.person.api import Predictions
from hearsteer.speech.report.summaries import Summary, condition, decibels, without_empty_columns

if TYPE_CHECKING:
    from hearsteer.io.page.page import Page

MOST_ROWS, MOST_INTERVALS, MOST_VECTOR_POINTS = 300, 60, 3000
MOST_NAMED = 10
COLUMNS = [
    "Ear",
    "Noise",
    "SRT (dB SPL)",
    "95 % interval",
    "SRT (dB SNR)",
    "Loss (dB)",
    "Measured (dB SPL)",
]
EVIDENCE = (
    "Stationary noise was checked on 581 people (Oldenburg Hearing Health Record, Jafri et al. 2025), and "
    "quiet and fluctuating noise on only 18 ears."
)
AT_LEAST = "≥ No response is a bound, so the SRT is at least this."
AT_MOST = "≤ Tones were heard at the booth's lowest level, so the SRT may be lower."


def of_people(found: Predictions) -> Summary:
    norms, columns = found.norms, found.columns
    rows = []
    for row in found.rows(MOST_ROWS):
        low, high = decibels(row["low_db_spl"]), row["high_db_spl"]
        sign = "≥ " if row["at_least"] else "≤ " if row["at_most"] else ""
        other = row["measured_material"] not in (None, norms.name)
        rows.append(
            [
                ear_name(row["listener"], row["ear"], row["visit"]),
                condition(row["noise"], row["noise_db_spl"] and round(row["noise_db_spl"], 1)),
                sign + decibels(row["srt_db_spl"]),
                f"{low} or more" if np.isinf(high) else f"{low} to {decibels(high)}",
                *(text and sign + text for text in map(decibels, (row["srt_db_snr"], row["loss_db"]))),
                decibels(row["measured_db_spl"]) + (f" ({row['measured_material']})" if other else ""),
            ]
        )
    remarks = [
        f"Test: {norms.name}. Norms: {norms.source}. The loss counts from normal hearing.",
        EVIDENCE,
    ]
    if borrowed := [noise for noise in NOISES if noise not in norms.known_db and noise in columns["noise"]]:
        remarks.append(
            f"This test has no norm for {' or '.join(borrowed)}. It is borrowed from the German matrix test, "
            "and the intervals are wider. Give yours with --norm."
        )
    if norms.raises_noise and np.any(columns["noise_db_spl"] > USUAL_NOISE_DB_SPL):
        remarks.append("Unless you give --noise-level, this test's noise is raised to an ear's SRT in quiet.")
    if columns["corrected_from"].astype(bool).any():
        remarks.append("Measured SRTs are weighed in, so they are no test of the prediction beside them.")
    if far := list(dict.fromkeys(columns["listener"][columns["far_from_audiogram"]])):
        who = ", ".join(far) if len(far) <= MOST_NAMED else f"{len(far)} listeners (`far_from_audiogram`)"
        remarks.append(
            f"A measured SRT is far from what the audiogram predicts: {who}. It is believed, and moves "
            "that listener's other predictions. Check its unit, ear and noise level."
        )
    if columns["at_least"].any():
        remarks.append(AT_LEAST)
    if columns["at_most"].any():
        remarks.append(AT_MOST)
    if len(found) > MOST_ROWS:
        remarks.append(f"A summary has the first {MOST_ROWS} of {len(found):,} rows, and a CSV file all.")
    return Summary("Predicted speech recognition", *without_empty_columns(COLUMNS, rows), remarks)


def add_people(page: "Page", found: Predictions) -> None:
    """Everyone's loss against the pure-tone average and, where SRTs were measured, against those."""
    from hearsteer.io.page.plots import MUTED, panels, series

    columns = found.columns
    noises = [noise for noise in NOISES if noise in columns["noise"]]
    sides = [side for side in ("left", "right", "both", "unspecified") if side in columns["ear"]]
    loss, srt = columns["loss_db"], columns["srt_db_spl"]
    few = len(found) <= MOST_INTERVALS * len(noises)
    dots = {
        "markersize": 4 if few else 2,
        "alpha": 1 if few else 0.5,
        "rasterized": len(found) > MOST_VECTOR_POINTS,
    }
    with panels(len(noises), row_in=2.5, sharex=True) as (drawing, grid):
        for noise, axes in zip(noises, grid, strict=True):
            for index, side in enumerate(sides):
                rows = (columns["noise"] == noise) & (columns["ear"] == side)
                x, style = columns["pta4_db_hl"][rows], series(index) | {"linestyle": "none"}
                axes.plot(x, loss[rows], label=side, **style, **dots)
                if few:
                    ends = ((columns[f"{end}_db_spl"] - srt + loss)[rows] for end in ("low", "high"))
                    axes.vlines(x, *ends, color=style["color"], linewidth=0.8)
            axes.set(title=noise.capitalize(), xlabel="PTA4 (dB HL)")
        grid[0].set_ylabel("Predicted loss for speech (dB)")
        if sides != ["unspecified"]:
            handles, _ = grid[0].get_legend_handles_labels()
            names_of_ears = [f"{side} ear{'s' if side == 'both' else ''}" for side in sides]
            drawing.legend(handles, names_of_ears, loc="outside upper center", ncols=len(sides))
    caption = (
        "Everyone's predicted SRT above that of normal hearing. Both ears stand at the better one's PTA4."
    )
    names = ("listener", "ear", "visit", "noise", "noise_db_spl", "pta4_db_hl", "loss_db")
    page.figure(
        drawing,
        caption + (" Lines are 95 % prediction intervals, where these have two ends." if few else ""),
        "predicted-loss",
        {name: columns[name].tolist() for name in names},
    )

    measured, expected = columns["measured_loss_db"], loss + columns["from_audiogram_db_spl"] - srt
    if noises := [noise for noise in noises if np.isfinite(measured[columns["noise"] == noise]).any()]:
        with panels(len(noises), row_in=2.5) as (drawing, grid):
            for noise, axes in zip(noises, grid, strict=True):
                rows = (columns["noise"] == noise) & np.isfinite(measured)
                axes.axline((expected[rows][0],) * 2, slope=1, color=MUTED, linewidth=0.8)
                axes.plot(expected[rows], measured[rows], "o", **dots)
                axes.set(title=noise.capitalize(), xlabel="Loss from the audiogram alone (dB)")
            grid[0].set_ylabel("Measured loss (dB)")
        page.figure(
            drawing, "Listeners above the line did worse than is typical of their audiogram.", "measured-loss"
        )
