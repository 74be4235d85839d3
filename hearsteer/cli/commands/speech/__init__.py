import click

from hearsteer.cli.commands.speech import predicting, simulating

command = click.Group(
    "speech",
    commands=[*simulating.COMMANDS, *predicting.COMMANDS],
    help="Predict speech recognition thresholds (SRTs) by FADE, Plomp curves and the SII.",
)
