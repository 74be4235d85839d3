"""The commands that fit, predict and compare."""

import math
from pathlib import Path
from typing import Any

import click

from hearsteer.cli.commands.speech import shared
from hearsteer.cli.commands.speech.people import predict_command
from hearsteer.cli.commands.speech.shared import Shown
from hearsteer.cli.options import FILE_OR_FOLDER, INPUT_FILE, scheduler_option

SII_VERSIONS = ["A", "B", "C", "D", "eSII"]


@click.command("plomp")
@click.argument("files", type=FILE_OR_FOLDER, nargs=-1)
@click.option("--power", type=click.FloatRange(0.05, 1), help="Fix the exponent P.")
@click.option("--test", help="The test of SRTs that name none, such as matrix-de.")
@click.option("--normal-quiet", type=float, help="Normal SRT in quiet, dB SPL.  [default: the test's]")
@click.option("--normal-snr", type=float, help="The same in loud noise, dB SNR.  [default: the test's]")
@shared.one_ear_options
@shared.noise_option
@shared.uncertainty_option
@shared.material_option
@shared.seed_option
@scheduler_option
@shared.shown
def plomp_command(
    files: tuple[Path, ...],
    power: float | None,
    test: str | None,
    normal_quiet: float | None,
    normal_snr: float | None,
    noise: str,
    uncertainty: float,
    material: str,
    seed: int,
    scheduler: str | None,
    **whose: Any,
) -> Shown:
    """Fit attenuation A, distortion D and the exponent P.

    Give FILES (tables of SRTs, logs or their folders), or an --audiogram whose SRTs are to be simulated.
    With FILES, every noise is fitted unless --noise chooses one.
    """
    from hearsteer import speech
    from hearsteer.io.ids import same_listener
    from hearsteer.speech.plomp.losses import Losses
    from hearsteer.speech.report import summaries

    if bool(files) == bool(whose["audiogram"]):
        raise click.UsageError("Give either FILES with measured SRTs, or an --audiogram to simulate.")
    if files:
        shared.refuse(["uncertainty", "material", "seed", "scheduler"], "is for a simulated --audiogram")
        every_noise = not shared.given("noise")
        chosen = [
            (listener, side, item)
            for listener, side, item in speech.read_measurements(files, reading=whose["reading"]["reading"])
            if same_listener(whose["listener"] or listener, listener)
            and whose["ear"] in (None, side)
            and (every_noise or item.noise in (noise, "quiet"))
        ]
        if not chosen and (choices := shared.given("listener", "ear", "noise")):
            raise click.UsageError(f"The files hold no SRT for this {' and '.join(choices)}.")
        fits: list[Losses] = speech.measured_losses(
            chosen, power=power, normal_quiet_db_spl=normal_quiet, normal_snr_db=normal_snr, test=test
        )
        norms = (
            f"{fit.material}, {norm:g} {unit}"
            for fit in fits
            for norm, unit in (
                (fit.normal.quiet_db_spl, "dB SPL in quiet"),
                (fit.normal.snr_db, f"dB SNR in {fit.noise} noise"),
            )
            if not math.isnan(norm)
        )
        remarks = [f"Material: {', '.join(dict.fromkeys(fit.material for fit in fits))}."]
        if listed := "; ".join(dict.fromkeys(norms)):
            remarks.append(f"A and D count from these norms: {listed}.")
    else:
        shared.refuse(
            ["test", "normal_quiet", "normal_snr"], "is for measured SRTs. A simulation finds its own"
        )
        ear, loaded = shared.one_ear(**whose), speech.load_material(material)
        fits = [
            speech.simulated_losses(
                ear, noise, uncertainty, material=loaded, power=power, seed=seed, scheduler=scheduler
            )
        ]
        remarks = ["Simulated. A and D count from simulated normal hearing.", *summaries.about(loaded.id)]
    return Shown({"fits": fits}, summaries.of_losses(fits, remarks), lambda report: report.losses(fits))


