"""An ear's SRT: from its audiogram, then corrected for distortion (Kollmeier et al. 2016)."""

import logging
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from hearsteer.speech.batch import Case, simulate_all, with_material
from hearsteer.speech.cohort import Ear
from hearsteer.speech.database import NOISES, UNCERTAINTIES_DB, Database, load_database
from hearsteer.speech.interpolation import (
    interpolated_curve,
    misfit_db,
    nearest_first,
    neighbours,
    uncertainty_costs_db,
)
from hearsteer.speech.listener import Measurement, check_levels
from hearsteer.speech.material import QUIET, Material, MaterialId, load_material
from hearsteer.speech.uncertainty import UncertaintyFit, fit_uncertainty
from runner.errors import InputError, suggest

logger = logging.getLogger("hearsteer")
METHODS = ("interpolation", "simulation")
CORRECTIONS = ("none", "typical", "individual", "fitted")
MOST_MISFIT_DB = 15  # about the step from one standard audiogram to the next

Question = tuple[Ear, str, float | None]  # an ear, a noise and its level


@dataclass(frozen=True)
class Prediction:
    listener: str
    ear: str
    noise: str
    noise_db_spl: float | None
    srt_db_spl: float
    srt_db_snr: float | None
    uncorrected_db_spl: float
    measured_db_spl: float | None
    uncertainty_db: float
    corrected_from: str | None  # the noise whose SRTs gave the uncertainty; None if there is no correction
    clamped: bool  # they asked for an uncertainty outside 0 to 50 dB


@dataclass(frozen=True)
class _Distortion:
    uncertainty_db: float = 0.0
    noise: str | None = None
    clamped: bool = False


