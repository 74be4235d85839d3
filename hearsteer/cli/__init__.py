"""The command line: finds the commands, and turns bad input into a short message and status 2."""

import codecs
import errno
import gc
import importlib
import io
import logging
import pkgutil
import sys
from typing import Any

import click

from hearsteer.cli import commands
from hearsteer.cli.listing import WholeLineGroup

logger = logging.getLogger("hearsteer")
OBJECTS_PER_COLLECTION = 20_000  # at Python's 700, collecting takes a tenth of a short command's time
BOOTH_COMMANDS = ("calibrate", "check", "devices", "queue", "run", "serve")

# The headings of `--help` and of the manual's reference, with their commands in the order of use.
SECTIONS = {
    "At any desk, to design a study": ["demo", "studies", "preview", "simulate", "plan", "prior", "table"],
    "In the booth": ["devices", "calibrate", "check", "run", "queue", "serve", "visits"],
    "On the analysis PC, to look after the data": [
        "console",
        "sync",
        "verify",
        "annotate",
        "link",
        "withdraw",
    ],
    "On the analysis PC, for results": ["inspect", "fit", "results", "report", "export"],
    "On the analysis PC, for further analyses": ["speech", "profiles", "outcome", "ema"],
}


class BadInput(click.ClickException):
    exit_code = 2


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno > logging.INFO else ""
        click.echo(prefix + record.getMessage(), err=True)


def _allow_every_character(stream: object) -> None:
    """A legacy code page has no σ. So files and pipes get UTF-8, and such a terminal gets an escape."""
    if isinstance(stream, io.TextIOWrapper) and codecs.lookup(stream.encoding).name != "utf-8":
        stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")


class Commands(WholeLineGroup):
    def main(self, *args: Any, **kwargs: Any) -> Any:
        _allow_every_character(sys.stdout)
        _allow_every_character(sys.stderr)
        gc.set_threshold(OBJECTS_PER_COLLECTION)
        return super().main(*args, **kwargs)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        from runner.errors import require_linux

        only_asks = ctx.resilient_parsing or set(args) & set(ctx.help_option_names)
        if args[0] in BOOTH_COMMANDS and not only_asks:
            require_linux(f"`hearsteer {args[0]}`")
        return super().resolve_command(ctx, args)

    def sections(self, ctx: click.Context) -> dict[str, list[str]]:
        return SECTIONS

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(commands.__path__)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        return importlib.import_module(f"{commands.__name__}.{cmd_name}").command

    def invoke(self, ctx: click.Context) -> Any:
        from calibration import CalibrationError
        from runner.errors import DeviceLost, InputError

        logger.handlers = [_Warnings()]
        logger.setLevel(logging.INFO)
        ctx.call_on_close(lambda: logger.setLevel(logging.NOTSET))
        try:
            return super().invoke(ctx)
        except (InputError, CalibrationError) as error:
            raise BadInput(str(error)) from None
        except DeviceLost as error:
            raise click.ClickException(str(error)) from None
        except BrokenPipeError:
            raise  # click ends quietly when the reader of a pipe has gone
        except OSError as error:
            if error.errno == errno.ENOSPC:
                where = f"{error.filename}: " if error.filename else ""
                raise BadInput(f"{where}{error.strerror}. Free some, and give the command again.") from None
            raise BadInput(f"{error.filename}: {error.strerror}." if error.filename else str(error)) from None


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="hearsteer")
def main() -> None:
    """Hearing tests that pick the most telling stimulus, and their analysis. Start with `hearsteer demo`."""
