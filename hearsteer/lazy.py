"""Public names that load on first use, so that importing their package costs nothing."""

import importlib
from collections.abc import Callable
from typing import Any


def lazy_names(package: str, homes: dict[str, str]) -> tuple[Callable[[str], Any], Callable, list[str]]:
    """A package's `__getattr__`, `__dir__` and `__all__`. `homes` gives each name's module."""

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module '{package}' has no attribute '{name}'")
        return getattr(importlib.import_module(homes[name], package), name)

    return find, homes.keys, list(homes)
