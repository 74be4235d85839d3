"""The table of predictions: a row for each ear and for both, in each condition."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hearsteer.speech.listener import Measurement, material_name
from hearsteer.speech.measured.norms import (
    GERMAN_MATRIX,
    GOETTINGEN,
    NOISES,
    USUAL_NOISE_DB_SPL,
    Norms,
    known_test,
)
from hearsteer.speech.measured.typical import OLDENBURG, Typical
from hearsteer.speech.person import weighing
from hearsteer.speech.person.curves import (
    BOTH,
    DISTORTION,
    LOSSES,
    ONLY_STATIONARY,
    QUIET,
    Conditions,
    uncertainty_db,
)
from hearsteer.speech.person.people import People

logger = logging.getLogger("hearsteer")
Z_95 = 1.96
OTHER_TEST_SD_DB = 1.0  # assumed: tests differ somewhat in what a given loss costs
BORROWED_NORM_SD_DB = 3.0  # assumed: about the range of the matrix tests' norms
SURE_DB_HL = 100  # some audiometers end here, so a lower limit trusts no higher threshold
UNBOUNDED_DB_SPL = 300
VISIBLE_DB = 0.05  # in a result that is printed to 0.1 dB
FAR_SDS = 4  # of a measured SRT from the audiogram's prediction
NOISE_NAMES = {"icra1": "stationary", "olnoise": "stationary", "icra5-250": "fluctuating"}

Handed = tuple[int, int, Measurement]  # person, side and SRT


class _Srts(NamedTuple):
    """Measured ones, as arrays."""

    measured: weighing.Measured
    usual: NDArray  # its noise level was not stated
    names: NDArray
    has_norm: NDArray
    usable: NDArray


def prediction_table(
    people: People,
    norms: Norms,
    noises: Sequence[str] = NOISES,
    levels_db_spl: Sequence[float] = (),
    handed: Sequence[Handed] = (),
    typical: Typical = OLDENBURG,
) -> dict[str, NDArray]:
    srts = _as_arrays(handed, norms)
    asked, row_of_srt = _conditions(people, norms, noises, levels_db_spl, srts)
    person, side, gain = asked.person, asked.side, typical.summation_db

    doubt = 0.0 if norms.name == GOETTINGEN.name else OTHER_TEST_SD_DB

    def losses_of(air: NDArray) -> NDArray:
        return typical.losses_db(air, people.bone, people.ages)

    def scatter(losses: NDArray) -> NDArray:
        return typical.sd_db(losses[..., DISTORTION], people.ages)

    def limit(air: NDArray, sds: float) -> NDArray:
        """All losses move together, so a limit follows the knee, and never falls as an ear worsens."""
        own = losses_of(air)
        return asked.srts_db_spl((own + sds * weighing.limit_steps_db(scatter(own), doubt))[person], gain)

    losses = losses_of(people.air)
    unmeasured = asked.srts_db_spl(losses[person], gain)
    below = unmeasured - limit(np.minimum(people.best_air, SURE_DB_HL), -Z_95)
    above = limit(people.highest_air, Z_95) - unmeasured
    unheard, at_least = people.no_response[person, side], np.zeros(len(person), bool)
    at_worst = asked.take(unheard).srts_db_spl(losses_of(people.highest_air)[person[unheard]], gain)
    at_least[unheard] = (at_worst > unmeasured[unheard] + VISIBLE_DB) | (above[unheard] > UNBOUNDED_DB_SPL)
    above[above > UNBOUNDED_DB_SPL] = np.inf
    at_most = np.asarray((people.best_air < people.air).any((1, 2)))[person] & ~at_least
    if at_most.any():
        at_best = asked.take(at_most).srts_db_spl(losses_of(people.best_air)[person[at_most]], gain)
        at_most[at_most] = at_best < unmeasured[at_most] - VISIBLE_DB

    predicted, sources = unmeasured.copy(), np.zeros(len(people), int)
    is_far = np.zeros(len(people), bool)
    if srts.usable.any():
        used = weighing.Measured(srts.measured.conditions.take(srts.usable), *_without_conditions(srts))
        np.bitwise_or.at(sources, used.conditions.person, 1 << used.conditions.noise)
        rows, prior = np.flatnonzero(sources[person]), weighing.covariances(scatter(losses), doubt)
        some, whose = asked.take(rows), person[rows]
        before = weighing.predictive_sds_db(some, losses[whose], prior[whose], gain)
        own = used.conditions.person
        misses = used.srts_db_spl - used.conditions.srts_db_spl(losses[own], gain)
        sds = np.hypot(
            weighing.predictive_sds_db(used.conditions, losses[own], prior[own], gain), used.doubt_db
        )
        may_be_worse = people.no_response[own, used.conditions.side] & (misses > 0)
        is_far[own[(np.abs(misses) > FAR_SDS * sds) & ~may_be_worse]] = True
        losses, posterior = weighing.weighed(losses, prior, used, gain)
        narrowing = weighing.predictive_sds_db(some, losses[whose], posterior[whose], gain) / before
        predicted[rows] = some.srts_db_spl(losses[whose], gain)
        # A surprise widens an interval only as far as it has moved that prediction.
        narrowing = np.minimum(narrowing, np.hypot(1, (predicted - unmeasured)[rows] / before))
        below[rows] *= narrowing
        above[rows] *= narrowing
        # Nor is it a reason to expect better than normal hearing.
        inferred = np.setdiff1d(rows, row_of_srt[srts.usable])
        inferred = inferred[is_far[person[inferred]] | (narrowing[np.searchsorted(rows, inferred)] > 1)]
        normal_air = np.minimum(people.air, 0)
        normal = asked.srts_db_spl(losses_of(normal_air)[person], gain)
        predicted[inferred] = np.maximum(predicted, np.minimum(normal, unmeasured))[inferred]
        below[inferred] = np.minimum(below, predicted - limit(normal_air, -Z_95))[inferred]
    borrowed = np.array([noise not in norms.known_db for noise in NOISES])[asked.noise]
    below, above = (np.hypot(part, Z_95 * BORROWED_NORM_SD_DB * borrowed) for part in (below, above))

    raised = asked.raised_by_db(losses[person])
    level = np.where(asked.noise == QUIET, np.nan, asked.noise_db_spl)
    distortion = _of_side(losses[..., DISTORTION] + losses[..., ONLY_STATIONARY], person, side)
    noise_lists = [
        " and ".join(name for bit, name in enumerate(NOISES) if code >> bit & 1) for code in range(8)
    ]
    measured, measured_loss, measured_test = _beside(srts, row_of_srt, len(person), norms, losses, gain)
    return {
        "listener": people.listeners[person],
        "ear": people.sides[person, side],
        "visit": people.visits[person],
        "material": np.full(len(person), norms.name, object),
        "noise": np.array(NOISES, object)[asked.noise],
        "noise_db_spl": level + raised,
        "srt_db_spl": predicted + raised,
        "low_db_spl": predicted + raised - below,
        "high_db_spl": predicted + raised + above,
        "srt_db_snr": predicted - level,
        "loss_db": predicted - _normal(asked, gain),
        "distortion_db": distortion,
        "uncertainty_db": uncertainty_db(distortion),
        "pta4_db_hl": _of_side(people.air[..., 1:].mean(-1), person, side),
        "no_response": unheard,
        "at_least": at_least,
        "at_most": at_most,
        "from_audiogram_db_spl": unmeasured,
        "corrected_from": np.array([text or None for text in noise_lists], object)[sources[person]],
        "measured_db_spl": measured,
        "measured_loss_db": measured_loss,
        "measured_material": measured_test,
        "far_from_audiogram": is_far[person],
    }


def _without_conditions(srts: _Srts) -> list[NDArray]:
    measured = srts.measured
    return [values[srts.usable] for values in (measured.srts_db_spl, measured.material, measured.doubt_db)]


def _of_side(values: NDArray, person: NDArray, side: NDArray) -> NDArray:
    """Both ears together have the better one's."""
    return np.column_stack([values, values.min(1)])[person, side]


