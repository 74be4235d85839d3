"""What a column's name says: its role, or the ear, kind and frequency of its levels."""

import re
from dataclasses import dataclass

from hearsteer.io.tables import letters as letters
from hearsteer.io.tables import parse_number


def _meanings(**words: str) -> dict[str, str]:
    return {word: meaning for meaning, listed in words.items() for word in listed.split()}


EAR_WORDS = _meanings(
    right="r re rt right rechts rechtes rechter ad od droit droite derecho derecha hö höger højre høyre",
    left="l le li lt left links linkes linker as og oi gauche izquierdo izquierda vä vänster venstre",
    unspecified="unspecified",
)
KIND_WORDS = _meanings(
    air="ac air ll luft luftleitung unaided unversorgt htl insert ca aérienne lg lucht luchtgeleiding "
    "aérea aerea luftledning",
    bone="bc bone kl knochen knochenleitung co osseuse bg beengeleiding botgeleiding ósea osea benledning",
    discomfort="ucl ull ldl discomfort uncomfortable us ubs unbehaglichkeit unbehaglichkeitsschwelle "
    "inconfort",
    aided="aided ff sf freefield soundfield freifeld aufblähkurve champlibre vrijveld vrijeveld "
    "campolibre ljudfält fritfelt frittfelt",
    vibrogram="vib vibrogram vibrogramm",
)
MASKED_WORDS = {"masked", "vertäubt", "maskiert", "masqué", "gemaskeerd"}
# These count only alone, or `col500` would be bone conduction on the left.
SHORT_WORDS = {"ca", "co", "lg", "bg", "oi"}
LEVEL_WORDS = {"level", "threshold", "thresholds", "thr", "thresh", "hl", "db", "pegel", "schwelle", "value"}
LEVEL_WORDS |= {"hörschwelle", "intensity", "wert", "seuil", "niveau", "drempel"}
_FILLERS = {"ear", "ohr", "conduction", "conductor", "unmasked", "hearing", "tone", "pta", "freq", "at"}
_FILLERS |= {"x", "f", "oreille", "oor", "oído", "vía", "öra", "øre"}
_WORDS = sorted(
    {*EAR_WORDS, *KIND_WORDS, *MASKED_WORDS, *LEVEL_WORDS, *_FILLERS} - SHORT_WORDS, key=len, reverse=True
)
_WORD = re.compile("|".join(_WORDS))
_FREQUENCY = re.compile(r"(\d*[.,]?\d+)[\s_(]*(khz|hz|k(?!l))?")
_TWO_WORDS = re.compile(r"(free|sound|champ|campo|vrije?|fritt?)[\W_](field|libre|veld|felt)")
_DEVICE = r"(hearing )?aids?|ha|hg|ci|hör(gerät|system)\w*|implant\w*|appareils?|prothèses?|(hoor)?toestel\w*"
_DEVICE += r"|aud[ií]fonos?|h[öø]re?appara\w+"
_DEVICE += r"|cochlear implants?|(sound |speech )?processors?|(sprach)?prozessor|baha|bimodal"
_DEVICE_ALONE = re.compile(rf"({_DEVICE})( ({_DEVICE}|only|alone))?")
_WITH_AIDS = re.compile(
    rf"\b((with|mit|avec|met|con|med) ?({_DEVICE})|({_DEVICE}) on$|versorgt|appareillée?s?)\b"
)
_WITHOUT_AIDS = re.compile(
    rf"\b((without|ohne|sans|zonder|sin|utan|uden|uten) ?({_DEVICE})"
    r"|not aided|nicht versorgt|non appareillée?s?)\b"
)
MOST_WORDS_IN_LABEL = 3
_NHANES = re.compile(r"auxu(500|1k(?=1)|[23468]k)1?([rl])")

