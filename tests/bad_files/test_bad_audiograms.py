"""A damaged file of audiograms gives possible levels or a clear error."""

from hypothesis import given

from hearsteer.audiograms import read_audiograms
from tests.bad_files.damage import chance, fuzz, garbled, pick, read_or_refused

AUDIOGRAMS = [
    ("csv", "id;date;R500;R1k;L500;BC_L_500\na;1.2.2024;10;NR;20,5;5\na;2024-03-01;15;>120;;0\n"),
    ("csv", "id,ear,conduction,frequency,level,status\na,R,AC,500,10,Normal\na,L,BC,1 kHz,20,NoResponse\n"),
    ("csv", ",Right,,Left,\nid,500,1000,500,1000\n7,10,20,30,40\n"),
    ("json", '{"a":{"audiogram_cfs":[250,500],"audiogram_levels_l":[1,2],"audiogram_levels_r":[3,null]}}'),
    (
        "xml",
        "<HIMSAAudiometricStandard><ToneThresholdAudiogram><StimulusSignalOutput>AirConductorLeft"
        "</StimulusSignalOutput><TonePoints><StimulusFrequency>500</StimulusFrequency><StimulusLevel>20"
        "</StimulusLevel></TonePoints></ToneThresholdAudiogram></HIMSAAudiometricStandard>",
    ),
]


@fuzz
@given(random=chance)
def test_audiograms(saved, random):
    suffix, text = pick(random, AUDIOGRAMS)
    with read_or_refused(path := saved(f"clinic.{suffix}", garbled(text, random))):
        for levels in read_audiograms(path).levels.values():
            assert not ((levels < -30) | (levels > 130)).any()
