"""A listener's attenuation and distortion, from measured or from simulated SRTs."""

import logging
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from hearsteer.io.arguments import checked
from hearsteer.io.ids import id_key
from hearsteer.io.records import Record, Records
from hearsteer.speech.fade.batch import Case, simulate_all
from hearsteer.speech.listener import NORMAL, Measurement, material_name
from hearsteer.speech.materials.material import DEFAULT, QUIET, Material, load_material
from hearsteer.speech.measured.cohort import Ear
from hearsteer.speech.measured.measurements import warn_of_repeats
from hearsteer.speech.measured.norms import TESTS, known_test
from hearsteer.speech.measured.occasions import Measured, refuse_pooled_visits
from hearsteer.speech.plomp.curve import PlompCurve, fit_plomp
from hearsteer.speech.plomp.database import NOISE_LEVELS_DB_SPL, NOISES, load_database
from runner.errors import InputError, suggest
from runner.inference.plomp_curve import NORMAL_SNRS_DB, usual_power
from runner.progress import progress

logger = logging.getLogger("hearsteer")
LEAST_RISE_DB, CLEAR_RISE_DB = 2, 8  # of the SRT over its flat part
LEVELS_FOR_POWER = 4  # with fewer, a free exponent would leave no residual
NOT_NAMED = "not named"
NO_RISE = "no noise raised the SRT enough to tell A from D. Add a louder one"
NO_FLAT = "no SRT lies on the flat part, so A is unknown. Add one in quiet"


@dataclass(frozen=True)
class Losses(Record):
    listener: str
    ear: str
    noise: str
    material: str
    attenuation_db: float  # NaN if the SRTs and the norms do not determine it
    distortion_db: float
    curve: PlompCurve
    normal: PlompCurve
    power_fitted: bool
    caution: str
    noise_db_spl: list[float | None]  # None is quiet
    srts_db_spl: list[float]

    @property
    def has_flat_part(self) -> bool:
        """Whether the SRTs determine it."""
        return NO_FLAT not in self.caution

    @property
    def has_rising_part(self) -> bool:
        """Whether the SRTs determine it."""
        return NO_RISE not in self.caution

    def _rows(self) -> Sequence[dict[str, object]]:
        (row,) = super()._rows()
        del row["curve"], row["normal"]
        return [row | msgspec.structs.asdict(self.curve)]


@checked
def measured_losses(
    measurements: Iterable[Measured],
    *,
    power: float | None = None,
    normal_quiet_db_spl: float | None = None,
    normal_snr_db: float | None = None,
    test: str | None = None,
) -> Records[Losses]:
    """Split measured SRTs into Plomp's attenuation A and distortion D.

    Parameters
    ----------
    measurements : list
        From `read_measurements`. SRTs in quiet join those in every noise.
    power : float, optional
        The exponent P, at most 1. A lower one softens the knee. By default it is fitted from four
        noise levels on, and else the noise's usual one.
    normal_quiet_db_spl : float, optional
        Normal hearing's SRT in quiet, in dB SPL. By default, the norm of the test that an SRT names.
    normal_snr_db : float, optional
        Normal hearing's SRT in the noise, in dB SNR. By default, that test's norm too.
    test : str, optional
        The test of SRTs that name none, such as "matrix-de". Without it they have no norms.

    Returns
    -------
    list of Losses
        One for each listener, ear, material and noise. `attenuation_db` or `distortion_db` is NaN
        if the SRTs do not determine it or the test lacks the norm, and `caution` then says why.

    Examples
    --------
    >>> from hearsteer import speech
    >>> from pathlib import Path
    >>> _ = Path("srts.csv").write_text("noise,noise_db_spl,srt_db_spl\\nquiet,,40\\nstationary,75,72")
    >>> round(speech.measured_losses(speech.read_measurements("srts.csv"), test="matrix-de")[0].distortion_db)
    4
    """
    if not all(map(math.isfinite, (normal_quiet_db_spl or 0, normal_snr_db or 0))):
        raise InputError("Normal hearing's SRTs must be numbers.")
    usual = None if test is None else known_test(test)
    if usual is None and test is not None:
        raise InputError(
            f"No norms are known for the test '{test}'. {suggest(str(test), TESTS)} "
            "Or give --normal-quiet and --normal-snr."
        )
    ears: dict[tuple[str, str, str], list[Measurement]] = {}
    spellings: dict[str, str] = {}
    for listener, side, item in measurements:
        material = material_name(item) or NOT_NAMED
        listener, material = (spellings.setdefault(id_key(name), name) for name in (listener, str(material)))
        ears.setdefault((listener, side, material), []).append(item)
    noises = sorted({item.noise for items in ears.values() for item in items} - {QUIET})
    if normal_snr_db is not None and len(noises) > 1:
        raise InputError(
            f"Normal hearing's SNR differs between noises, and there are SRTs in {' and '.join(noises)}. "
            "Choose the one that --normal-snr is for with --noise."
        )
    for (listener, _, _), items in ears.items():
        refuse_pooled_visits(listener, items)
    warn_of_repeats(ears.values())
    found, too_few = Records[Losses](), []
    for (listener, side, material), items in progress(ears.items(), label="Curves"):
        norms = usual if material == NOT_NAMED else known_test(material)
        known_db = norms.known_db if norms else {}
        quiet_db_spl = known_db.get(QUIET, math.nan) if normal_quiet_db_spl is None else normal_quiet_db_spl
        for noise in sorted({item.noise for item in items} - {QUIET}, reverse=True) or [QUIET]:
            chosen = [item for item in items if item.noise in (noise, QUIET)]
            levels, srts = [item.noise_db_spl for item in chosen], [item.srt_db_spl for item in chosen]
            if len(set(levels)) < 2:
                too_few.append(f"'{listener}' ({side}, {noise})")
                continue
            if normal_snr_db is None and noise not in NORMAL_SNRS_DB:
                raise InputError(f"Normal hearing's SNR in '{noise}' noise is not known. Give --normal-snr.")
            fixed = usual_power(noise) if power is None and len(set(levels)) < LEVELS_FOR_POWER else power
            snr_db = known_db.get(noise, math.nan) if normal_snr_db is None else normal_snr_db
            normal = PlompCurve(quiet_db_spl, snr_db, usual_power(noise))
            found.append(_losses((listener, side, noise, material), levels, srts, normal, fixed))
    if not noises:
        raise InputError("There are no SRTs in noise to fit a curve to.")
    if too_few:
        problem = (
            f"Curves left out for having SRTs at only one level: {len(too_few)}, the first of {too_few[0]}. "
            "Each needs two noise levels, or one and quiet."
        )
        if not found:
            raise InputError(problem)
        logger.warning(problem)
    return found


