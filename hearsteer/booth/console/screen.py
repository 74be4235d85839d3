"""All that the listener's page is ever told. It is made from the cue, which holds no target."""

import functools
import tomllib
from pathlib import Path
from typing import Any

from hearsteer.booth.console.messages import Shown, Status, Wording
from runner.boxes.base import ERASE

TRIAL_PHASES = ("interval", "gap", "answer", "right", "wrong")


@functools.cache
def _supplied() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("texts.toml").read_text(encoding="utf-8"))


def texts_for(wording: Wording, language: str) -> dict[str, Any]:
    language = wording.texts.get("language") or language
    general = _supplied()[language]
    texts = {name: text for name, text in general.items() if isinstance(text, str)}
    texts |= general.get(wording.task, {"instructions": "", "question": ""})
    return texts | {name: text for name, text in wording.texts.items() if text} | {"language": language}


def screen_view(
    shown: Shown, status: Status, upcoming: Wording, language: str, progress: float | None
) -> dict[str, Any]:
    """`upcoming` is for the job that is first in the queue."""
    run, phase = status.run, shown.phase
    if not status.is_active and phase != "ready":
        phase = "idle"
        if run and status.state != "preparing":
            phase = "finished" if run.finished else "stopped"
    part = run.parts[run.part] if run and (status.is_active or phase in ("finished", "stopped")) else None
    wording = part.wording if part else upcoming
    texts = texts_for(wording, language)
    labels = dict(zip(shown.buttons, texts.pop("buttons", wording.labels), strict=False))
    is_trial = phase in TRIAL_PHASES
    touchable = shown.buttons if is_trial and not shown.words and not shown.is_scored_by_operator else ()
    return {
        "cue": shown.number,
        "phase": phase,
        "buttons_are_intervals": wording.buttons_are_intervals,
        "texts": texts,
        "intervals": shown.intervals if is_trial else 0,
        "marked": shown.marked,
        "buttons": [[button, labels.get(button, str(button))] for button in touchable],
        "layout": wording.layout,
        "is_typed": is_trial and ERASE in shown.editing,
        "entry": shown.entry if is_trial else "",
        "words": shown.words if is_trial else (),
        "may_stop": status.is_active,
        "begun": bool(part and part.answered),
        # A bar that moved after each unannounced tone would tell when there had been one.
        "progress": None if progress is None or not part or wording.is_unannounced else round(progress, 2),
    }


def may_press(shown: Shown, buttons: tuple[int, ...]) -> bool:
    if shown.takes_any_press:
        return buttons == (1,)
    return (
        shown.phase == "answer"
        and 0 < len(buttons) <= len(shown.buttons)
        and set(buttons) <= {*shown.buttons, *shown.editing}
    )