# In order of preference, where a table has several.
ROLES = {
    "date": "date testdate examdate visitdate dateoftest audiogramdate datum messdatum untersuchungsdatum "
    "dateofaudiogram audiodate onderzoeksdatum fecha dato visit session timepoint redcapeventname eventname",
    "first_name": "firstname givenname forename vorname",
    "ear": "ear side earside testear ohr seite oreille côté oor zijde oído öra øre",
    "frequency": "frequency frequencyhz frequencykhz freq freqhz freqkhz frequenz frequenzhz frequenzkhz hz "
    "fréquence fréquencehz frequentie frequentiehz",
    "masked": "masked masking vertäubt vertäubung maskiert masqué gemaskeerd",
    "status": "status response heard gehört",
    "no_response": "noresponse nr",
    "aided": "aided hearingaidon versorgt",
    "unit": "unit units reference einheit",
    "transducer": "transducer wandler hörer kopfhörer earphone",
}
OCCASIONS = {"phase", "time", "zeitpunkt", "messzeitpunkt", "occasion", "period", "wave"}
KIND_COLUMNS = {"conduction", "conductiontype", "type", "kind", "test", "testtype", "measure", "measurement"}
KIND_COLUMNS |= {"mode", "condition", "pathway", "route", "transducertype", "leitung", "messung"}
KIND_COLUMNS |= {"art", "typ", "voie", "meting", "vía"}
CONDUCTION_COLUMNS = {"conduction", "conductiontype", "leitung", "geleiding", "ledning"}
# fmt: off
AUDIOMETRIC_HZ = {
    125, 160, 200, 250, 315, 375, 400, 500, 630, 750, 800, 1000, 1250, 1500, 1600, 2000, 2500, 3000, 3150,
    4000, 5000, 6000, 6300, 8000, 9000, 10000, 11200, 12000, 12500, 14000, 16000, 18000, 20000,
}
# fmt: on


@dataclass(frozen=True)
class Heading:
    """None stands for what the name leaves open."""

    ear: str | None = None
    kind: str | None = None
    frequency_hz: float | None = None
    masked: bool = False

    @property
    def name(self) -> str:
        """A column's name that says just this."""
        frequency = f"{self.frequency_hz:g}_hz" if self.frequency_hz else "level"
        masked = "masked" if self.masked else ""
        return "_".join(filter(None, [self.kind, self.ear, masked, frequency]))


def find_role(columns: list[str], role: str) -> int | None:
    keys = list(map(letters, columns))
    return next((keys.index(name) for name in ROLES[role].split() if name in keys), None)


def is_nhanes(name: str) -> bool:
    return bool(_NHANES.fullmatch(name.casefold()))


def frequency_hz(text: str) -> float | None:
    """From a cell such as 500, 1k, 0,5 kHz or 1.000 Hz. A bare number up to 20 is in kHz."""
    if not (match := _FREQUENCY.fullmatch(text.casefold())):
        return None
    value = float(match[1].replace(",", "."))
    in_khz = match[2] in ("k", "khz") or value <= 20
    hz = round(value * 1000 if in_khz else value, 3)
    return hz if 20 <= hz <= 20_000 else None


def frequency_in_cell(text: str) -> float | None:
    """Also with separators of thousands, or an exponent."""
    text = re.sub(r"^([1-9]\d?)[.,'’\s](\d{3})(?=([.,]\d+)?\s*(hz)?$)", r"\1\2", text.casefold())
    return frequency_hz(text if (number := parse_number(text)) is None else f"{number:f}")


def words_of(text: str) -> list[str] | None:
    """The known words in a name, glued or apart. None if it holds anything else."""
    found: list[str] = []
    for chunk in re.findall(r"[^\W_]+", _TWO_WORDS.sub(r"\1\2", text.casefold())):
        words = [chunk] if chunk in SHORT_WORDS else _split(chunk)
        if words is None:
            return None
        found += words
    return found


def kinds_mentioned(text: str) -> set[str]:
    """Anywhere in a title or a label. Two letters may be initials or a country, and count only for air."""
    words = [word for word in _plain_words(text) if len(word) > 2 or word in ("ac", "ll")]
    return {KIND_WORDS[word] for word in words if word in KIND_WORDS}


def says_with_aids(label: str) -> bool:
    """A longer cell is a remark, and no label."""
    return len(words := _plain_words(label)) <= MOST_WORDS_IN_LABEL and "aided" in words


