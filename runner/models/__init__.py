"""Built-in listener models: one function per module, under the module's name."""

from typing import Any, Protocol

from numpy.typing import NDArray

# What a model can ask for, beside its parameters, the stimulus's settings and the condition's fields.
PROVIDED = {"level", "alternatives", "guess_rate"}
LEVEL_UNITS = {"binaural": "dB", "roex": "dB", "weibull": "dB"}  # the others take any
CITATIONS = {"binaural": "Encke and Dietz 2022, as extended by Dietze et al. 2024"}  # for a paper's methods
LEVEL_SIGN = "level_sign"  # handed over as -1 where a lower level is the easier one


class Model(Protocol):
    def __call__(self, **wanted: Any) -> NDArray:
        """d' or the probability of a correct answer, without lapses.

        `level` and the parameters are arrays that broadcast together. All else is a single value.
        """
