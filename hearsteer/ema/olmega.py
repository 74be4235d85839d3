"""Answers from the olMEGA app, one XML file a report. Reconstructed from the app's source.

The app neither escapes free text nor needs a well-formed questionnaire, so an XML parser would refuse
files that it works with. The standard library's lenient tag parser reads both.
"""

import re
from html.parser import HTMLParser
from pathlib import Path

from hearsteer.tables import Table
from runner.errors import InputError

MOST_BYTES = 2_000_000
FREE_ANSWERS = {"text", "sliderfree", "date", "time"}
Options = dict[str, dict[str, list[str]]]  # question -> option -> its labels, of which there should be one


class _Tags(HTMLParser):
    def __init__(self, text: str) -> None:
        super().__init__()
        self.values: list[dict[str, str]] = []
        self.records = 0
        self.options: Options = {}
        self._question: dict[str, list[str]] = {}
        self._labels: list[str] | None = None
        self._in_text = False
        self.feed(text)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        fields = {name: (value or "").strip() for name, value in attrs}
        self._in_text = tag == "text"
        if tag == "value":
            self.values.append(fields)
        elif tag == "question":
            self._question = {}
            if fields.get("type", "").lower() not in FREE_ANSWERS:
                self.options[_id(fields.get("id", ""))] = self._question
        elif tag in ("option", "default") and "id" in fields:
            self._labels = self._question.setdefault(_id(fields["id"]), [])

    def handle_endtag(self, tag: str) -> None:
        self._in_text = False
        self.records += tag == "record"
        if tag in ("option", "default"):
            self._labels = None

    def handle_data(self, data: str) -> None:
        if self._in_text and self._labels is not None:
            self._labels.append(" ".join(data.split()))


def _id(text: str) -> str:
    """The app keeps ids as whole numbers, so the questionnaire's 101_01 is answered as 10101."""
    return text.replace("_", "").lstrip("0")


def _text(path: Path) -> str:
    if path.stat().st_size > MOST_BYTES:
        raise InputError(f"{path} is too large: the limit for an olMEGA file is {MOST_BYTES:,} bytes.")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text, as olMEGA's files are.") from None


def _options(path: Path) -> Options:
    return _Tags(re.sub(r"(?ms)/\*.*?(\*/|\Z)|^[ \t]*//[^\n]*", "", _text(path))).options


def read_olmega(paths: list[Path], questionnaire: Path | None) -> list[tuple[Path, Table]]:
    """A one-row table for each answer file. Its columns are the metadata and the question ids."""
    answers, found = {}, []
    for path in paths:
        tags = _Tags(_text(path))
        if tags.records == 1:
            answers[path] = tags.values
        elif tags.options:
            found.append(path)
        else:
            raise InputError(f"{path} is not one whole olMEGA record. If it was cut short, move it away.")
    if not answers:
        return []
    versions = [_options(path) for path in ([questionnaire] if questionnaire else found)]
    if not versions or not versions[0] or any(version != versions[0] for version in versions):
        raise InputError(
            "olMEGA's answers take their labels from one questionnaire file. Name it with --questionnaire."
        )
    rows = {path: _row(values, versions[0]) for path, values in answers.items()}
    columns = list(dict.fromkeys(name for row in rows.values() for name in row))
    return [
        (path, Table(str(path), columns, [[row.get(name, "") for name in columns]], [1], place="record"))
        for path, row in rows.items()
    ]


def _row(values: list[dict[str, str]], options: Options) -> dict[str, str]:
    row: dict[str, str] = {}
    for fields in values:
        if "question_id" not in fields:
            row |= {name.replace("_utc", "_UTC"): value for name, value in fields.items()}
            continue
        question, answer = fields["question_id"], fields.get("option_ids", "")
        if answer and (labels := options.get(_id(question))):
            chosen = dict.fromkeys(sorted(map(_id, answer.split(";"))))
            answer = "; ".join(" or ".join(labels.get(key) or [f"unknown option {key}"]) for key in chosen)
        row[question] = answer
    return row
