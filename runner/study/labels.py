"""The field's words for estimates and conditions. Only people see them: columns and keys keep their names."""

import functools
import re
import tomllib
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import msgspec

from runner.inference.estimates import Quantity, quantity_named
from runner.schema import Scalar, Section
from runner.trial import Condition, describe

# By the ending of a name. The longest comes first.
UNITS = {"db_spl": "dB SPL", "db_snr": "dB SNR", "db_hl": "dB HL", "db_sl": "dB SL", "db": "dB", "hz": "Hz"}
UNITS |= {"ms": "ms", "us": "µs", "s": "s", "deg": "°"}
NOISE_PHASES: dict[Scalar, str] = {1: "0", -1: "π", 0: "u"}
TONE_PHASES: dict[Scalar, str] = {0: "0", 180: "π"}


class Label(Section, frozen=True, kw_only=True, omit_defaults=True):
    """Of an estimate, of a field of the conditions, or of one condition."""

    text: str = ""
    unit: str = ""
    meaning: str = ""
    normal: str = ""  # the published value for normal hearing, with its source
    value: str = ""  # how a field's value is written, with {} in its place

    @property
    def with_unit(self) -> str:
        return f"{self.text} ({self.unit})" if self.unit else self.text


def built_in_labels(subjects: Sequence[str]) -> dict[str, Label]:
    """Those of all studies, and then those of these stimuli and models."""
    return {name: item for subject in ("all", *subjects) for name, item in _known().get(subject, {}).items()}


@functools.cache
def _known() -> dict[str, dict[str, Label]]:
    table = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return msgspec.convert(table, dict[str, dict[str, Label]])


class Labels:
    """A study's own words come first, then its estimator's, then ours. A name without any is spelt out.

    `conditions` holds each condition by the words in brackets in its estimates' names. `rho` is the
    noise's interaural correlation, for conditions that do not give it. `settings` names the stimulus's,
    in which a table's trials may differ too.
    """

    def __init__(
        self,
        built_in: Mapping[str, Label] | None = None,
        own: Mapping[str, str | Label] | None = None,
        quantities: Mapping[str, Quantity] | None = None,
        conditions: Mapping[str, Condition] | None = None,
        rho: Scalar = "ρ",
        settings: Collection[str] = (),
    ) -> None:
        self._built_in = built_in or built_in_labels([])
        self._own = {
            key: Label(text=item) if isinstance(item, str) else item for key, item in (own or {}).items()
        }
        self._quantities, self._conditions = quantities or {}, conditions or {}
        self._rho = rho
        every = list(self._conditions.values())
        self._fields = {*settings, *(name for item in every for name in item)}
        self._fixed = {
            name: value
            for name, value in (every[0] if every else {}).items()
            if all(item.get(name) == value for item in every)
        }

    def estimate(self, name: str) -> Label:
        """Such as "Threshold, NπS0" for "threshold (rho -1, tone_ipd_deg 0)"."""
        label, (base, condition) = self.quantity(name), self.split(name)
        if base != name:
            label = msgspec.structs.replace(label, text=f"{label.text}, {self.condition(condition)}")
        return _first_of(self._own.get(name, Label()), label) if base != name else label

    def quantity(self, name: str) -> Label:
        """That of the estimate with this name, whatever its condition."""
        quantity = quantity_named(name, self._quantities)
        given = Label(
            text=quantity.label, unit=quantity.unit or "", meaning=quantity.meaning, normal=quantity.normal
        )
        return self._merged(self.split(name)[0], given)

    def split(self, name: str) -> tuple[str, Condition]:
        """An estimate's quantity, and the fields of its condition that differ in the study."""
        if ear := re.fullmatch(r"(left|right)_([\d.]+)_hz(?:_(.+))?", name):
            return ear[3] or "hearing_threshold", {"ear": ear[1], "frequency_hz": float(ear[2])}
        base, _, words = name.partition(" (")
        if words and words[:-1] not in self._conditions:
            return base, self._fields_in(words[:-1])
        return base, self.telling(self._conditions[words[:-1]]) if words else {}

    def _fields_in(self, words: str) -> Condition:
        """They may name a single field, or a condition that a table has and the study has not."""
        own = {
            describe({key: item[key]}): {key: item[key]} for item in self._conditions.values() for key in item
        }
        if words in own:
            return own[words]
        fields: dict[str, Scalar] = {}
        for part in words.split(", "):
            name, _, text = part.partition(" ")
            if name not in self._fields:
                return {"condition": words}
            is_number = re.fullmatch(r"-?(\d+(\.\d+)?(e[+-]\d+)?|inf)", text)
            fields |= own.get(part) or {name: float(text) if is_number else text}
        return fields

    def telling(self, condition: Condition) -> Condition:
        return {name: value for name, value in condition.items() if self._fixed.get(name) != value}

    def field(self, name: str) -> Label:
        """Of a field of the conditions, as an axis needs it."""
        return self._merged(name, Label())

    def condition(self, condition: Condition) -> str:
        """Such as "NπS0" or "left ear, 500 Hz". It may be only some of the fields."""
        fields = self.telling(condition) or dict(condition)
        for words, label in self._own.items():
            if words in self._conditions and self.telling(self._conditions[words]) == fields:
                return label.text
        parts = []
        if "tone_ipd_deg" in fields and not {"rho", "tone_ipd_deg"} & self._own.keys():
            rho, phase = fields.pop("rho", self._fixed.get("rho", self._rho)), fields.pop("tone_ipd_deg")
            noise, tone = NOISE_PHASES.get(rho, _written(rho)), TONE_PHASES.get(phase, f"{_written(phase)}°")
            parts.append(f"N{noise}S{tone}")
        for name, value in fields.items():
            label = self.field(name)
            unit = label.unit if label.unit in ("", "°") else f" {label.unit}"
            words = label.text if label.text[1:2].isupper() else label.text[:1].lower() + label.text[1:]
            if words[-1:].isdigit():
                words += " ="
            form = label.value or f"{words} {{}}{unit}"
            is_both = (form, value) == ("{} ear", "both")
            parts.append("both ears" if is_both else form.replace("{}", _written(value)))
        return ", ".join(parts) or "all trials"

    def _merged(self, name: str, given: Label) -> Label:
        return _first_of(self._own.get(name, Label()), given, self._built_in.get(name, Label()), _spelt(name))


def _first_of(*labels: Label) -> Label:
    return Label(
        **{
            key: next(filter(None, (getattr(item, key) for item in labels)), "")
            for key in Label.__struct_fields__
        }
    )


def _spelt(name: str) -> Label:
    ending = next((ending for ending in UNITS if name.endswith(f"_{ending}")), "")
    words = name.removesuffix(f"_{ending}").replace("_", " ")
    return Label(text=words[:1].upper() + words[1:], unit=UNITS.get(ending, ""))


def _written(value: Scalar) -> str:
    return (
        value
        if isinstance(value, str)
        else str(value).lower()
        if isinstance(value, bool)
        else f"{value:g}".replace("-", "−")
    )
