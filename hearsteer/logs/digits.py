"""The thresholds for digits in noise that a log hands to the other tools."""

import logging
from collections.abc import Iterator
from pathlib import PurePath
from typing import NamedTuple

from hearsteer.logs.annotated import AnnotatedLog
from runner.estimators.digits import SRT, DigitsEstimator
from runner.inference.estimates import NEEDS_MASKING
from runner.procedures.digits.base import presentation_of
from runner.study.digit_files import OURS, SETTING
from runner.study.study import Study

logger = logging.getLogger("hearsteer")


class DigitsSrt(NamedTuple):
    presentation: str
    material: str  # such as "digits-en"
    noise_db_spl: float
    srt_db_snr: float


def digit_srts(log: AnnotatedLog) -> Iterator[DigitsSrt]:
    """Of the finished parts, without any that is unreliable, a bound, or perhaps the other ear's."""
    for part, study in enumerate(log.studies):
        estimator, result = study.estimator, log.results.get(part)
        if not (isinstance(estimator, DigitsEstimator) and result and result.finished):
            continue
        fit = log.fit(part)
        for condition in study.conditions:
            name = study.estimate_name(SRT, condition)
            if (srt := fit.estimates.get(name)) is None:
                continue
            crossed = any(item.kind == NEEDS_MASKING and name in item.estimates for item in fit.findings)
            if srt.is_bound or crossed or not fit.is_reliable or log.header.kind == "uncalibrated":
                logger.warning(
                    f"{log.header.listener}: an SRT for digits is left out, since it is only a bound, "
                    "unreliable or uncalibrated."
                )
                continue
            source = PurePath(str(study.values_in(condition).get(SETTING, study.name))).name
            material = source if source.startswith("digits") else f"digits-{source}"
            noise_db_spl = estimator.procedure.noise_db_spl(study, condition)
            yield DigitsSrt(presentation_of(study, condition), material, noise_db_spl, srt.value)


def digits_note(study: Study) -> str:
    """What a report must say of the digits that were played."""
    if all(study.values_in(condition).get(SETTING) in OURS for condition in study.conditions):
        return (
            "The digits are synthetic speech, which has no norms. Compare this SRT only with others that "
            "were measured with the same digits. This is research, not diagnosis."
        )
    return (
        "The digits are the lab's own, and only their own norms apply. Synthetic speech has none. This is "
        "research, not diagnosis."
    )
