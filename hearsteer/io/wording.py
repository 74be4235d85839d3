"""Counts and lists in messages and captions."""

from collections.abc import Iterable

MOST_NAMED = 10


def count_of(count: int, noun: str) -> str:
    """Such as "1 listener" or "1,200 listeners"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def first_few(items: Iterable[str], most: int = MOST_NAMED) -> str:
    """Such as "a, b and 3 more"."""
    listed = list(items)
    more = f" and {len(listed) - most:,} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + more


def some_names(listeners: Iterable[str]) -> str:
    """The first few, each named once."""
    return first_few(dict.fromkeys(listeners))
