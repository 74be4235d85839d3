from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hearsteer.cli.column_output import protect, records, table_options, write_columns
from hearsteer.cli.group_options import participants_option
from hearsteer.cli.listing import WholeLineGroup
from hearsteer.cli.options import FILE_OR_FOLDER, INPUT_FILE, OUTPUT_FILE, SEED, pairs_option
from hearsteer.cli.output import print_json, print_table, tell
from hearsteer.cli.reading_options import as_one_reading, where_option

if TYPE_CHECKING:
    from hearsteer.io.file_map import Reading

# Values stay text, and are read as a table's cells are: 88,5 and 88.5% are numbers, and NR is a mark.
FOUR_LEVELS: dict[str, Any] = {"nargs": 4, "metavar": "DB DB DB DB"}


@click.group("outcome", cls=WholeLineGroup)
def command() -> None:
    """Predict word recognition after a Vibrant Soundbridge implant."""


@command.command()
@click.argument("file", required=False, type=INPUT_FILE)
@click.option("--age", metavar="NUMBER", help="In years.")
@click.option("--bc-pta4", metavar="NUMBER", help="Mean bone conduction at 0.5, 1, 2 and 4 kHz, in dB HL.")
@click.option("--wrs-max", metavar="NUMBER", help="Best unaided word score before surgery, in percent.")
@click.option("--vib-pta4", metavar="NUMBER", help="Mean vibrogram threshold.")
@click.option("--ff-pta4", metavar="NUMBER", help="Mean aided free-field threshold.")
@click.option("--bc", **FOUR_LEVELS, help="Bone conduction at 0.5, 1, 2 and 4 kHz.")
@click.option("--audiogram", type=FILE_OR_FOLDER, help="Logs or a file with the patient's bone conduction.")
@click.option("--ear", type=click.Choice(["right", "left"]), help="The ear to take from --audiogram.")
@click.option("--vib", **FOUR_LEVELS, help="The vibrogram at these.")
@click.option("--ff", **FOUR_LEVELS, help="Aided free-field thresholds at these.")
@click.option("--wrs65", metavar="NUMBER", help="A measured aided score, to be shown with its interval.")
@pairs_option("--set", "others", metavar="NAME=VALUE", help="Any other predictor of --model.")
@click.option(
    "--model", "model_file", type=INPUT_FILE, help="Saved by 'outcome fit'.  [default: the published]"
)
@click.option(
    "--lists", type=click.IntRange(1, 20), default=1, show_default=True, help="Word lists per score."
)
@click.option("--word-interval", type=click.Choice(["exact", "wilson"]), default="exact", show_default=True)
@participants_option
@as_one_reading(where_option)
@table_options
def predict(
    file: Path | None,
    audiogram: Path | None,
    ear: str | None,
    others: dict[str, str],
    model_file: Path | None,
    lists: int,
    word_interval: str,
    participants: Path | None,
    reading: "Reading",
    file_format: str | None,
    out: Path | None,
    report: Path | None,
    figures: Path | None,
    as_json: bool,
    **measures: Any,
) -> None:
    """Predict the aided score of one patient, or of each in a table."""
    from hearsteer.groups.participants import read_participants
    from hearsteer.outcome.model import PUBLISHED, load_model
    from hearsteer.outcome.patients import Patients
    from hearsteer.outcome.prediction import accuracy, accuracy_text, prediction_table

    protect([file, model_file, audiogram, participants], [out, report])
    if audiogram or ear:
        if not (audiogram and ear) or measures["bc"] or measures["bc_pta4"]:
            raise click.UsageError("--audiogram and --ear go together, and replace --bc and --bc-pta4.")
        from hearsteer.outcome.bone_conduction import bone_thresholds

        measures["bc"] = bone_thresholds(audiogram, ear)
    model, given = load_model(model_file) if model_file else PUBLISHED, _one_patient(measures, others)
    if file and given:
        raise click.UsageError("Give a table or one patient's values, and not both.")
    patients = Patients(file or given, reading, [*model.names, model.outcome])
    if not file and (missing := [name for name in model.names if name not in patients]):
        options = [
            f"--{name.replace('_', '-')}" if name in measures else f"--set {name}=…" for name in missing
        ]
        raise click.UsageError(f"The model needs {', '.join(options)}, or a table of patients.")
    if participants and patients.person is None:
        raise click.UsageError("--participants needs a table of patients with their IDs.")
    columns = prediction_table(patients, model, lists, word_interval)
    columns = read_participants(participants).beside(columns, "patient")
    if report or figures:
        from hearsteer.outcome.report import prediction_page

        prediction_page(columns, model).save(report, figures)
    if out or (not as_json and (file or file_format not in (None, "table"))):
        write_columns(columns, file_format, out)
    elif not as_json:
        _print_one(records(columns)[0])
    found, about = accuracy(columns), {"model": model.name, "caution": model.caution}
    if as_json and file:
        print_json({"patients": records(columns), "accuracy": found} | about)
    elif as_json:  # the command line's single patient has the prediction as `wrs65`
        cells = {name: cell for name, cell in records(columns)[0].items() if name != model.outcome}
        print_json({"wrs65" if name == "predicted" else name: cell for name, cell in cells.items()} | about)
    else:
        if file and found:
            tell(accuracy_text(found))
        tell(model.caution)


