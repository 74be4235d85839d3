from collections.abc import Iterator
from pathlib import Path

import click

from hearsteer.cli.booth_options import BOX_HELP, calibration_option, data_option, own_output_option
from hearsteer.cli.options import json_option
from hearsteer.cli.output import print_json, print_table, tell

ITEMS = (
    "level",
    "ears",
    "polarity",
    "crosstalk",
    "noise",
    "channels",
    "trigger",
    "buttons",
    "pace",
    "timing",
)
USUAL_BUTTONS = 4
SKIPPED = {
    "noise": "needs a microphone and reference thresholds",
    "trigger": "needs a passed level",
    "buttons": "needs --box",
    "timing": "needs --loop",
}


@click.command("check")
@calibration_option
@click.option("--box", help=BOX_HELP)
@click.option(
    "--buttons", type=click.IntRange(1, 9), help="How many to try.  [default: 4, or those that --box maps]"
)
@click.option(
    "--loop", metavar="DEVICE", help="The input whose first channel a cable joins to the left output."
)
@own_output_option
@click.option("--by-ear", is_flag=True, help="Use ears and a meter, though the calibration has a microphone.")
@click.option("--study", default="binaural-paper", show_default=True, help="Whose pace the board must keep.")
@data_option
@click.option("--only", type=click.Choice(ITEMS), multiple=True, help="Check just this. May be repeated.")
@json_option
def command(
    calibration: Path,
    box: str | None,
    buttons: int | None,
    loop: str | None,
    output: str | None,
    by_ear: bool,
    study: str,
    data: Path,
    only: tuple[str, ...],
    as_json: bool,
) -> None:
    """Check the level, the earphones and the buttons, each day.

    If the check fails, the status is 1, and no run starts until it passes.
    """
    from contextlib import closing

    from calibration import Gate, last_check, load_calibration
    from calibration.channels import TRIGGER
    from calibration.checks import CHANNELS, Item, new_check, passed_today, save_check
    from hearsteer.booth.calibrating import background
    from hearsteer.booth.calibrating.rig import CardRig
    from hearsteer.booth.daily_check import acoustic as acoustic_checks
    from hearsteer.booth.daily_check import board as board_checks
    from hearsteer.booth.daily_check.channels import check_channels
    from hearsteer.booth.daily_check.trigger import check_trigger
    from hearsteer.cli.terminal_operator import TerminalOperator
    from runner.audio import Output
    from runner.audio.recorder import Recorder
    from runner.audio.sound_card import open_calibrated
    from runner.boxes import mapped_buttons, open_box
    from runner.plugins import open_own
    from runner.study.files import load_study

    settings, wanted, operator = load_calibration(calibration), set(only or ITEMS), TerminalOperator()
    gate, microphone = Gate(settings), None if by_ear else settings.microphone
    paced = load_study(study)  # now, so that a slip in its name costs no readings

    last = last_check(calibration)
    level_is_proven = last is not None and last.proves_level(settings)
    reasons = {name: SKIPPED.get(name, "") if name in wanted else "" for name in ITEMS}
    items = {name: Item(name=name, verdict="skipped", detail=reasons[name]) for name in ITEMS}
    if only:
        items |= {item.name: item for item in passed_today(last, settings) if item.name not in wanted}
    if TRIGGER not in (settings.channels or {}):
        del items[TRIGGER]
        if TRIGGER in only:
            settings.channel(TRIGGER)  # refuses, with the remedy
    if not settings.heard_channels:
        del items[CHANNELS]
        if CHANNELS in only:
            raise click.UsageError("The calibration has no vibrator, or other named channel that is heard.")

    def open_output() -> closing[Output]:
        if output:
            return closing(open_own(output, Output, calibration=settings))
        return closing(open_calibrated(settings))

    def acoustic_items() -> Iterator[Item]:
        of_earphones = bool(wanted & set(acoustic_checks.NAMES))
        of_room = "noise" in wanted and settings.thresholds is not None
        if microphone and (of_earphones or of_room):
            with (
                open_output() as card,
                closing(Recorder(microphone.device, microphone.channel)) as recorder,
            ):
                rig = CardRig(card, recorder)
                if of_earphones:
                    checks = acoustic_checks.AcousticChecks(rig, operator, gate)
                    yield from checks.by_microphone(microphone.full_scale_sine_db_spl)
                if of_room:
                    yield background.check_noise(rig, operator, settings)
        elif of_earphones:
            with open_output() as card:
                checks = acoustic_checks.AcousticChecks(CardRig(card), operator, gate)
                yield from checks.by_ear(wanted, level_is_proven)

    def run_items() -> Iterator[Item]:
        yield from acoustic_items()
        if CHANNELS in wanted & items.keys():
            with open_output() as card:
                yield check_channels(CardRig(card), operator, settings)
        # Its ticks are harmless only if the levels are right.
        so_far = new_check(last, settings, list(items.values()))
        are_levels_right = so_far.proves_level(settings) and all(i.name != CHANNELS for i in so_far.failures)
        if TRIGGER in wanted & items.keys() and are_levels_right:
            with open_output() as card:
                yield check_trigger(CardRig(card), operator, settings)
        if "buttons" in wanted and box:
            if wanted & set(acoustic_checks.NAMES):
                operator.prepare("Next come the buttons. Have the box at hand.")
            to_try = mapped_buttons(box)[:buttons] or tuple(range(1, (buttons or USUAL_BUTTONS) + 1))
            with closing(open_box(box)) as opened:
                yield board_checks.check_buttons(opened, operator, to_try)
        if "pace" in wanted:
            tell("Timing the work between trials.")
            yield board_checks.check_pace(paced, gate, data)
        if "timing" in wanted and loop:
            if any(item.name == "level" for item in new_check(last, settings, [items["level"]]).failures):
                yield Item(name="timing", verdict="skipped", detail="not played, since the level has failed")
                return
            if not only:
                operator.prepare("Take the headphones off, and connect the loop cable.")
            with open_output() as card, closing(Recorder(loop)) as recorder:
                yield board_checks.check_timing(CardRig(card, recorder), gate)

    def show_and_save() -> bool:
        """Returns whether the check passed. It is shown even if the disk does not take it."""
        check = new_check(last, settings, list(items.values()))
        try:
            save_check(calibration, settings, list(items.values()))
        finally:
            if as_json:
                print_json({"passed": not check.failures, "items": check.items})
            else:
                rows = [(item.name, item.verdict, item.detail) for item in check.items]
                print_table(["Item", "Verdict", "Detail"], rows)
        if check.failures:
            tell("The check failed. No run starts until what failed has passed.")
        return not check.failures

    try:
        for item in run_items():
            items[item.name] = item
    except BaseException:
        if any(item.verdict == "failed" for item in items.values()):  # a fault that was found stands
            show_and_save()
        raise
    if not show_and_save():
        raise SystemExit(1)
