"""The commands that run FADE."""

from pathlib import Path
from typing import Any

import click

from hearsteer.cli.commands.speech import shared
from hearsteer.cli.commands.speech.shared import Shown
from hearsteer.cli.options import FOLDER, OUTPUT_FILE, scheduler_option


@click.command("material")
@click.argument("source", default="en")
@click.option("--noises", type=FOLDER, help="Write the generated noises into this folder, as WAV files.")
@shared.shown
def material_command(source: str, noises: Path | None) -> Shown:
    """Make or check speech material, and show its words.

    SOURCE is en, de, piper-en, piper-de, espeak-en, espeak-de, a folder of recordings, or a Piper voice.
    """
    import itertools

    from hearsteer.speech.materials.material import load_material, write_noises
    from hearsteer.speech.report.summaries import Summary, about

    material = load_material(source)
    if noises:
        write_noises(material, noises)
    where = f"{len(material.sentences)} sentences, {material.id.duration_s:.0f} s, in {material.folder}"
    own = [f"Its own noises: {', '.join(material.own_noises)}."] if material.own_noises else []
    columns = [f"Slot {number}" for number in range(1, len(material.words) + 1)]
    summary = Summary(
        "Speech material",
        columns,
        list(itertools.zip_longest(*material.words)),
        [*about(material.id), where, *own],
    )
    result = {
        "material": material.id,
        "folder": material.folder,
        "words": material.words,
        "noises": list(material.own_noises),
    }
    return Shown(result, summary)


@click.command("digits")
@click.argument("source")
@click.argument("folder", type=FOLDER)
@shared.shown
def digits_command(source: str, folder: Path) -> Shown:
    """Make digits for the test in noise, with levels that FADE equalises, in a new FOLDER.

    SOURCE is piper-en, piper-de, espeak-en, espeak-de, a Piper voice, or a folder of recorded digits.
    """
    from hearsteer.speech.digits import COLUMNS, make_digits
    from hearsteer.speech.report.summaries import Summary

    rows = make_digits(source, folder)
    columns = ["Digit", "Correction (dB)", "SRT before (dB SNR)", "SRT after (dB SNR)"]
    remarks = [
        "These SRTs are FADE's, for single digits. They are no norms, and no listener has confirmed them.",
        f"To play the digits, name {folder} as `digits_from` in a study's [stimulus.settings].",
    ]
    result = {"folder": folder, "digits": [dict(zip(COLUMNS, row, strict=True)) for row in rows]}
    return Shown(result, Summary("Digits", columns, list(rows), remarks))


@click.command("simulate")
@shared.one_ear_options
@shared.noise_option
@shared.noise_level_option
@shared.uncertainty_option
@shared.material_option
@click.option("--full-map", is_flag=True, help="Compute all 11 × 11 cells around the SRT.")
@shared.seed_option
@shared.shown
def simulate_command(
    noise: str, noise_level: float, uncertainty: float, material: str, full_map: bool, seed: int, **whose: Any
) -> Shown:
    """Predict one SRT by training and testing a recogniser behind the hearing loss."""
    from hearsteer.speech import load_material, simulate
    from hearsteer.speech.report import summaries

    ear, speech = shared.one_ear(**whose), load_material(material)
    result = simulate(
        ear.thresholds_db_hl, noise, noise_level, uncertainty, material=speech, seed=seed, full_map=full_map
    )
    summary = summaries.of_simulation(ear.name, result, speech.id)
    return Shown(result, summary, lambda report: report.recognition_map(result))


@click.command("tone")
@shared.one_ear_options
@click.option(
    "--duration", type=float, multiple=True, default=[5, 15, 50, 200], show_default=True, help="In ms."
)
@click.option("--frequency", type=float, default=2000.0, show_default=True, help="In Hz.")
@shared.noise_level_option
@shared.uncertainty_option
@shared.seed_option
@shared.shown
def tone_command(
    duration: tuple[float, ...],
    frequency: float,
    noise_level: float,
    uncertainty: float,
    seed: int,
    **whose: Any,
) -> Shown:
    """Simulate the detection of a tone in broadband noise."""
    from hearsteer.speech import simulate_tone
    from hearsteer.speech.report import summaries
    from runner.progress import progress

    ear = shared.one_ear(**whose)
    results = [
        simulate_tone(duration_ms, frequency, ear.thresholds_db_hl, noise_level, uncertainty, seed=seed)
        for duration_ms in progress(duration, label="Durations")
    ]
    summary = summaries.of_tones(ear.name, results)
    return Shown({"thresholds": results}, summary, lambda report: report.tones(results))