@checked
def simulated_losses(
    ear: Ear,
    noise: str = "stationary",
    uncertainty_db: float = 0.0,
    *,
    material: Material | str | Path = DEFAULT,
    power: float | None = None,
    seed: int = 0,
    scheduler: str | None = None,
) -> Losses:
    """Predict an ear's attenuation A and distortion D from simulations at 14 noise levels.

    Parameters
    ----------
    ear : Ear
        From `read_ears`.
    noise : str
        As for `simulate`, but not "quiet".
    uncertainty_db : float
        The level uncertainty, from 0 to 50 dB. It stands for distortion.
    material : str, path or Material
        As for `load_material`.
    power : float, optional
        The exponent P, at most 1. A lower one softens the knee. By default it is fitted.
    seed : int
        The same seed gives the same result.
    scheduler : str, optional
        The address of a Dask scheduler. By default this computer does the work.

    Returns
    -------
    Losses
        `attenuation_db` and `distortion_db`, against simulated normal hearing in that material and
        noise.

    Examples
    --------
    >>> from hearsteer import speech
    >>> speech.simulated_losses(speech.read_ears("N3")[0]).attenuation_db  # doctest: +SKIP
    """
    if noise == QUIET:
        raise InputError("A Plomp curve needs a noise. Its flat part is the SRT in quiet.")
    material, shipped, levels = load_material(material), load_database(), NOISE_LEVELS_DB_SPL
    known = noise in NOISES and shipped.material.matches(material.id)
    cases = [Case(ear.thresholds_db_hl, noise, level, uncertainty_db) for level in levels]
    cases += [] if known else [Case(NORMAL, noise, level) for level in levels]
    srts = list(simulate_all(cases, material, seed, scheduler))
    normal = shipped.curve(NORMAL, noise) if known else fit_plomp(levels, srts[len(levels) :])
    return _losses((ear.listener, ear.side, noise, material.name), levels, srts[: len(levels)], normal, power)


def _losses(
    names: tuple[str, str, str, str],
    levels: Sequence[float | None],
    srts: list[float],
    normal: PlompCurve,
    power: float | None,
) -> Losses:
    curve = fit_plomp(levels, srts, power)
    reached = [
        -math.inf if level is None else level
        for level, srt in zip(levels, srts, strict=True)
        if srt < math.inf
    ]
    least_rise_db, most_rise_db = curve.srt_db_spl([min(reached), max(reached)]) - curve.quiet_db_spl
    (attenuation_db, distortion_db), caution = curve.losses_db(normal), ""
    if most_rise_db < LEAST_RISE_DB:
        attenuation_db = distortion_db = math.nan
        caution = NO_RISE
    elif least_rise_db > CLEAR_RISE_DB:
        attenuation_db, caution = math.nan, NO_FLAT
    elif most_rise_db < CLEAR_RISE_DB:
        caution = "the loudest noise lies near the knee, so A and D depend much on P"
    lacking = {"--normal-quiet": normal.quiet_db_spl, "--normal-snr": normal.snr_db}
    if options := " and ".join(option for option, norm in lacking.items() if math.isnan(norm)):
        unknown = "A and D lack" if math.isnan(normal.snr_db) else "A lacks"
        also = f". Also, {caution}" if caution else ""
        caution = f"{unknown} a norm for '{names[3]}'. Give {options}{also}"
        if names[3] == NOT_NAMED:
            caution = f"{unknown} a norm. Name the test, as in --test matrix-de, or give {options}{also}"
    return Losses(
        *names, attenuation_db, distortion_db, curve, normal, power is None, caution, list(levels), srts
    )