def names_a_device(label: str) -> bool:
    """A hearing aid or an implant, and nothing else."""
    return bool(_DEVICE_ALONE.fullmatch(" ".join(re.findall(r"[^\W\d_]+", label.casefold()))))


def says_unaided(text: str) -> bool:
    return not {"unaided", "unversorgt"}.isdisjoint(_plain_words(text))


def _plain_words(text: str) -> list[str]:
    text = " ".join(re.findall(r"[^\W\d_]+", _TWO_WORDS.sub(r"\1\2", text.casefold())))
    return _WITH_AIDS.sub("aided", _WITHOUT_AIDS.sub("unaided", text)).split()


def _split(chunk: str, most: int = 4) -> list[str] | None:
    if not chunk:
        return []
    if most and _WORD.match(chunk):
        for word in _WORDS:
            if chunk.startswith(word) and (rest := _split(chunk[len(word) :], most - 1)) is not None:
                return [word, *rest]
    return None


def read_heading(name: str, bare_khz: bool = False) -> Heading | None:
    """None unless every word is understood, so that `reflex_R_1000` is never a threshold."""
    text = name.casefold()
    if nhanes := _NHANES.fullmatch(text):
        return Heading(EAR_WORDS[nhanes[2]], "air", frequency_hz(nhanes[1]))
    text = re.sub(r"(?<!\d)([01])_(125|25|5|75)(?!\d)", r"\1.\2", text)  # 0_5k
    text = re.sub(r"(?<![\d.,])1k5(?!\d)", "1.5k", text)
    text = re.sub(r"(?<![\d.,])([1-9]\d?)[.,'’\xa0](\d{3})(?!\d|[\s_(]*k(?!l))", r"\1\2", text)  # 1.000
    text = re.sub(r"(?<=[^\W\d_])\.(?!(125|25|5|75)\s*k)", " ", text)  # R.500, but R.5k
    hz = None
    if match := _FREQUENCY.search(text):
        hz, text = frequency_hz(match[0].rstrip(" _(")), f"{text[: match.start()]} {text[match.end() :]}"
        small = not match[2] and float(match[1].replace(",", ".")) <= 20
        if hz is None or (hz not in AUDIOMETRIC_HZ and match[2] != "hz"):
            return None
        if small and (not bare_khz or "pta" in text):  # L2 and PTA4 are no frequencies
            return None
    words = words_of(text)
    if words is None or (hz is None and (set(words) <= _FILLERS or "pta" in words)):
        return None
    ears = {EAR_WORDS[word] for word in words if word in EAR_WORDS}
    kinds = {KIND_WORDS[word] for word in words if word in KIND_WORDS}
    if len(ears) > 1 or len(kinds - {"air"}) > 1 or ("unaided" in words and "aided" in kinds):
        return None
    kind = min(kinds - {"air"} or kinds, default=None)
    return Heading(min(ears, default=None), kind, hz, not MASKED_WORDS.isdisjoint(words))


def ear_in_cell(text: str) -> str | None:
    heading = read_heading({"d": "droite", "g": "gauche"}.get(text.casefold(), text))
    return heading.ear if heading else None


def read_headings(columns: list[str]) -> list[Heading | None]:
    """Bare numbers such as 1 and 2 are in kHz only beside a 0.5, or where they carry on from 500."""
    names = {name.casefold() for name in columns}
    bare_khz = any(re.search(r"((?<!\d)0[.,_]|^[.,])50{0,2}(?![\d\s_]*k|\d)", name) for name in names) or any(
        [name.replace("500", later) in names for later in ("1", "2", "1000")] == [True, True, False]
        for name in names
    )
    return [read_heading(name, bare_khz) if len(name) < 80 else None for name in columns]


def is_header(row: list[str]) -> bool:
    headings = [heading for heading in read_headings(row) if heading]
    if headings and find_role(row, "frequency") is not None:
        return True
    return len({heading.frequency_hz for heading in headings} - {None}) >= 2
