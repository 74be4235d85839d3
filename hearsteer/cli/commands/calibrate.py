import contextlib
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hearsteer.cli.booth_options import Decibels
from hearsteer.cli.options import INPUT_FILE, OUTPUT_FILE, json_option
from hearsteer.cli.output import print_json, print_table, tell

if TYPE_CHECKING:
    from calibration import Calibration, ReferenceThresholds
    from hearsteer.booth.calibrating.rig import Operator, Rig

logger = logging.getLogger("hearsteer")
UNEQUAL_EARS_DB = 6.0
CHANGED_DB = 3.0
OTHER_SHAPE_DB = 6.0  # from 250 to 4000 Hz, where the fit on the coupler matters least
UNDER_MEASURED_DB = 6.0  # a flat level may have been read at another frequency than 1 kHz
MOST_ROWS = 25
CALIBRATOR = Decibels(70, 130)


def _frequencies(_context: click.Context, _option: click.Parameter, text: str | None) -> list[float]:
    if text is None:
        return []
    from calibration.settings import MOST_POINTS

    hertz = click.IntRange(20, 20_000)
    found = sorted({float(hertz(word)) for word in text.replace(",", " ").split()})
    if not 2 <= len(found) <= MOST_POINTS:
        raise click.BadParameter(f"name 2 to {MOST_POINTS}, as in 250,1000,4000.")
    return found


@click.command("calibrate")
@click.option(
    "--device",
    help="A name from `hearsteer devices`.  [default: as in --out, or the default card's own 'hw:' device]",
)
@click.option("--out", required=True, type=OUTPUT_FILE)
@click.option(
    "--full-scale-sine-db",
    type=Decibels(40, 150),
    help="Measure nothing: a full-scale sine has this dB SPL, in each ear and at every frequency.",
)
@click.option(
    "--keep-levels", is_flag=True, help="Measure nothing: change only the thresholds, note or cap in --out."
)
@click.option("--microphone", metavar="DEVICE", help="Measure through this input, and not with a meter.")
@click.option("--channel", type=click.IntRange(1), help="The microphone's.  [default: 1]")
@click.option("--calibrator-db", type=CALIBRATOR, help="The dB SPL of its calibrator.  [default: ask]")
@click.option(
    "--frequencies",
    metavar="HZ,HZ,...",
    callback=_frequencies,
    help="Where to read the meter (19 from 125 to 8000), or the microphone's range (100,10000).",
)
@click.option("--earphone", help="With --coupler, picks shipped reference thresholds for dB HL.")
@click.option("--coupler", help="Such as 'IEC 60318-1'.")
@click.option("--thresholds", type=INPUT_FILE, help="Your own: a table with frequency_hz and db_spl.")
@click.option("--equipment", help="A note: headphone, amplifier setting, meter.")
@click.option("--cap-db-spl", type=Decibels(0, 120), help="No study plays louder.  [default: 90]")
@click.option(
    "--add-channel",
    metavar="NAME",
    help="Add only this to --out: 'bone', 'trigger', or another source's name. --cap-db-spl is its own.",
)
@click.option("--output", type=click.IntRange(3, 16), help="The card's output for it. 1 and 2 are the ears.")
@json_option
def command(
    device: str | None,
    out: Path,
    full_scale_sine_db: float | None,
    keep_levels: bool,
    microphone: str | None,
    channel: int | None,
    calibrator_db: float | None,
    frequencies: list[float],
    earphone: str | None,
    coupler: str | None,
    thresholds: Path | None,
    equipment: str | None,
    cap_db_spl: float | None,
    add_channel: str | None,
    output: int | None,
    as_json: bool,
) -> None:
    """Calibrate the booth, guided step by step. Nobody may wear the headphones meanwhile."""
    import datetime

    from msgspec.structs import asdict

    from calibration import Calibration
    from calibration.toml_files import check_writable

    if add_channel or output:
        others = (
            device,
            full_scale_sine_db,
            microphone,
            channel,
            calibrator_db,
            earphone,
            coupler,
            thresholds,
        )
        if not (add_channel and output) or any(others) or keep_levels or equipment:
            raise click.UsageError(
                "--add-channel needs --output, and takes only --frequencies and --cap-db-spl."
            )
        _finish(_with_channel(out, add_channel, output, frequencies, cap_db_spl, as_json), out, as_json)
        return
    if (full_scale_sine_db is not None) + keep_levels + bool(microphone or frequencies) > 1:
        raise click.UsageError(
            "Choose one: --full-scale-sine-db, --keep-levels, or --microphone and --frequencies."
        )
    if keep_levels and device:
        raise click.UsageError("Levels hold for one device, so --keep-levels takes no --device.")
    if (channel or calibrator_db) and not microphone:
        raise click.UsageError("--channel and --calibrator-db go with --microphone.")
    check_writable(out)
    earlier = _earlier(out, keep_levels)
    device = device or (earlier.device if earlier else "default")
    given: dict[str, Any] = {
        "equipment": equipment,
        "thresholds": _reference(earphone, coupler, thresholds),
        "cap_db_spl": cap_db_spl,
    }
    fields: dict[str, Any] = _limits(earlier) | {"date": datetime.date.today()}
    if earlier:
        fields |= {"thresholds": earlier.thresholds, "equipment": earlier.equipment}
    if keep_levels:
        if earlier is None:
            raise click.UsageError(f"--keep-levels needs an earlier calibration, and {out} is none.")
        fields = asdict(earlier)
    elif full_scale_sine_db is None:
        fields |= _measure(_own_device(device), microphone, channel or 1, calibrator_db, frequencies, earlier)
    else:
        fields |= _identify(device) | {"full_scale_sine_db_spl": full_scale_sine_db}
    calibration = Calibration(**fields | {name: value for name, value in given.items() if value is not None})
    if earlier and full_scale_sine_db is not None:
        _refuse_less_than_measured(calibration, earlier, out)
    if calibration.hardware is None:
        logger.warning(
            "The device's mixer and format are not recorded. The first run records them, so before that, "
            "set them as they were when you measured the level."
        )
    if earlier and not (keep_levels or earphone):
        calibration = _keeping_thresholds(calibration, earlier)
    if earlier and earlier.microphone and not calibration.microphone:
        tell("The earlier microphone had no part in this calibration, so the daily check is now by ear.")
    if not as_json:
        _show(calibration)  # first, so that the readings are not lost if they are refused
    _warn_of_slips(calibration, earlier)
    if earlier and earlier.channels:
        calibration = _keeping_channels(calibration, earlier)
    _finish(calibration, out, as_json)
    _warn_if_unfit_for_audiograms(calibration)


