"""Listeners' IDs as people type them."""

import functools
import itertools
import re
import unicodedata
from collections.abc import Iterable

MOST_LETTERS_VARIED = 8


def tidy_id(listener: str) -> str:
    """Return the ID without outer or doubled spaces."""
    return " ".join(unicodedata.normalize("NFC", listener).split())


@functools.lru_cache(maxsize=50_000)
def id_key(listener: str) -> str:
    """Return what all spellings of an ID share, whatever their spaces, letter case and Unicode form."""
    folded = unicodedata.normalize("NFKC", listener).casefold()
    return " ".join(unicodedata.normalize("NFKC", folded).split())


def same_listener(first: str, second: str) -> bool:
    """Tell whether two IDs are spellings of one."""
    return id_key(first) == id_key(second)


@functools.lru_cache(maxsize=50_000)
def look_of(listener: str) -> str:
    """Return what IDs share that differ only in punctuation, leading zeros, or a letter O for a zero."""
    zeroed = re.sub(r"o+(?=\d)|(?<=\d)o+", lambda found: "0" * len(found[0]), id_key(listener))
    words = re.findall(r"\d+|[^\W\d_]+", zeroed)
    return "".join(f" {word.lstrip('0')} " if word.isdecimal() else word for word in words) or zeroed


def without_leading_zeros(listener: str) -> str:
    """Return what `P01` and `p1` share. The zero of `1.01` stays."""
    return re.sub(r"(?<!\d)(?<!\d[.,])0+(?=\d)", "", id_key(listener))


def zero_twins(listeners: Iterable[str]) -> list[str]:
    """Name the IDs that differ only in leading zeros. They may be one person, and are never joined."""
    alike: dict[str, dict[str, str]] = {}
    for name in dict.fromkeys(listeners):
        alike.setdefault(without_leading_zeros(name), {}).setdefault(id_key(name), f"'{name}'")
    return [" and ".join(names.values()) for names in alike.values() if len(names) > 1]


def first_spellings(listeners: Iterable[str]) -> dict[str, str]:
    """Return, for each ID that came earlier in another spelling, that spelling."""
    first: dict[str, str] = {}
    return {
        name: own
        for name in dict.fromkeys(listeners)
        if (own := first.setdefault(id_key(name), name)) != name
    }


def spellings(listener: str) -> set[str]:
    """Return the likely ways to type an ID, for comparing it with the digest of one exact spelling."""
    tidy = tidy_id(listener)
    cased = {tidy, id_key(listener), tidy.lower(), tidy.upper(), tidy.title(), tidy.capitalize()}
    if sum(map(str.isalpha, tidy)) <= MOST_LETTERS_VARIED:
        choices = [{character.lower(), character.upper()} for character in tidy]
        cased.update(map("".join, itertools.product(*choices)))
    formed = cased | {unicodedata.normalize("NFD", text) for text in cased}
    spaced = formed | {text.replace(" ", "  ", count) for text in formed for count in (1, -1)}
    margins = list(itertools.product(("", " ", "  "), repeat=2))
    return {listener} | {before + text + after for text in spaced for before, after in margins}