@click.command("sii")
@click.argument("bands", type=INPUT_FILE, required=False)
@click.option(
    "--procedure",
    type=click.Choice(["critical", "third-octave", "equal-contributing", "octave"]),
    help="[default: critical, or the one with as many bands as BANDS has rows]",
)
@click.option(
    "--importance", default="average", show_default=True, help="Or nns, cid22, nu6, drt, shortpassage, spin."
)
@click.option(
    "--version",
    "versions",
    type=click.Choice(SII_VERSIONS, case_sensitive=False),
    multiple=True,
    help="[default: all]",
)
@shared.one_ear_options
@shared.noise_option
@shared.noise_level_option
@click.option(
    "--speech-level", type=click.FloatRange(-30, 130), default=65.0, show_default=True, help="For the index."
)
@shared.reference_option
@shared.material_option
@shared.shown
def sii_command(
    bands: Path | None,
    procedure: str | None,
    importance: str,
    versions: tuple[str, ...],
    noise: str,
    noise_level: float,
    speech_level: float,
    reference_snr: float,
    material: str,
    **whose: Any,
) -> Shown:
    """The Speech Intelligibility Index (ANSI S3.5-1997), and the SRT that each of its versions predicts.

    With a table BANDS, just the standard's index. It has one row per band, and the columns speech_db and
    noise_db (spectrum levels), threshold_db_hl and importance. Only the first is needed.
    """
    from hearsteer.speech import SiiPredictor, load_material
    from hearsteer.speech.prediction.sii_table import table_sii
    from hearsteer.speech.report import summaries
    from runner.progress import progress

    if bands:
        idle = ["versions", "noise", "noise_level", "speech_level", "reference_snr", "material"]
        shared.refuse(idle, "does not apply to BANDS, which holds the levels itself")
        ear = shared.one_ear(**whose) if whose["audiogram"] else None
        procedure, index = table_sii(bands, procedure, importance, ear.thresholds_db_hl if ear else None)
        summary = summaries.Summary(
            "Speech Intelligibility Index", ["Procedure", "SII"], [[procedure, f"{index:.3f}"]]
        )
        return Shown({"procedure": procedure, "sii": index}, summary)
    ear, speech = shared.one_ear(**whose), load_material(material)
    options: dict[str, Any] = {"procedure": procedure or "critical", "importance": importance}
    models = [
        SiiPredictor(name, speech, reference_snr_db=reference_snr, **options)
        for name in progress(versions or SII_VERSIONS, label="Versions")
    ]
    case = ear.thresholds_db_hl, noise, None if noise == "quiet" else noise_level
    results = [model.predict(speech_level, *case) for model in models]

    def draw(report: Any) -> None:
        levels = range(-20, 131, 5)
        indices = {model.version: [model.index(level, *case) for level in levels] for model in models}
        report.sii_curves(levels, indices, [model.criterion for model in models])

    heard = f"{ear.name}; {summaries.condition(*case[1:])}; {options['procedure']} bands."
    summary = summaries.of_sii(results, heard, speech.id)
    return Shown({"material": speech.name, **options, "versions": results}, summary, draw)


@click.command("evaluate")
@shared.cohort_options
@click.option("--quick", is_flag=True, help="Leave out the predictors that simulate each ear.")
@shared.reference_option
@shared.seed_option
@scheduler_option
@shared.shown
def evaluate_command(
    sources: tuple[str, ...],
    srts: tuple[Path, ...],
    reading: dict,
    quick: bool,
    reference_snr: float,
    **setup: Any,
) -> Shown:
    """Compare every predictor with a cohort's measured SRTs.

    SOURCES are files of audiograms, and the booth's logs or their folders.
    """
    from hearsteer.speech import Predictor, evaluate, read_ears
    from hearsteer.speech.report import summaries

    ears, predictor = read_ears(sources, srts, **reading), Predictor(**setup)
    result = evaluate(ears, predictor, simulation=not quick, reference_snr_db=reference_snr)
    summary = summaries.of_evaluation(result, predictor.material_id)
    return Shown(result, summary, lambda report: report.scatter(result))


COMMANDS = [plomp_command, predict_command, sii_command, evaluate_command]
