"""A methods paragraph to publish, written from the study that was run."""

from importlib.metadata import version

from hearsteer.analysis.gathered import Gathered
from runner.audiogram import MASKER
from runner.models import CITATIONS
from runner.study.study import Study
from runner.trial import describe


def methods_paragraph(answers: Gathered) -> str:
    study, logs = answers.study, answers.logs
    measured = [
        item for log in logs for item in log.studies if item.stimulus.function == study.stimulus.function
    ]
    studies = {item.name: item for item in measured if not item.practice}
    sentences = [text for item in studies.values() for text in _measuring(item)]
    model = study.model.settings.function
    source = f" ({CITATIONS[model]})" if model in CITATIONS else ""
    sentences.append(
        f"The model '{model}'{source} was fitted to "
        f"{len(answers.counted)} trials with hearsteer {version('hearsteer')}, with the lapse rate "
        f"{'as a further parameter' if len(study.model.settings.lapses) > 1 else 'fixed'}. "
        "Drift, the slope and departures from the model were further parameters where the answers could "
        "show them, and any stretch of mere guessing was left out. "
        "Estimates are posterior means. Each interval spans the central 95 % of the posterior, both under "
        "the study's prior and under one that stays flat for three grid steps beyond the parameter's range."
    )
    return " ".join(dict.fromkeys(filter(None, sentences)))


def methods_without_model(study: Study, measured_with: str) -> str:
    """`measured_with` is the version of hearsteer that ran the study."""
    run = f"The study '{study.name}' was run with hearsteer {measured_with}".strip() + "."
    return " ".join(filter(None, [run, *_measuring(study)]))


def _measuring(study: Study) -> list[str]:
    return [study.task.methods(), _stimulus(study), study.procedure.methods(study)]


def _stimulus(study: Study) -> str:
    settings, telling = study.stimulus.settings, study.telling(study.conditions[0])
    if (
        study.stimulus.function == "tone_in_noise"
        and {"centre_hz", "bandwidth_hz", "noise_db_spl"} <= settings.keys()
    ):
        text = (
            f"The target was a {settings['centre_hz']:g} Hz tone in fresh Gaussian noise, centred on it, "
            f"{settings['bandwidth_hz']:g} Hz wide, at {settings['noise_db_spl']:g} dB SPL."
        )
    else:
        text = f"The stimulus was '{study.stimulus.function}'" + (
            f" ({describe(settings)})." if settings else "."
        )
    if study.background and MASKER not in study.procedure.added_fields:  # a masker plays only when needed
        given = f" ({describe(study.background.settings)})" if study.background.settings else ""
        text += f" '{study.background.function}'{given} played throughout."
    if study.levels.relative_to:
        text += f" Levels counted from each listener's result in '{study.levels.relative_to}'."
    if study.levels.sign < 0:
        text += " A lower level was the easier one."
    if fixed := {name: value for name, value in study.conditions[0].items() if name not in telling}:
        text += f" All conditions had {describe(fixed)}."
    if fields := {name: sorted({item[name] for item in study.conditions}) for name in telling}:
        varied = " and ".join(f"{name} ({', '.join(map(str, values))})" for name, values in fields.items())
        text += f" Its {len(study.conditions)} conditions differed in {varied}."
    return text
