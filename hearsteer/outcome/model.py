"""A model of the aided score with its prediction interval: the published one, or a clinic's."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from hearsteer.io.arguments import checked
from hearsteer.io.files import write_whole
from hearsteer.io.json_file import read_json
from hearsteer.io.records import Rows
from runner.schema import Positive

if TYPE_CHECKING:
    from pandas import DataFrame

MOST_BYTES = 1_000_000
Term = tuple[int, ...]  # the standardised predictors that are multiplied


class Predictor(msgspec.Struct, frozen=True):
    name: str
    mean: float
    sd: Positive
    lowest: float
    highest: float


class Formula(msgspec.Struct, frozen=True):
    """x = intercept + Σ coefficient × term, and the score is 100 / (1 + exp(−slope (x − midpoint)))."""

    intercept: float
    terms: list[Term]
    coefficients: list[float]
    slope: float
    midpoint: float

    def scores(self, z: NDArray) -> NDArray:
        x = np.full(len(z), self.intercept)
        for term, coefficient in zip(self.terms, self.coefficients, strict=True):
            x += coefficient * z[:, term].prod(1)
        return 100 * expit(self.slope * (x - self.midpoint))


class Model(msgspec.Struct, frozen=True, kw_only=True):
    """A model of the aided word score in percent: `PUBLISHED`, or one from `fit` or `load_model`.

    Attributes
    ----------
    name, caution : str
        What the model is, and what to keep in mind when using it.
    names : list of str
        The columns that it needs.
    patients : int
        How many it was fitted to.
    error_sd : float
        The SD of its errors, in percentage points.

    Examples
    --------
    >>> from hearsteer import outcome
    >>> outcome.PUBLISHED.names
    ['age', 'bc_pta4', 'wrs_max']
    """

    format: Literal["hearsteer outcome model"]
    version: Literal[1]
    name: str
    caution: str
    outcome: str
    predictors: list[Predictor]
    formula: Formula
    patients: Annotated[int, msgspec.Meta(ge=2)]
    correlations: list[list[float]]  # of the predictors
    error_sd: float
    t_quantile: float
    no_better_than_chance: bool = False

    def __post_init__(self) -> None:
        count, formula = len(self.predictors), self.formula
        if [len(row) for row in self.correlations] != [count] * count:
            raise ValueError("the correlations do not match the predictors")
        known = all(0 <= index < count for term in formula.terms for index in term)
        if not known or len(formula.terms) != len(formula.coefficients):
            raise ValueError("the terms do not match the predictors and coefficients")

    @property
    def names(self) -> list[str]:
        return [predictor.name for predictor in self.predictors]

    def predict(self, x: NDArray) -> tuple[NDArray, NDArray]:
        """The score, and half the width of its 95 % prediction interval, for rows of predictors."""
        z = (x - [one.mean for one in self.predictors]) / [one.sd for one in self.predictors]
        inverse = np.linalg.pinv(np.reshape(self.correlations, (z.shape[1], z.shape[1])))
        leverage = 1 / self.patients + (z @ inverse * z).sum(1) / (self.patients - 1)
        return self.formula.scores(z), self.t_quantile * self.error_sd * np.sqrt(1 + leverage)

    def equations(self) -> list[str]:
        """The model as lines of text."""
        formula, x = self.formula, f"x = {self.formula.intercept:.4g}"
        for term, coefficient in zip(formula.terms, formula.coefficients, strict=True):
            name = term_name(term, self.names, "z({})")
            x += f" {'−' if coefficient < 0 else '+'} {abs(coefficient):.4g} {name}"
        shift = f"{'+' if formula.midpoint < 0 else '−'} {abs(formula.midpoint):.4g}"
        return [
            f"{self.outcome} = 100 / (1 + exp(−{formula.slope:.4g} (x {shift})))",
            x,
            *(f"z({one.name}) = ({one.name} − {one.mean:.4g}) / {one.sd:.4g}" for one in self.predictors),
        ]

    def to_frame(self) -> "DataFrame":
        """Each predictor's mean, SD and range among the patients fitted, in its own unit."""
        return self._table().to_frame()

    def _repr_html_(self) -> str:
        return self._table()._repr_html_()

    def _table(self) -> Rows:
        return Rows(
            map(msgspec.structs.asdict, self.predictors), [self.name, *self.equations(), self.caution]
        )

    @checked
    def save(self, path: str | Path) -> None:
        """Write the model as JSON, for `load_model`."""
        write_whole(Path(path), msgspec.json.format(msgspec.json.encode(self)) + b"\n")


def term_name(term: Term, names: list[str], form: str = "{}") -> str:
    factors = [form.format(names[index]) for index in dict.fromkeys(term)]
    return " × ".join(factors) + ("²" if len(term) > len(factors) else "")


@checked
def load_model(path: str | Path) -> Model:
    """Open a saved model.

    Parameters
    ----------
    path : path
        A JSON file from `Model.save` or from `hearsteer outcome fit --save`.

    Returns
    -------
    Model

    Examples
    --------
    >>> from hearsteer import outcome
    >>> outcome.PUBLISHED.save("model.json")
    >>> outcome.load_model("model.json").patients
    20
    """
    return read_json(path, Model, "no model saved by 'hearsteer outcome fit'", MOST_BYTES)


def _published() -> Model:
    predictors = [
        Predictor("age", 47.0, 16.1, 27, 78),
        Predictor("bc_pta4", 28.0, 10.1, 3.75, 50),
        Predictor("wrs_max", 88.5, 12.3, 60, 100),
    ]
    per_unit = list(zip((-0.2809, -0.0795, 0.1957), predictors, strict=True))
    intercept = 79.614 + math.fsum(weight * one.mean for weight, one in per_unit)
    return Model(
        format="hearsteer outcome model",
        version=1,
        name="Müller et al. (2025)",
        caution="An unvalidated estimate from 20 adults at one centre, and no basis for deciding candidacy. "
        "The interval is reconstructed from the published standard errors.",
        outcome="wrs65",
        predictors=predictors,
        formula=Formula(
            intercept, [(0,), (1,), (2,)], [weight * one.sd for weight, one in per_unit], 0.063, 57.2941
        ),
        patients=20,
        # Implied by the standard errors
        correlations=[[1, 0.50, -0.45], [0.50, 1, -0.37], [-0.45, -0.37, 1]],
        error_sd=6.9,
        t_quantile=2.12,
    )


PUBLISHED = _published()