@click.command("uncertainty")
@click.option("--srt", type=click.FloatRange(-30, 130), required=True, help="The measured SRT, in dB SPL.")
@shared.one_ear_options
@shared.noise_option
@shared.noise_level_option
@shared.material_option
@shared.seed_option
@shared.shown
def uncertainty_command(
    srt: float, noise: str, noise_level: float, material: str, seed: int, **whose: Any
) -> Shown:
    """Fit an ear's level uncertainty to one measured SRT, by direct simulation."""
    from hearsteer.speech import fit_uncertainty, load_material
    from hearsteer.speech.report.summaries import Summary, about, decibels

    ear, speech = shared.one_ear(**whose), load_material(material)
    fit = fit_uncertainty(srt, ear.thresholds_db_hl, noise, noise_level, material=speech, seed=seed)
    row = [ear.name, *map(decibels, (fit.uncertainty_db, fit.simulated_db_spl, srt))]
    remarks = ["No uncertainty from 0 to 50 dB gives this SRT; the nearest is shown."] if fit.clamped else []
    columns = ["Audiogram", "Uncertainty (dB)", "Simulated (dB SPL)", "Measured (dB SPL)"]
    return Shown(fit, Summary("Level uncertainty", columns, [row], remarks + about(speech.id)))


@click.command("independence")
@click.option("--audiogram", multiple=True, default=["N2", "N3", "N4", "S2"], show_default=True)
@click.option("--uncertainty", type=float, multiple=True, default=[10, 30], show_default=True, help="In dB.")
@click.option(
    "--noise",
    type=shared.noise_name,
    metavar="NOISE",
    multiple=True,
    default=["stationary", "fluctuating"],
    show_default=True,
)
@click.option(
    "--noise-level", type=float, multiple=True, default=[65, 85], show_default=True, help="In dB SPL."
)
@shared.material_option
@shared.seed_option
@scheduler_option
@shared.shown
def independence_command(
    audiogram: tuple[str, ...],
    uncertainty: tuple[float, ...],
    noise: tuple[str, ...],
    noise_level: tuple[float, ...],
    material: str,
    **how: Any,
) -> Shown:
    """Test the assumption that audiogram and level uncertainty act independently."""
    from hearsteer.speech import independence, load_material
    from hearsteer.speech.report import summaries

    speech = load_material(material)
    result = independence(audiogram, uncertainty, noise, noise_level, material=speech, **how)
    summary = summaries.of_independence(result, speech.id)
    return Shown(result, summary, lambda report: report.independence(result))


@click.command("database")
@click.argument("file", type=OUTPUT_FILE, required=False)
@shared.material_option
@click.option("--noise-level", type=float, multiple=True, help="In dB SPL.  [default: -20 to 110, every 10]")
@click.option("--workers", type=click.IntRange(1, 1024), help="[default: one for each core]")
@shared.seed_option
@scheduler_option
@shared.shown
def database_command(file: Path | None, material: str, noise_level: tuple[float, ...], **how: Any) -> Shown:
    """Build a material's database of Plomp curves in FILE, or show the shipped one.

    It takes about 15 minutes on one core. After an interruption, the same command goes on where it stopped.
    """
    from hearsteer.speech import build_database, load_database
    from hearsteer.speech.plomp.database import NOISE_LEVELS_DB_SPL
    from hearsteer.speech.report import summaries

    if file:
        database = build_database(
            file, material, noise_levels_db_spl=noise_level or NOISE_LEVELS_DB_SPL, **how
        )
    elif shared.given("material", "noise_level", *how):
        raise click.UsageError("Name the FILE to build the database in.")
    else:
        database = load_database()
    return Shown(database, summaries.of_database(database), lambda report: report.database(database))


COMMANDS = [
    material_command,
    digits_command,
    simulate_command,
    tone_command,
    uncertainty_command,
    independence_command,
    database_command,
]
