"""Makes a logged trial's sound again, or refuses."""

import math
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from calibration import CalibrationError, Gate, calibration_from_log
from hearsteer.analysis.log import read_log
from hearsteer.io.frames import whole_number
from hearsteer.speech.booth import with_speech
from runner.errors import InputError
from runner.log.reader import Log
from runner.log.records import Outcome, Presented, Session
from runner.log.versions import Version
from runner.study.files import StudyLike, as_study
from runner.study.study import Study
from runner.study.versions import digest, is_same, sound_digest

MOST_LEVEL_DIFFERENCE_DB = 0.05


def regenerate(log: Log | str | Path, row: int, study: StudyLike | None = None) -> NDArray[np.float32]:
    """Make the sound of a logged trial again, and check it against the log.

    Parameters
    ----------
    log : Log, str or Path
    row : int
        The trial's row in the exported table, from 0.
    study : Study, str, Path or dict, optional
        Says where a lab's own code and sound files are, since a log runs no code. All settings come from the
        log.

    Returns
    -------
    ndarray
        Shaped (frames, 2), in pascals at 48 kHz, left ear first. It includes what played of any background
        meanwhile. A trial with named channels has a further column for each, in alphabetical order.

    Raises
    ------
    InputError
        If the sound would not be the one that was played, or if the listener has withdrawn.

    Examples
    --------
    >>> hearsteer.regenerate("data/P01_binaural.msgpack", 0).shape
    (144000, 2)
    """
    log = log if isinstance(log, Log) else read_log(log)
    if whole_number(row, "row", 0) >= len(log.outcomes):
        raise InputError(f"{log.path} has {len(log.outcomes)} presentations, so no row {row}.")
    presented = log.outcomes[row].presented
    if not presented.duration_s:
        raise InputError(f"Row {row} of {log.path} was too loud, so nothing was played.")
    source = log.studies[presented.part]
    if study is not None:
        source = _with_files_of(as_study(study), source)
    presentation = with_speech(source).present(
        presented.trial, log.header.seed, presented.part, presented.attempt
    )
    sound, loop = presentation.sound_pa, source.background_loop(presented.trial)
    if presented.sound_digest:
        is_logged = is_same(presented.sound_digest, sound_digest(presentation))
        is_logged &= loop is None or is_same(presented.background_digest, digest(loop))
    else:
        is_logged = _is_like_that_of_0_1_0(log, presented, source, sound)
    if not is_logged:
        raise InputError(
            f"'{source.stimulus.function}' no longer makes the sound that {log.path} played in row {row}. "
            "Its code, a file that it uses, or the release of hearsteer has changed. Restore that."
        )
    if loop is not None and (first := log.outcomes[row].background_frame) is not None:
        sound = sound + loop.take(np.arange(first, first + len(sound)), axis=0, mode="wrap")
    return np.column_stack([sound, *(samples for _, samples in sorted(presentation.channels.items()))])


def _with_files_of(given: Study, logged: Study) -> Study:
    if (given.stimulus.function, given.task.kind) != (logged.stimulus.function, logged.task.kind):
        raise InputError(
            f"The log's '{logged.name}' plays '{logged.stimulus.function}' in a {logged.task.kind} task, and "
            f"'{given.name}' does not. Give the study that it was measured with, or none."
        )
    return logged.with_code_from(given.folder)


def _is_like_that_of_0_1_0(log: Log, presented: Presented, study: Study, sound: NDArray) -> bool:
    """Such a log has no digest, but the hashes of a lab's files and each sound's level and peak."""
    if Version.in_log(log, presented.part).edited_since(Version(study, {}, study.code_sha256)):
        return False
    calibration = log.header.calibration
    for record in log.records:
        if isinstance(record, Session):
            calibration = record.calibration
        elif presented == (record.presented if isinstance(record, Outcome) else record):
            break
    try:
        played = Gate(calibration_from_log(calibration)).admit(sound)
    except CalibrationError:
        return False
    pairs = (
        (played.short_term_db_spl, presented.short_term_db_spl),
        (played.peak_db_spl, presented.peak_db_spl),
    )
    return all(math.isclose(now, then, abs_tol=MOST_LEVEL_DIFFERENCE_DB) for now, then in pairs)
