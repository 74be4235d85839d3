"""Code that a study names: ours by its name, and a lab's as "file.py:name"."""

import contextlib
import functools
import hashlib
import importlib
import inspect
import pkgutil
import sys
import traceback
import types
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from runner.errors import InputError, suggest

OUR_PACKAGES = ("hearsteer", "runner", "rtcore", "calibration")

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
    """A function or a class that is handed, by name, just the values that it asks for."""

    def __init__(self, reference: str, function: Callable, sha256: str = "") -> None:
        self.reference, self.function, self.sha256 = reference, function, sha256
        self.arguments = inspect.signature(function).parameters

    @staticmethod
    def load(reference: str, package: str, folder: str | None) -> "Plugin":
        """A built-in is the function `name` in the module `package.name`.

        A lab's file is looked for in `folder`, which only a study that the user named has: a study out of a
        log runs no code.
        """
        function, source = (
            _built_in(reference, package) if is_built_in(reference) else _from_file(reference, folder)
        )
        return Plugin(reference, function, hashlib.sha256(source.read_bytes()).hexdigest())

    @staticmethod
    def of(function: Callable) -> "Plugin":
        """One of our own functions that no study names."""
        return Plugin(function.__name__, function)

    def check_known(self, names: Collection[str], place: str) -> None:
        for name in names:
            if name not in self.arguments:
                raise InputError(f"unknown key '{place}.{name}'. {suggest(name, self.arguments)}")

    def check_given(self, names: Collection[str], hint: str = "") -> None:
        for name, argument in self.arguments.items():
            if argument.default is argument.empty and name not in names:
                hint = hint or suggest(name, names)
                raise InputError(f"'{self.reference}' needs '{name}', which the study lacks. {hint}")

    def check_types(self, values: Mapping[str, object], place: str) -> None:
        """Or the text "false" would count as true, and a quoted number would fail in the first trial."""
        for name in filter(self.arguments.__contains__, values):
            annotation = self.arguments[name].annotation
            allowed, wanted = KINDS.get(getattr(annotation, "__name__", str(annotation)), ((), ""))
            if allowed and type(values[name]) not in allowed:
                raise InputError(f"{place}: '{name}' must be {wanted}, and not {values[name]!r}.")

    def __call__(self, /, **values: Any) -> Any:
        try:
            return self.function(**{name: values[name] for name in self.arguments if name in values})
        except Exception as error:
            raise InputError(f"'{self.reference}' failed{_explain(error, self.reference)}") from error

    def explaining_errors(self) -> contextlib.AbstractContextManager[None]:
        """For calls to the methods of what it made."""
        return explaining_errors(self.reference)


@contextlib.contextmanager
def explaining_errors(reference: str) -> Iterator[None]:
    """Turn a fault in a lab's own code into a message that names its line."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        if is_built_in(reference):
            raise
        raise InputError(f"'{reference}' failed{_explain(error, reference)}") from error


def loggable(value: object, wanted: Any, source: str) -> Any:
    """What a lab's code gave, without NumPy's types. What a log could not give back is refused."""

    def plain(item: Any) -> object:
        if isinstance(item, np.generic | np.ndarray):
            return item.tolist()
        raise TypeError(f"it holds a {type(item).__name__}")

    try:
        return msgspec.convert(msgspec.to_builtins(value, enc_hook=plain), wanted)
    except (TypeError, msgspec.ValidationError) as error:
        raise InputError(f"{source} gave {value!r}, which cannot be logged: {error}.") from None


@functools.lru_cache(maxsize=1)
def _device_file(path: Path, sha256: str) -> types.ModuleType:
    """Run once, so that a box and an output in one file can share their device."""
    return _run_file(path, f"{path}:")


def open_own(reference: str, protocol: type, **provided: object) -> Any:
    """A lab's own response box or output, named as "file.py:Class" from the working folder."""
    if is_built_in(reference):
        raise InputError(f"'{reference}' must be named as file.py:Class.")
    file, _, name = reference.rpartition(":")
    if not (path := Path(file).resolve()).is_file():
        raise InputError(f"There is no file {file}.")
    module = _device_file(path, hashlib.sha256(path.read_bytes()).hexdigest())
    plugin = Plugin(reference, _member(module, name))
    plugin.check_given(provided)
    device = plugin(**provided)
    check_follows(device, protocol, f"'{reference}'")
    return device


def check_follows(device: object, protocol: type, name: str) -> None:
    """Refuse now what would fail in the middle of a trial."""
    for member in [*protocol.__annotations__, *vars(protocol)]:
        if not member.startswith("_") and not hasattr(device, member):
            raise InputError(f"{name} lacks `{member}`, which a hearsteer.{protocol.__name__} needs.")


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
    return _member(_run_file(path, reference), name), path


def _run_file(path: Path, reference: str) -> types.ModuleType:
    # Classes look their annotations up in their module, so it needs a name that stays.
    module = types.ModuleType(f"_lab_{hashlib.sha256(bytes(path)).hexdigest()[:16]}")
    module.__file__, sys.modules[module.__name__] = str(path), module
    try:
        with _importing_beside(path):
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except Exception as error:
        raise InputError(f"{path} could not be loaded{_explain(error, reference)}") from error
    return module


def _member(module: types.ModuleType, name: str) -> Callable:
    functions = {key: value for key, value in vars(module).items() if callable(value)}
    if name not in functions:
        raise InputError(f"{module.__file__} has no function or class '{name}'. {suggest(name, functions)}")
    return functions[name]


@contextlib.contextmanager
def _importing_beside(path: Path) -> Iterator[None]:
    """As a script does. Its neighbours are forgotten afterwards, so that the next load sees any edit."""
    before, wrote_bytecode = set(sys.modules), sys.dont_write_bytecode
    sys.path.insert(0, str(path.parent))
    sys.dont_write_bytecode = True  # an edit within the same second would not replace it
    try:
        yield
    finally:
        sys.dont_write_bytecode = wrote_bytecode
        sys.path.remove(str(path.parent))
        for name in set(sys.modules) - before:
            top = path.parent / name.partition(".")[0]
            is_beside = top.with_suffix(".py").is_file() or (top / "__init__.py").is_file()
            if is_beside and top.name not in OUR_PACKAGES:
                del sys.modules[name]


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
