"""Fits the steered audiogram's prior: python -m tools.fit_audiogram_prior FOLDER_WITH_NHANES_XPT_FILES"""

import json
import sys
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hearsteer.audiograms import read_audiograms
from runner.procedures.audiometry.prior import POPULATION

FREQUENCIES_HZ = (500, 1000, 2000, 3000, 4000, 6000, 8000)
FILES = ("AUX_I.XPT", "P_AUX.XPT")
COMPONENTS = 10


def nhanes_half(folder: Path, for_prior: bool) -> tuple[NDArray, NDArray]:
    """Complete audiograms as (person, ear, frequency), and who gave every response.

    People with an even number make the prior, and the others test it.
    """
    audiograms = read_audiograms([folder / name for name in FILES])
    levels = audiograms.at(FREQUENCIES_HZ)[:, :2]
    even = np.array([int(float(listener)) % 2 == 0 for listener in audiograms.listeners])
    kept = np.isfinite(levels).all(axis=(1, 2)) & (even == for_prior)
    return levels[kept], ~audiograms.no_response["air"][kept].any(axis=(1, 2))


def main(folder: Path) -> None:
    from sklearn.mixture import GaussianMixture

    levels, _ = nhanes_half(folder, for_prior=True)
    # Each person also counts with the ears swapped. Jitter undoes the 5 dB steps, onto which a fit collapses.
    both = np.concatenate([levels, levels[:, ::-1]]).reshape(2 * len(levels), -1)
    both += np.random.RandomState(0).uniform(-2.5, 2.5, both.shape)
    mixture = GaussianMixture(COMPONENTS, reg_covar=1, n_init=3, max_iter=500, random_state=0).fit(both)
    fields = {
        "source": f"Fitted to {len(levels)} people of NHANES 2015-2016 and 2017-2020 (US CDC, public domain)",
        "frequencies_hz": FREQUENCIES_HZ,
        "shares": mixture.weights_.round(4).tolist(),
        "means": mixture.means_.round(1).tolist(),
        "covariances": mixture.covariances_.round(1).tolist(),
    }
    lines = (
        f"{json.dumps(name)}: {json.dumps(value, separators=(',', ':'))}" for name, value in fields.items()
    )
    POPULATION.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    print(fields["source"])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
