"""The daily check of the buttons, of this board's speed, and of timing through a loop cable."""

import contextlib
import itertools
import tempfile
import time
from pathlib import Path

import numpy as np

from calibration import RATE_HZ, CalibrationError, Gate
from calibration.checks import Item, verdict
from calibration.probes import dense_frequencies, find_sound, tones
from hearsteer.booth.calibrating.rig import TRIES, CardRig, Operator
from runner.audio.sound_card import LATENCY_S
from runner.boxes.base import STOP, Box, Cue, monotonic_s
from runner.errors import DeviceLost, InputError
from runner.log.records import Outcome, Presented
from runner.log.writer import FOLDER_MODE, LogFailed, LogWriter
from runner.study.study import Study
from runner.visit.preflight import fit_to_booth

PRESS_PATIENCE_S = 20.0
PACE_TRIALS = 20
BURSTS, BURST_S, BURST_DB_SPL = 4, 0.2, 60.0
MOST_JITTER_S = 0.001
LEAST_LIKENESS = 0.5


def check_buttons(box: Box, operator: Operator, buttons: tuple[int, ...]) -> Item:
    try:
        for button in buttons:
            box.wait(monotonic_s())
            box.show(Cue("interval", max(buttons), buttons, button))
            operator.tell(f"Press button {button}. If the box has lamps, its lamp is lit.")
            presses = [press.button for press in box.wait(monotonic_s() + PRESS_PATIENCE_S)]
            if presses != [button]:
                came = " and ".join("stop" if item == STOP else str(item) for item in presses) or "nothing"
                fewer = "" if presses or button == buttons[0] else "; for a box with fewer, give --buttons"
                return verdict("buttons", False, f"button {button} gave {came}{fewer}")
    except DeviceLost as error:
        return verdict("buttons", False, str(error))
    finally:
        box.show(Cue("wait"))
    return verdict("buttons", True, f"{', '.join(map(str, buttons))} work")


def check_pace(study: Study, gate: Gate, folder: Path) -> Item:
    """Times all that lies between a press and the next sound, with the log on the real disk."""
    try:
        times_s = _time_trials(fit_to_booth(study, gate), gate, folder)
    except (OSError, LogFailed) as error:
        return verdict("pace", False, f"no log can be written in {folder}: {error}")
    except (CalibrationError, InputError) as error:  # no fault of the booth, which need not suit every study
        return Item(name="pace", verdict="skipped", detail=f"name another study with --study. {error}")
    needed_s, pause_s = float(np.quantile(times_s, 0.9)), study.task.pause_s
    detail = f"9 in 10 trials of {study.name} are ready in {1000 * needed_s:.0f} of {1000 * pause_s:.0f} ms"
    if needed_s > pause_s:
        detail += "; end other programs, or name the study that you run with --study"
    return verdict("pace", needed_s <= pause_s, detail)


def _time_trials(study: Study, gate: Gate, folder: Path) -> list[float]:
    procedure, times_s = study.start(), []
    folder.mkdir(FOLDER_MODE, parents=True, exist_ok=True)
    with (
        tempfile.NamedTemporaryFile(dir=folder, prefix=".pace-") as file,
        contextlib.closing(LogWriter(Path(file.name))) as writer,
    ):
        for correct in itertools.islice(itertools.cycle([True, True, True, False]), PACE_TRIALS):
            start_s = time.monotonic()
            if (trial := procedure.next()) is None:
                break
            sound = gate.admit(study.present(trial, seed=0).sound_pa)
            presented = Presented(
                part=0,
                trial=trial,
                attempt=0,
                target=1,
                scheduled_s=0,
                duration_s=0,
                short_term_db_spl=sound.short_term_db_spl,
                peak_db_spl=sound.peak_db_spl,
            )
            writer.append(presented)
            writer.append(Outcome(presented=presented))
            procedure.record(correct)
            times_s.append(time.monotonic() - start_s + LATENCY_S + sound.lead_s)
    return times_s


def check_timing(rig: CardRig, gate: Gate) -> Item:
    """Bursts are scheduled like trials. Their logged onsets must keep one distance to the recording."""
    assert rig.recorder
    level_db_spl = min(BURST_DB_SPL, gate.cap_db_spl - 6)
    burst = gate.admit(tones(dense_frequencies(500, 4000), level_db_spl, BURST_S))
    for _ in range(TRIES):
        rig.recorder.start()
        onsets_s, intact = [], True
        for _ in range(BURSTS):
            time.sleep(BURST_S)
            with rig.sounding(burst) as onset_s:
                intact &= rig.output.was_intact()
            onsets_s.append(onset_s)
        recording = rig.recorder.finish(rig.output.now() + BURST_S)
        if intact and recording.intact:
            break
    else:
        raise InputError(f"The sound dropped out in {TRIES} tries. Is the machine too busy?")

    delays_s = []
    for onset_s in onsets_s:
        first = max(round((onset_s - BURST_S - recording.start_s) * RATE_HZ), 0)
        around = recording.samples[first : first + len(burst.samples) + round(2 * BURST_S * RATE_HZ)]
        start, likeness = find_sound(around, burst.samples[:, 0])
        if likeness < LEAST_LIKENESS:
            return verdict("timing", False, "the loop cable brings no signal, or one that is 0.2 s off")
        delays_s.append(recording.start_s + (first + start) / RATE_HZ - onset_s)
    jitter_s = float(np.abs(np.array(delays_s) - np.median(delays_s)).max())
    detail = f"onsets within {1000 * jitter_s:.2f} ms, after a constant {1000 * np.median(delays_s):.1f} ms"
    return verdict("timing", jitter_s <= MOST_JITTER_S, detail)