def _refuse_less_than_measured(flat: "Calibration", earlier: "Calibration", out: Path) -> None:
    """A typed level that is too low makes every sound too loud, so it does not overrule a measured one."""
    from calibration import CalibrationError

    if earlier.response and flat.hardware in (None, earlier.hardware):
        measured_db_spl = float(earlier.response.at(1000).min())
        if (louder_db := measured_db_spl - flat.full_scale_db_spl(1000, 0)) > UNDER_MEASURED_DB:
            raise CalibrationError(
                f"{out} has a measured full scale of {measured_db_spl:.0f} dB SPL at 1 kHz, so this level "
                f"would play {louder_db:.0f} dB louder. If the amplifier or the headphones have changed, "
                "measure again, or choose another --out."
            )


def _finish(calibration: "Calibration", out: Path, as_json: bool) -> None:
    from calibration import Gate, save_calibration

    Gate(calibration)  # refuses a response that no filter can follow
    save_calibration(calibration, out)
    if as_json:
        print_json({"file": out, "calibration": calibration})
    else:
        click.echo(f"Wrote {out}")
        tell(f"Keep the mixer with `sudo alsactl store`. Then run: hearsteer check --calibration {out}")


def _with_channel(
    out: Path, name: str, output: int, frequencies: list[float], cap_db_spl: float | None, as_json: bool
) -> "Calibration":
    from calibration import load_calibration
    from calibration.channels import DEFAULT_PULSE, TRIGGER, Channel
    from calibration.equaliser import Equaliser
    from calibration.toml_files import check_writable
    from hearsteer.booth.calibrating.channels import measure_channel, unmeasured_channel, with_channel
    from hearsteer.booth.calibrating.rig import CardRig
    from hearsteer.cli.terminal_operator import TerminalOperator
    from runner.audio.sound_card import open_calibrated

    check_writable(out)
    earlier = load_calibration(out)
    if name == TRIGGER:
        if frequencies or cap_db_spl is not None:
            raise click.UsageError("A trigger is not heard, so it takes no --frequencies or --cap-db-spl.")
        return with_channel(earlier, name, Channel(output=output, pulse=DEFAULT_PULSE))
    channel = unmeasured_channel(earlier, name, output, frequencies, cap_db_spl)
    with contextlib.closing(open_calibrated(with_channel(earlier, name, channel))) as card:
        channel = measure_channel(CardRig(card), TerminalOperator(), channel)
        card.poll()  # raises if a volume has changed
    if not as_json:
        columns = [channel.frequencies_hz, channel.full_scale_db, *filter(None, [channel.reference_db])]
        rows = [[f"{cell:g}" for cell in row] for row in zip(*columns, strict=True)]
        print_table(["Hz", "Full scale (dB)", "0 dB HL (dB re 1 µN)"][: len(columns)], rows)
    calibration = with_channel(earlier, name, channel)
    Equaliser(calibration.channel_response(name))  # refuses a response that no filter can follow
    return calibration


