"""Models and stimuli are plain functions, named in a study: ours by name, a lab's as "file.py:function"."""

import hashlib
import importlib
import inspect
import pkgutil
import runpy
import sys
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from runner.errors import InputError, suggest

# By an argument's annotation: the types that a study may give it, and what to say of another.
KINDS = {
    "float": ((int, float), "a number, with a decimal point and no quotes or unit"),
    "int": ((int,), "a whole number, without quotes"),
    "bool": ((bool,), "true or false, without quotes"),
    "str": ((str,), "text in quotes"),
}


def is_built_in(reference: str) -> bool:
    return ":" not in reference


class Plugin:
    """A function that is handed, by name, just the values that it asks for.

    A built-in is the function `name` in the module `package.name`. A lab's file is looked for in
    `folder`, which only a study that the user named has: a study out of a log runs no code.
    """

    def __init__(self, reference: str, package: str, folder: str | None) -> None:
        self.reference = reference
        self.function, source = (
            _built_in(reference, package) if is_built_in(reference) else _from_file(reference, folder)
        )
        self.sha256 = hashlib.sha256(source.read_bytes()).hexdigest()
        self.arguments = inspect.signature(self.function).parameters

    def check_given(self, names: set[str]) -> None:
        for name, argument in self.arguments.items():
            if argument.default is argument.empty and name not in names:
                raise InputError(
                    f"'{self.reference}' needs '{name}', which the study lacks. {suggest(name, names)}"
                )

    def check_types(self, values: Mapping[str, object], place: str) -> None:
        """Or the text "false" would count as true, and a quoted number would fail in the first trial."""
        for name in filter(self.arguments.__contains__, values):
            annotation = self.arguments[name].annotation
            types, wanted = KINDS.get(getattr(annotation, "__name__", str(annotation)), ((), ""))
            if types and type(values[name]) not in types:
                raise InputError(f"{place}: '{name}' must be {wanted}, and not {values[name]!r}.")

    def __call__(self, /, **values: Any) -> Any:
        try:
            return self.function(**{name: values[name] for name in self.arguments if name in values})
        except Exception as error:
            raise InputError(f"'{self.reference}' failed{_explain(error, self.reference)}") from error


def _built_in(name: str, package: str) -> tuple[Callable, Path]:
    known = [module.name for module in pkgutil.iter_modules(importlib.import_module(package).__path__)]
    if name not in known:
        raise InputError(
            f"there is no built-in function '{name}'. {suggest(name, known)} "
            'Name your own as "file.py:function".'
        )
    module = importlib.import_module(f"{package}.{name}")
    return getattr(module, name), Path(inspect.getfile(module))


def _from_file(reference: str, folder: str | None) -> tuple[Callable, Path]:
    if folder is None:
        raise InputError(f"'{reference}' is a lab's own code, which a log never runs. Give --study FILE.")
    file, _, name = reference.rpartition(":")
    path = Path(folder, file)
    sys.path.insert(0, str(path.parent))  # as for a script, so that it can import its neighbours
    try:
        names = runpy.run_path(str(path))
    except Exception as error:
        raise InputError(f"{path} could not be loaded{_explain(error, reference)}") from error
    finally:
        sys.path.remove(str(path.parent))
    functions = {key: value for key, value in names.items() if callable(value)}
    if name not in functions:
        raise InputError(f"{path} has no function '{name}'. {suggest(name, functions)}")
    return functions[name], path


def _explain(error: Exception, reference: str) -> str:
    """The error, with its line if it arose in a lab's own file."""
    file = Path(reference.rpartition(":")[0]).name
    lines = [
        frame.lineno
        for frame in traceback.extract_tb(error.__traceback__)
        if Path(frame.filename).name == file
    ]
    hint = " It is given arrays, so use NumPy's functions." if " array" in str(error) else ""
    return f"{f' in line {lines[-1]}' if lines else ''}: {type(error).__name__}: {error}{hint}"