def _normal(conditions: Conditions, summation_db: float) -> NDArray:
    return conditions.srts_db_spl(np.zeros((len(conditions.person), *LOSSES)), summation_db)


def _as_arrays(handed: Sequence[Handed], norms: Norms) -> _Srts:
    if other := sorted({item.noise for _, _, item in handed} - {*NOISES, *NOISE_NAMES}):
        logger.warning(f"SRTs are left out unless their noise is {', '.join(NOISES)}: {', '.join(other)}.")
    kept = [(person, side, item) for person, side, item in handed if item.noise not in other]
    person, side = np.array([row[:2] for row in kept], int).reshape(-1, 2).T
    items = [item for _, _, item in kept]
    noise = np.array([NOISES.index(NOISE_NAMES.get(item.noise, item.noise)) for item in items], int)
    level = np.array([item.noise_db_spl or 0.0 for item in items])
    usual = np.array([not item.level_stated for item in items], bool)
    conditions = Conditions.in_test(norms, person, side, noise, level, usual)
    given = np.array([material_name(item) or norms.name for item in items], object)
    names, material, doubt = given.copy(), np.zeros(len(items), int), np.zeros(len(items))
    has_norm, usable = np.ones(len(items), bool), np.ones(len(items), bool)
    if any(item.material is None for item in items):
        logger.warning(f"Some SRTs do not name their material. They are taken to be for '{norms.name}'.")
    for number, name in enumerate(dict.fromkeys(given.tolist())):
        rows, own = given == name, known_test(name)
        material[rows] = number
        if name.casefold() == norms.name.casefold() or (own and own.name == norms.name):
            names[rows] = norms.name
            continue
        its = Conditions.in_test(own or GERMAN_MATRIX, person, side, noise, level, usual)
        for field in ("raised", "normal_flat_db_spl", "normal_rising_db"):
            getattr(conditions, field)[rows] = getattr(its, field)[rows]
        has_norm[rows] = np.array([bool(own and one in own.known_db) for one in NOISES])[noise[rows]]
        doubt[rows] = np.where(has_norm[rows], OTHER_TEST_SD_DB, BORROWED_NORM_SD_DB)
        if not own:
            usable[rows] = matrix = _is_matrix(items[rows.argmax()])
            outcome = "count little, as those of some matrix test" if matrix else "are shown, and not used"
            logger.warning(
                f"'{name}' has no norms, so its SRTs {outcome}. Give yours with --test and --norm."
            )
    measured = weighing.Measured(conditions, np.array([item.srt_db_spl for item in items]), material, doubt)
    return _Srts(measured, usual, names, has_norm, usable)