def _keeping_thresholds(calibration: "Calibration", earlier: "Calibration") -> "Calibration":
    """A knob moves the whole response, and another earphone changes its shape."""
    import numpy as np
    from msgspec.structs import replace

    if not (kept := calibration.thresholds):
        return calibration
    new, old = calibration.response, earlier.response
    if new and old:
        low = max(250, new.frequencies_hz[0], old.frequencies_hz[0])
        high = min(4000, new.frequencies_hz[-1], old.frequencies_hz[-1])
        shared_hz = [hz for hz in new.frequencies_hz if low <= hz <= high]
        if shared_hz and np.ptp(new.at(shared_hz) - old.at(shared_hz), axis=1).max() > OTHER_SHAPE_DB:
            logger.warning(
                f"The response has another shape than that of the {kept.earphone} had, so its thresholds are "
                "removed. For dB HL, calibrate with --keep-levels, --earphone and --coupler."
            )
            return replace(calibration, thresholds=None)
    tell(f"The thresholds of the {kept.earphone} are kept. For another, give --earphone and --coupler.")
    return calibration


def _keeping_channels(calibration: "Calibration", earlier: "Calibration") -> "Calibration":
    from hearsteer.booth.calibrating.channels import with_kept_channels

    calibration = with_kept_channels(calibration, earlier)
    for name, channel in (earlier.channels or {}).items():
        if name not in (calibration.channels or {}):
            cap = "" if channel.cap_db_spl is None else f" --cap-db-spl {channel.cap_db_spl:g}"
            logger.warning(
                f"The device or its level has changed, so the channel '{name}' is removed. Add it again with "
                f"--add-channel {name} --output {channel.output}{cap}"
            )
    return calibration


def _earlier(out: Path, keep_levels: bool) -> "Calibration | None":
    from calibration import CalibrationError, load_calibration

    try:
        if not (out.exists() and out.stat().st_size):
            return None
        return load_calibration(out, judge_levels=keep_levels)
    except CalibrationError as error:
        raise CalibrationError(f"{error} It is not overwritten, since it may hold a lowered cap.") from None


def _limits(earlier: "Calibration | None") -> dict[str, Any]:
    """Calibrating again never loosens a limit by itself."""
    from calibration.settings import DEFAULT_CAP_DB_SPL, DEFAULT_DOSE_DB_SPL

    limits = {"cap_db_spl": DEFAULT_CAP_DB_SPL, "daily_dose_db_spl": DEFAULT_DOSE_DB_SPL}
    return {name: min(value, getattr(earlier, name, value)) for name, value in limits.items()}


def _reference(earphone: str | None, coupler: str | None, table: Path | None) -> "ReferenceThresholds | None":
    from calibration import shipped_thresholds
    from hearsteer.booth.calibrating.own_thresholds import read_thresholds

    if not (earphone or coupler or table):
        return None
    if not (earphone and coupler):
        raise click.UsageError("Reference thresholds hold for one --earphone on one --coupler. Name both.")
    return read_thresholds(table, earphone, coupler) if table else shipped_thresholds(earphone, coupler)


def _identify(device: str) -> dict[str, Any]:
    """A flat calibration may be written away from the booth."""
    from calibration import CalibrationError
    from runner.audio.sound_card import SoundCard
    from runner.errors import InputError

    try:
        with contextlib.closing(SoundCard(device)) as card:
            return {"device": card.name, "hardware": card.hardware}
    except (InputError, CalibrationError) as error:
        logger.warning(f"The device cannot be used now. {error}")
        return {"device": device}


def _own_device(device: str) -> str:
    """The card's `hw:` device in place of `default`, whose meaning and volume others can change.

    Not for a flat calibration: its level was measured through the named device, and `hw:` may be louder.
    """
    from runner.audio.sound_card import hw_device_behind

    own = hw_device_behind(device) if device == "default" else None
    if own:
        tell(f"Calibrating the card's own device, '{own}', in place of 'default'.")
    return own or device


