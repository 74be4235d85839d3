"""The manual's pages, and the examples in them."""

import re
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
INDENTED = re.compile(r"(?<=\n\n)((?: {4}.*\n)+)")

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def fenced(page, *languages):
    return [text for language, text in FENCE.findall(page.read_text()) if language in languages]


def prose(page):
    return FENCE.sub("", page.read_text())


def typed_lines(page):
    """The words after `hearsteer` in each line of a code block, in the page's order."""
    blocks = re.finditer(f"{FENCE.pattern}|(?-s:{INDENTED.pattern})", page.read_text(), FENCE.flags)
    shell = [
        textwrap.dedent(block[2] or block[3]) for block in blocks if block[1] in (None, "", "sh", "bash")
    ]
    text = "\n".join(shell).replace("\\\n", " ")
    return [line.strip() for line in re.findall(r"(?:^|&& |bin/)hearsteer +([^|&>#\n]+)", text, re.MULTILINE)]
