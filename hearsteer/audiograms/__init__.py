"""The one audiogram reader, for every file that holds pure-tone thresholds."""

from hearsteer.audiograms.collection import EARS, NO_RESPONSE_DB, PTA4_HZ, Audiograms, Ears
from hearsteer.audiograms.reader import read_audiograms
from hearsteer.audiograms.standard import BISGAARD, BISGAARD_HZ

__all__ = [
    "BISGAARD",
    "BISGAARD_HZ",
    "EARS",
    "NO_RESPONSE_DB",
    "PTA4_HZ",
    "Audiograms",
    "Ears",
    "read_audiograms",
]