class Predictor:
    """Holds a database and a material together, and remembers what it has simulated.

    Without a `material`, it is the database's. SRTs that were measured with other material are refused,
    unless `other_material` is set.
    """

    def __init__(
        self,
        database: Database | str | Path | None = None,
        material: Material | str | Path | None = None,
        *,
        other_material: bool = False,
        seed: int = 0,
        scheduler: str | None = None,
    ) -> None:
        self._database, self._given = (
            load_database(database),
            None if material is None else load_material(material),
        )
        self.other_material, self.seed, self.scheduler = other_material, seed, scheduler
        self.material_id = self._given.id if self._given else self._database.material
        self.notes: list[str] = []  # each has been given as a warning too
        self._simulated: dict[tuple, float] = {}
        self._compared: set[str] = set()

    @property
    def has_database(self) -> bool:
        return self._database.material.matches(self.material_id)

    @cached_property
    def database(self) -> Database:
        self._database.check_material(self.material_id, "the prediction is for")
        return self._database

    @cached_property
    def material(self) -> Material:
        if self._given:
            return self._given
        try:
            material = load_material(self.material_id.name)
        except InputError as error:
            raise InputError(f"Give the database's material with --material. {error}") from None
        self._database.check_material(material.id, "this machine has")
        return material

    def predict(
        self,
        questions: Sequence[Question],
        method: str | None = None,
        correction: str = "none",
        *,
        cohort: Sequence[Ear] = (),
        calibration_noise: str | None = None,
        held_out: bool = False,
    ) -> list[Prediction]:
        """`typical` learns from the `cohort`, without the listener in question. `individual` and `fitted`
        use the ear's SRTs in another noise, or else, unless `held_out`, in the same.
        """
        method = method or (
            "simulation" if correction == "fitted" else default_method(ear for ear, _, _ in questions)
        )
        for value, known in ((method, METHODS), (correction, CORRECTIONS)):
            if value not in known:
                raise InputError(f"'{value}' is not known. {suggest(value, known)}")
        questions = [
            (ear, QUIET, None) if noise == QUIET or level is None else (ear, noise, level)
            for ear, noise, level in questions
        ]
        for _, _, level in questions:
            check_levels(level)
        self.check_measurements([*(ear for ear, _, _ in questions), *cohort])
        method = "simulation" if correction == "fitted" else method
        uncorrected = self._uncorrected(questions, method)
        if correction == "none":
            distortions = [_Distortion()] * len(questions)
        elif correction == "typical":
            distortions = self._typical(questions, method, cohort, calibration_noise)
            if not held_out and not all(item.noise for item in distortions):
                self.note("Some ears are not corrected: the typical correction needs other listeners' SRTs.")
        else:
            usable = NOISES if correction == "individual" else None
            sources = [_source(ear, noise, usable, held_out) for ear, noise, _ in questions]
            pairs = [(ear, source) for (ear, _, _), source in zip(questions, sources, strict=True)]
            distortions = (
                self._individual(pairs, method) if correction == "individual" else self._fitted(pairs)
            )
            if not held_out and (lacking := {ear.name for ear, source in pairs if not source}):
                self.note(f"Ears that are not corrected, for want of an SRT in noise: {len(lacking)}.")

        if correction in ("typical", "individual") and not held_out:
            ears = [*(ear for ear, _, _ in questions), *cohort]
            if unused := {item.noise for ear in ears for item in ear.measurements} - {QUIET, *NOISES}:
                self.note(
                    f"The {correction} correction uses only SRTs in {' and '.join(NOISES)} noise, "
                    f"and leaves out those in: {', '.join(sorted(unused))}."
                )

        if correction == "fitted":
            srts = self._simulate(questions, [item.uncertainty_db for item in distortions])
        else:
            srts = [
                srt + self._cost_db(noise, item.uncertainty_db)
                for srt, (_, noise, _), item in zip(uncorrected, questions, distortions, strict=True)
            ]
        return [_prediction(*row) for row in zip(questions, srts, uncorrected, distortions, strict=True)]

    def check_measurements(self, ears: Iterable[Ear]) -> None:
        own = self.material_id
        for material in {item.material for ear in ears for item in ear.measurements}:
            if material is None:
                self.note(f"Some SRTs do not name their material. They are taken to be for '{own.name}'.")
            elif not _is_same(material, own):
                name = material if isinstance(material, str) else material.name
                other = "another version of it" if name == own.name else f"'{name}'"
                problem = (
                    f"The prediction is for the material '{own.name}', but SRTs were measured with {other}."
                )
                if not self.other_material:
                    raise InputError(
                        f"{problem} Give that with --material, and for interpolation or correction its "
                        "own --database (see `hearsteer speech database`). Or accept an offset with "
                        "--other-material."
                    )
                self.note(f"{problem} Expect an offset, and corrections that do not transfer.")

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)
            logger.warning(text)

    def _uncorrected(self, questions: Sequence[Question], method: str) -> list[float]:
        if method == "simulation":
            return self._simulate(questions, [0.0] * len(questions))
        self._note_misfits(questions)
        return [
            float(interpolated_curve(self.database, ear.thresholds_db_hl, noise).srt_db_spl(level))
            for ear, noise, level in questions
        ]

    def _note_misfits(self, questions: Sequence[Question]) -> None:
        ears = {ear.name: ear for ear, _, _ in questions if ear.name not in self._compared}
        self._compared.update(ears)
        if problem := _unlike_any_standard(ears.values()):
            self.note(problem)

    def _simulate(self, questions: Sequence[Question], uncertainties_db: Sequence[float]) -> list[float]:
        keys = [
            (tuple(ear.thresholds_db_hl.items()), noise, level, value)
            for (ear, noise, level), value in zip(questions, uncertainties_db, strict=True)
        ]
        if new := [key for key in dict.fromkeys(keys) if key not in self._simulated]:
            cases = [Case(dict(key[0]), *key[1:]) for key in new]
            self._simulated |= zip(
                new, simulate_all(cases, self.material, self.seed, self.scheduler), strict=True
            )
        return [self._simulated[key] for key in keys]

    def _cost_db(self, noise: str, uncertainty_db: float) -> float:
        if not uncertainty_db:
            return 0.0
        return float(np.interp(uncertainty_db, UNCERTAINTIES_DB, uncertainty_costs_db(self.database, noise)))

    def _invert(self, noise: str, excess_db: float) -> _Distortion:
        costs = uncertainty_costs_db(self.database, noise)
        return _Distortion(
            float(np.interp(excess_db, costs, UNCERTAINTIES_DB)), noise, not 0 <= excess_db <= costs[-1]
        )

    def _excesses_db(self, measured: Sequence[tuple[Ear, Measurement]], method: str) -> list[float]:
        """Measured less uncorrected SRTs."""
        uncorrected = self._uncorrected(
            [(ear, item.noise, item.noise_db_spl) for ear, item in measured], method
        )
        return [item.srt_db_spl - srt for (_, item), srt in zip(measured, uncorrected, strict=True)]

    def _individual(self, pairs: Sequence[tuple[Ear, list[Measurement]]], method: str) -> list[_Distortion]:
        excesses = iter(self._excesses_db([(ear, item) for ear, source in pairs for item in source], method))
        return [
            self._invert(source[0].noise, float(np.mean([next(excesses) for _ in source])))
            if source
            else _Distortion()
            for _, source in pairs
        ]

    def _fitted(self, pairs: Sequence[tuple[Ear, list[Measurement]]]) -> list[_Distortion]:
        """From the SRT in the loudest noise, which depends least on the audiogram."""
        keys = [
            (tuple(ear.thresholds_db_hl.items()), _loudest(source)) if source else None
            for ear, source in pairs
        ]
        wanted = [key for key in dict.fromkeys(keys) if key]
        task = partial(_fit, seed=self.seed)
        fits = with_material(task, wanted, self.material, label="Uncertainty fits", scheduler=self.scheduler)
        found = {
            key: _Distortion(fit.uncertainty_db, key[1].noise, fit.clamped)
            for key, fit in zip(wanted, fits, strict=True)
        }
        return [found[key] if key else _Distortion() for key in keys]

    def _typical(
        self, questions: Sequence[Question], method: str, cohort: Sequence[Ear], calibration_noise: str | None
    ) -> list[_Distortion]:
        allowed = (
            NOISES if calibration_noise is None else [name for name in NOISES if name == calibration_noise]
        )
        measured = [(ear, item) for ear in cohort for item in ear.measurements if item.noise in allowed]
        if not measured:
            raise InputError(
                f"The typical correction needs a cohort with SRTs in {' or '.join(allowed or NOISES)} noise. "
                "The paper's values were not published."
            )
        # Noise → class → listener → excesses
        classes: dict[str, dict[str, dict[str, list[float]]]] = defaultdict(lambda: defaultdict(dict))
        for (ear, item), excess in zip(measured, self._excesses_db(measured, method), strict=True):
            if math.isfinite(excess):
                classes[item.noise][nearest_first(ear.thresholds_db_hl)[0]].setdefault(
                    ear.listener, []
                ).append(excess)
        noises = [name for name in NOISES if name in classes] or [NOISES[0]]
        return [
            self._of_class(ear, source := noise if noise in noises else noises[0], classes[source])
            for ear, noise, _ in questions
        ]

    def _of_class(self, ear: Ear, noise: str, classes: dict[str, dict[str, list[float]]]) -> _Distortion:
        def of_others(name: str) -> _Distortion | None:
            members = classes.get(name, {}).items()
            excesses = [value for listener, values in members if listener != ear.listener for value in values]
            return self._invert(noise, sum(excesses) / len(excesses)) if excesses else None

        weighted = [(of_others(name), weight) for name, weight in neighbours(ear.thresholds_db_hl).items()]
        filled = [(item, weight) for item, weight in weighted if item and weight]
        if not filled:
            return next(filter(None, map(of_others, nearest_first(ear.thresholds_db_hl))), _Distortion())
        value = sum(item.uncertainty_db * weight for item, weight in filled) / sum(
            weight for _, weight in filled
        )
        return _Distortion(value, noise, any(item.clamped for item, _ in filled))