def _one_patient(measures: dict[str, Any], others: dict[str, str]) -> dict[str, Any]:
    given: dict[str, Any] = dict(others)
    for name, value in measures.items():
        if isinstance(value, tuple):
            given |= {f"{name}_{hz}": level for hz, level in zip((500, 1000, 2000, 4000), value, strict=True)}
        elif value is not None:
            given[name] = value
    return given


def _print_one(patient: dict[str, Any]) -> None:
    def span(prefix: str) -> str:
        return f"{patient[prefix + 'low']:.0f} to {patient[prefix + 'high']:.0f} %"

    click.echo(f"Predicted score: {patient['predicted']:.0f} % (95 % prediction interval {span('')})")
    if patient["extrapolation"]:
        click.echo(f"Extrapolation: {patient['note']}")
    click.echo(f"The word test's own interval at that score: {span('word_test_')}")
    if "measured" in patient:
        click.echo(f"Measured score: {patient['measured']:.0f} % ({span('measured_')})")
    levels = [(name, value) for name, value in patient.items() if name.endswith(("00", "pta3", "pta4"))]
    if len(levels) > 1:
        click.echo()
        print_table(["measure", "dB"], levels)


@command.command()
@click.argument("file", type=INPUT_FILE)
@click.option(
    "--predictor",
    "predictors",
    multiple=True,
    metavar="COLUMN",
    help="A candidate; repeat it.  [default: age, bc_pta4, vib_pta4, wrs_max and ff_pta4, as far as present]",
)
@click.option(
    "--outcome", default="wrs65", show_default=True, metavar="COLUMN", help="The score, in percent."
)
@click.option(
    "--method",
    type=click.Choice(["search", "fixed", "logistic"]),
    default="search",
    show_default=True,
    help="The seven steps, or a model of age, bc_pta4 and wrs_max without any search.",
)
@click.option("--permutations", type=int, default=499, show_default=True)
@click.option("--seed", type=SEED, default=0, show_default=True)
@click.option("--save", type=OUTPUT_FILE, help="Write the model here, for 'outcome predict --model'.")
@as_one_reading(where_option)
@table_options
def fit(
    file: Path,
    save: Path | None,
    file_format: str | None,
    out: Path | None,
    report: Path | None,
    figures: Path | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Build and validate a model on your own patients. The CSV has each patient's residual."""
    from hearsteer.outcome import api

    protect([file], [save, out, report])
    result = api.fit(file, **settings)
    if save:
        result.model.save(save)
    if report or figures:
        result.report().save(report, figures)
    csv_printed = file_format in ("csv", "csv-de") and not out and not as_json
    if out or csv_printed:
        write_columns(result.tables["patients"], file_format, out)
    if as_json:
        headline = ("verdict", "real", "r2", "rmse", "mae", "p", "training_r2", "left_out", "model")
        tables = {name: records(columns) for name, columns in result.tables.items()}
        print_json({name: getattr(result, name) for name in headline} | tables)
    elif csv_printed:
        tell(result.verdict)
    else:
        click.echo(f"{result.verdict}\n")
        write_columns(result.tables["models"], None, None)
        click.echo("\n" + "\n".join(result.model.equations()))
