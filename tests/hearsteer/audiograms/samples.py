"""A small file of each format. The XML follows descriptions, and comes from no real export."""

import struct


def noah_curve(output, points, conditions="", tag="ToneThresholdAudiogram"):
    body = "".join(
        f"<TonePoints><StimulusFrequency>{hz}</StimulusFrequency><StimulusLevel>{level}</StimulusLevel>"
        f"<MaskingLevel>70</MaskingLevel><TonePointStatus>{status}</TonePointStatus></TonePoints>"
        for hz, level, status in points
    )
    settings = f"<StimulusSignalOutput>{output}</StimulusSignalOutput>{conditions}"
    return f"<{tag}><AudMeasurementConditions>{settings}</AudMeasurementConditions>{body}</{tag}>"


NOAH = "".join(
    [
        '<HIMSAAudiometricStandard xmlns="urn:example:audiogram">',
        noah_curve(
            "InsertPhoneLeft", [(500, 45, "Normal")], "<MaskingSignalType>NarrowBandNoise</MaskingSignalType>"
        ),
        noah_curve("AirConductorLeft", [(500, 30, "Normal"), (1000, 100, "NoResponse")]),
        noah_curve("AirConductorRight", [(500, 20, "Normal"), (1000, 0, "DidNotTest")]),
        noah_curve("BoneConductorRight", [(500, 5, "Normal")]),
        noah_curve("AirConductorRight", [(500, 95, "Normal")], tag="UncomfortableLevel"),
        noah_curve("FreeFieldRight", [(1000, 10, "Normal")]),
        noah_curve(
            "AirConductorRight",
            [(500, 0, "Normal")],
            "<HearingInstrument_1_Condition>Aided</HearingInstrument_1_Condition>",
        ),
        "</HIMSAAudiometricStandard>",
    ]
)


def equinox():
    def tone(kind, *points):
        tags = ("Frequency", "IntensityUT", "StatusUT", "IntensityMT", "StatusMT")
        listed = (
            "".join(f"<{tag}>{value}</{tag}>" for tag, value in zip(tags, one, strict=True)) for one in points
        )
        body = "".join(f"<TonePoint>{one}</TonePoint>" for one in listed)
        return f"<Tone><Earside>Left</Earside><ConductionTypes>{kind}</ConductionTypes>{body}</Tone>"

    absent = (-2147483648, "Invalid")
    tones = tone(
        "AC", (500, 20, "Heard", 35, "Heard"), (1000, 110, "NotHeard", *absent), (2000, *absent, *absent)
    )
    tones += tone("BC", (500, 10, "Heard", *absent))
    for tag in ("Measured", "RecordedData", "Data", "Test", "Session", "SaData"):
        tones = f"<{tag}>{tones}</{tag}>"
    return tones


def oldenburg():
    """The rows of each of its JSON files."""
    kinds = [("ac", "htl"), ("ac", "ucl"), ("bc", "htl")]
    return {
        "audiogram": [{"clientid": 9, "audiogramid": 1, "date": "2014-04-15"}],
        "audiogram_line": [
            {"audiogramlineid": line, "audiogramid": 1, "side": "left", "transducertype": route, "type": kind}
            for line, (route, kind) in enumerate(kinds)
        ],
        "audiogram_point": [
            {"audiogramlineid": line, "frequency": 2000, "level": level}
            for line, level in enumerate([85, 110, 60, 0])
        ],
    }


def transport_file(columns):
    """SAS transport, version 5, for whole numbers from 0 up."""

    def header(name, digits="0" * 30):
        return f"HEADER RECORD*******{name:8}HEADER RECORD!!!!!!!{digits}  "

    def number(value):
        digits = len(f"{value:x}")
        return bytes([64 + digits]) + (value << 4 * (14 - digits)).to_bytes(7) if value else bytes(8)

    def padded(data):
        return data + b" " * (-len(data) % 80)

    date = "01JAN20:00:00:00"
    cards = [header("LIBRARY"), f"{'SAS     SAS     SASLIB  9.4':64}{date}", date]
    cards += [header("MEMBER", "000000000000000001600000000140"), header("DSCRPTR")]
    cards += [
        f"{'SAS     AUX     SASDATA 9.4':64}{date}",
        date,
        header("NAMESTR", f"{len(columns):010}{0:020}"),
    ]
    names = [struct.pack(">hhhh8s", 1, 0, 8, 1, name.ljust(8).encode()).ljust(140, b"\0") for name in columns]
    rows = b"".join(number(value) for row in zip(*columns.values(), strict=True) for value in row)
    start = "".join(card.ljust(80) for card in cards).encode()
    return start + padded(b"".join(names)) + header("OBS").encode() + padded(rows)