def usual_questions(
    ear: Ear, noises: Sequence[str] = (), levels_db_spl: Sequence[float] = ()
) -> list[Question]:
    """By default quiet and the database's noises, at 65 dB SPL and wherever this ear was measured."""
    questions: list[Question] = []
    for noise in dict.fromkeys(noises or (QUIET, *NOISES)):
        measured = {
            item.noise_db_spl
            for item in ear.measurements
            if item.noise == noise and item.noise_db_spl is not None
        }
        levels = [None] if noise == QUIET else sorted(set(levels_db_spl) or {65.0, *measured})
        questions += [(ear, noise, level) for level in levels]
    return questions


def _is_same(material: MaterialId | str, own: MaterialId) -> bool:
    return material.casefold() == own.name.casefold() if isinstance(material, str) else own.matches(material)


def _source(ear: Ear, noise: str, usable: Sequence[str] | None, held_out: bool) -> list[Measurement]:
    """The measurements in one noise from which an ear's uncertainty is taken."""
    names = sorted({item.noise for item in ear.measurements} - {QUIET}, reverse=True)
    names = [name for name in names if usable is None or name in usable]
    names = [name for name in names if name != noise] or ([] if held_out else names)
    return [item for item in ear.measurements if item.noise in names[:1]]


def _loudest(source: list[Measurement]) -> Measurement:
    level = max(item.noise_db_spl or 0.0 for item in source)
    srts = [item.srt_db_spl for item in source if item.noise_db_spl == level]
    return Measurement(source[0].noise, level, sum(srts) / len(srts))


def _fit(key: tuple[tuple, Measurement], material: Material, seed: int) -> UncertaintyFit:
    thresholds, item = key
    condition = dict(thresholds), item.noise, item.noise_db_spl
    return fit_uncertainty(
        item.srt_db_spl, *condition, material=material, seed=seed, threads=1, show_progress=False
    )


def _prediction(question: Question, srt: float, uncorrected: float, distortion: _Distortion) -> Prediction:
    ear, noise, level = question
    measured = [
        item.srt_db_spl for item in ear.measurements if (item.noise, item.noise_db_spl) == (noise, level)
    ]
    return Prediction(
        listener=ear.listener,
        ear=ear.side,
        noise=noise,
        noise_db_spl=level,
        srt_db_spl=srt,
        srt_db_snr=None if level is None else srt - level,
        uncorrected_db_spl=uncorrected,
        measured_db_spl=sum(measured) / len(measured) if measured else None,
        uncertainty_db=distortion.uncertainty_db,
        corrected_from=distortion.noise,
        clamped=distortion.clamped,
    )


def default_method(ears: Iterable[Ear]) -> str:
    """Interpolation, which is never used unasked for an ear that it cannot stand for."""
    if problem := _unlike_any_standard({ear.name: ear for ear in ears}.values()):
        raise InputError(f"{problem} To interpolate all the same, name that method.")
    return "interpolation"


def _unlike_any_standard(ears: Iterable[Ear]) -> str | None:
    if not (unlike := [ear.name for ear in ears if misfit_db(ear.thresholds_db_hl) > MOST_MISFIT_DB]):
        return None
    return (
        f"Ears unlike any standard audiogram: {len(unlike)} ({'; '.join(unlike[:6])}"
        f"{'; …' * (len(unlike) > 6)}). Interpolation can miss their SRTs by 20 dB or more, "
        "so predict them by the method 'simulation'."
    )
