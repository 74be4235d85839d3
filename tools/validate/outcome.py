"""Test values that follow from the equations of Müller et al. (2025), and the word test's intervals."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from hearsteer.outcome import PUBLISHED, word_test_interval
from tools.findings import Finding

# Age, bone conduction and best unaided score: the prediction, and half its interval.
PREDICTIONS = {
    (47, 28, 88.5): "82.132 ± 15.0",
    (30, 20, 100): "88.163 ± 15.5",
    (60, 35, 80): "76.049 ± 15.3",
    (70, 45, 70): "69.105 ± 16.4",
    (27, 3.75, 100): "89.496 ± 17.0",
    (78, 50, 60): "62.601 ± 17.6",
}
WORD_TEST = {  # exact, then Wilson's
    50: "27.2–72.8 32.9–67.1",
    70: "45.7–88.1 51.8–83.5",
    80: "56.3–94.3 62.4–90.6",
    95: "75.1–99.9 80.6–98.9",
    100: "83.2–100.0 88.3–100.0",
}


def check(data: Path) -> Iterator[Finding]:
    for patient, expected in PREDICTIONS.items():
        [score], [half] = PUBLISHED.predict(np.array([patient]))
        found = f"{score:.3f} ± {half:.1f}"
        yield Finding(f"prediction for {patient}", found, expected, found == expected)
    for measured, expected in WORD_TEST.items():
        intervals = (word_test_interval(measured, method=method) for method in ("exact", "wilson"))
        found = " ".join(f"{low:.1f}–{high:.1f}" for low, high in intervals)
        yield Finding(f"word test at {measured} %", found, expected, found == expected)
