"""Word stems by which a title in a language that we do not read may name another kind of level.

They only raise a question, so they need not be exact. They are written without accents.
"""

import re
import unicodedata

_WITH = r"(?<![\w'’])(con|com|amb|cu|ze?|se?|sa|со?|з|зі|με) (\w+[ '’])?"
_DEVICE = r"(appare[cl]|apar[ae]|audiofon|prote[sz]|imp[il]ant|(na)?sl[ou]+ch|ап+арат|имплант|ακουστικ)"
_STEMS = {
    "bone": r"\b(osse[ao]|osoasa|kostn([aeiy]|ego|eho|ej|ym)|kostan[aeo]|kemik)\b"
    r"|csontvezet|luujoh|knogleled|\bкостн|\bкістков|οστειν",
    "aided": rf"{_WITH}{_DEVICE}|protesizzat|aparelhad|aparatowan|protezat|kojeel|kojeen kanssa|keszulekkel"
    r"|cihazl[iı]|cihaz[iı] ile"
    # A free field counts as aided, as in the names of columns.
    r"|\bcamp\w* (sonoro )?li[bv]|\b(woln|voln|swobodn|slobodn|свободн|вільн)\w+ (\w+ )?(pol|пол)"
    r"|\bpol\w (woln|swobodn)|aanikent|vapaa\w* ?kent|szabad ?hang|serbest alan|ελευθερ\w+ πεδι",
    "discomfort": r"d[eiy]s[ck]o[mn]fort|fastidio|disagio|molestia|incomod|unbehag|[ou]behag|onaangena"
    r"|neprijemn|epamiellyt|kellemetlen|rahats[iı]z|дискомфорт|δυσφορ|δυσανεξ",
}


def kinds_hinted(text: str) -> set[str]:
    """Return the kinds of level, other than air conduction, that the text may name."""
    bare = "".join(sign for sign in unicodedata.normalize("NFD", text) if not unicodedata.combining(sign))
    words = " ".join(re.findall(r"[^\W\d_]+(?:['’]\w+)?", bare.casefold()))
    return {kind for kind, stems in _STEMS.items() if re.search(stems, words)}