def _measure(
    device: str,
    microphone: str | None,
    channel: int,
    calibrator_db: float | None,
    frequencies: list[float],
    earlier: "Calibration | None",
) -> dict[str, Any]:
    from calibration.settings import Microphone
    from hearsteer.booth.calibrating import background
    from hearsteer.booth.calibrating import steps as calibrating
    from hearsteer.booth.calibrating.rig import CardRig
    from hearsteer.cli.terminal_operator import TerminalOperator
    from runner.audio.recorder import Recorder
    from runner.audio.sound_card import SoundCard

    operator = TerminalOperator()
    with contextlib.ExitStack() as stack:
        card = stack.enter_context(contextlib.closing(SoundCard(device)))
        found: dict[str, Any] = {"device": card.name, "hardware": card.hardware}
        operator.tell("Nobody may wear the headphones. Fix the amplifier's knob where it will stay.")
        if microphone:
            recorder = stack.enter_context(contextlib.closing(Recorder(microphone, channel)))
            rig = CardRig(card, recorder)
            level = _microphone_db_spl(rig, operator, calibrator_db, earlier)
            low, *_, high = frequencies or calibrating.MICROPHONE_RANGE_HZ
            found["response"] = calibrating.with_microphone(rig, operator, level, low, high)
            found["microphone"] = Microphone(
                device=recorder.name, channel=channel, full_scale_sine_db_spl=level
            )
            found["noise"] = background.measure_noise(rig, operator, level)
        else:
            found["response"] = calibrating.with_meter(CardRig(card), operator, frequencies)
        card.poll()  # raises if a volume has changed, since the readings would belong to two settings
    return found


def _microphone_db_spl(
    rig: "Rig", operator: "Operator", calibrator_db: float | None, earlier: "Calibration | None"
) -> float:
    """Typing 94 for 114 would make every sound 20 dB too loud, and the daily check would share the slip."""
    from hearsteer.booth.calibrating.steps import prove_calibrator, refer_to_calibrator

    def ask(question: str) -> float:
        return float(click.prompt(question, type=CALIBRATOR, err=True))

    calibrator_db = calibrator_db or ask("To how many dB SPL is the calibrator switched? Look at it")
    level = refer_to_calibrator(rig, operator, calibrator_db)
    if earlier and earlier.microphone:
        if abs(louder_db := earlier.microphone.full_scale_sine_db_spl - level) <= CHANGED_DB:
            return level
        operator.tell(
            f"By the last calibration, the calibrator gives {calibrator_db + louder_db:.0f} dB SPL, "
            f"and not {calibrator_db:g}. Its switch, the microphone or the input's gain has changed."
        )
    prove_calibrator(rig, operator, calibrator_db, level, ask)
    return level


def _show(calibration: "Calibration") -> None:
    if table := calibration.thresholds:
        click.echo(f"dB SPL of 0 dB HL for the {table.earphone} on {table.coupler}, from {table.source}:")
        pairs = zip(table.frequencies_hz, table.db_spl, strict=True)
        print_table(["Hz", "dB SPL"], [(f"{hz:g}", f"{level:g}") for hz, level in pairs])
    if response := calibration.response:
        rows = list(zip(response.frequencies_hz, response.left_db_spl, response.right_db_spl, strict=True))
        click.echo("dB SPL of a full-scale sine:")
        shown = rows if len(rows) <= MOST_ROWS else rows[::-8][::-1]
        print_table(["Hz", "Left", "Right"], [(f"{hz:.0f}", f"{a:.1f}", f"{b:.1f}") for hz, a, b in shown])


def _warn_if_unfit_for_audiograms(calibration: "Calibration") -> None:
    """Other studies may still fit, so the calibration stands."""
    from msgspec.structs import replace

    from calibration import CalibrationError, shipped_thresholds
    from runner.study.files import load_study
    from runner.visit.preflight import check_fits

    if calibration.thresholds is None:
        # The resolution hardly depends on the earphone, and should be known before one is named.
        calibration = replace(
            calibration, thresholds=shipped_thresholds("HDA 200", "IEC 60318-1"), noise=None
        )
    try:
        check_fits(load_study("audiogram"), calibration)
    except CalibrationError as error:
        logger.warning(str(error))


def _warn_of_slips(calibration: "Calibration", earlier: "Calibration | None") -> None:
    from calibration import CalibrationError

    if response := calibration.response:
        rows = zip(response.frequencies_hz, response.left_db_spl, response.right_db_spl, strict=True)
        apart_db, hz = max((abs(left - right), hz) for hz, left, right in rows)
        if apart_db > UNEQUAL_EARS_DB:
            logger.warning(
                f"The ears differ by {apart_db:.0f} dB at {hz:.0f} Hz. Does one leak on the coupler?"
            )
    if earlier is None:
        return
    with contextlib.suppress(CalibrationError):  # one of them may not cover 1 kHz
        gains_db = (
            earlier.full_scale_db_spl(1000, ear) - calibration.full_scale_db_spl(1000, ear) for ear in (0, 1)
        )
        if abs(gain_db := max(gains_db, key=abs)) > CHANGED_DB:
            logger.warning(
                f"At 1 kHz the card's output changes by {gain_db:+.0f} dB against the earlier calibration, "
                f"so the same earphones would sound that much {'louder' if gain_db > 0 else 'softer'}. "
                "Unless the amplifier or the headphones have changed, one of the two is wrong."
            )
