"""Reading studies: the built-in ones, a lab's TOML files, and the copy in a log."""

import tomllib
from pathlib import Path
from typing import Any

import msgspec

from runner.errors import InputError, suggest
from runner.schema import convert
from runner.study import Study

BUILT_IN = Path(__file__).parent / "studies"
MOST_BYTES = 1_000_000
MOST_ANCESTORS = 8


def built_in_studies() -> list[str]:
    return sorted(path.stem for path in BUILT_IN.glob("*.toml"))


def load_study(study: str | Path) -> Study:
    """A built-in study by its name, or one from a TOML file. A lab's own functions are loaded with it."""
    path = find_study(study, Path())
    data = _read(path, MOST_ANCESTORS)
    loaded = convert(data | {"folder": str(path.resolve().parent)}, Study, path)
    try:
        loaded.check()
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return loaded


def as_study(study: Study | str | Path) -> Study:
    return study if isinstance(study, Study) else load_study(study)


def study_to_log(study: Study) -> dict[str, Any]:
    """All of its settings, with the defaults resolved."""
    data = msgspec.to_builtins(study)
    del data["folder"]
    return data


def study_from_log(data: dict[str, Any], source: object) -> Study:
    """Without a folder it can load no code but ours."""
    return convert(data | {"folder": None}, Study, source)


def find_study(study: str | Path, folder: Path) -> Path:
    if str(study) in built_in_studies():
        return BUILT_IN / f"{study}.toml"
    if not (folder / study).is_file():
        raise InputError(
            f"'{study}' is neither a file nor a built-in study. {suggest(str(study), built_in_studies())}"
        )
    return folder / study


def _read(path: Path, ancestors_left: int) -> dict[str, Any]:
    if path.stat().st_size > MOST_BYTES:
        raise InputError(f"{path} is too large for a study: the limit is {MOST_BYTES:,} bytes.")
    try:
        data = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it with the encoding UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
    data.setdefault("name", "-".join(path.stem.split()))
    if "extends" not in data:
        return data
    if not ancestors_left:
        raise InputError(f"{path}: 'extends' runs in a circle, or through more than {MOST_ANCESTORS} files.")
    parent = find_study(str(data.pop("extends")), path.parent)
    if parent.parent != BUILT_IN and parent.resolve().parent != path.resolve().parent:
        raise InputError(f"{path}: 'extends' must name a built-in study, or a file in the same folder.")
    return _merge(_read(parent, ancestors_left - 1) | {"description": ""}, data)


def _merge(parent: dict[str, Any], child: dict[str, Any]) -> dict[str, Any]:
    """Tables merge key by key, unless the child's is of another kind or names another function."""
    if any(key in child and child[key] != parent.get(key) for key in ("kind", "function")):
        return child
    merged = parent | child
    for key, value in child.items():
        if isinstance(value, dict) and isinstance(parent.get(key), dict):
            merged[key] = _merge(parent[key], value)
    return merged