def _is_matrix(item: Measurement) -> bool:
    """The booth's sentences are. Of a mere name, nothing is known unless it says so."""
    name = str(material_name(item)).casefold()
    return not isinstance(item.material, str) or name.startswith(("piper-", "espeak-")) or "matrix" in name


def _conditions(
    people: People, norms: Norms, noises: Sequence[str], levels_db_spl: Sequence[float], srts: _Srts
) -> tuple[Conditions, NDArray]:
    """Those asked for and, unless levels were, those measured. With them, each SRT's row or else -1."""
    own, codes = srts.measured.conditions, [NOISES.index(noise) for noise in noises]
    wanted = np.array(levels_db_spl or [USUAL_NOISE_DB_SPL], float)
    levels = np.unique(np.r_[-np.inf, wanted, own.noise_db_spl])
    shape = (len(people), BOTH + 1, len(NOISES), len(levels))
    pairs = {(code, level) for code in codes for level in ([-np.inf] if code == QUIET else wanted)}
    offsets = [code * len(levels) + np.searchsorted(levels, level) for code, level in sorted(pairs)]
    keys = (np.flatnonzero(people.sides != "")[:, None] * len(NOISES) * len(levels) + offsets).ravel()
    own_keys = np.ravel_multi_index(
        (own.person, own.side, own.noise, np.searchsorted(levels, own.noise_db_spl)), shape
    )
    if len(own_keys) and not levels_db_spl:
        keys = np.union1d(keys, own_keys[np.isin(own.noise, codes)])
    rows = np.searchsorted(keys, own_keys) % len(keys)
    person, side, noise, place = np.unravel_index(keys, shape)
    usual = ~np.isin(keys, own_keys[~srts.usual]) & (not levels_db_spl)
    return Conditions.in_test(norms, person, side, noise, levels[place], usual), np.where(
        keys[rows] == own_keys, rows, -1
    )


def _beside(
    srts: _Srts, rows: NDArray, count: int, norms: Norms, ears: NDArray, summation_db: float
) -> tuple[NDArray, ...]:
    """Each row's mean measured SRT, its loss and its material. The predicted test's go before any other's."""
    names, shown = np.full(count, None, object), rows >= 0
    for chosen in (shown, shown & (srts.names == norms.name)):
        names[rows[chosen]] = srts.names[chosen]
    shown &= names[rows] == srts.names
    measured = srts.measured.srts_db_spl
    losses = np.where(srts.has_norm, measured - _normal(srts.measured.conditions, summation_db), np.nan)
    measured = measured + srts.measured.conditions.raised_by_db(ears[srts.measured.conditions.person])
    repeats = np.bincount(rows[shown], minlength=count)
    with np.errstate(invalid="ignore"):
        return *(
            np.bincount(rows[shown], values[shown], count) / repeats for values in (measured, losses)
        ), names
