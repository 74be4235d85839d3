"""Finds what lies behind the stream that this process plays: card, format and mixer.

PortAudio hides all of it. The kernel tells of a card that we hold open, and a sound server of its sink.
"""

import os
import re
import shutil
import subprocess
from pathlib import Path

import msgspec

from calibration import RATE_HZ, CalibrationError, Hardware

OPEN_FILES, LIBRARIES, CARDS = Path("/proc/self/fd"), Path("/proc/self/maps"), Path("/proc/asound")
PLAYBACK_DEVICE = re.compile(r"/dev/snd/pcmC(\d+)D(\d+)p")
PATIENCE_S = 10


def find_hardware() -> Hardware | None:
    """None where the system does not tell."""
    for link in OPEN_FILES.glob("*"):
        if match := PLAYBACK_DEVICE.fullmatch(os.path.realpath(link)):
            return _card(*match.groups())
    # Asking a sound server that we do not use could start one.
    served = LIBRARIES.exists() and re.search(rb"libpulse|libpipewire", LIBRARIES.read_bytes())
    return _server_sink() if served and shutil.which("pactl") else None


def check_hardware(found: Hardware | None, calibrated: Hardware | None) -> None:
    if found and found.rate_hz != RATE_HZ:
        raise CalibrationError(
            f"The sound would be resampled: {found.card} runs at {found.rate_hz} Hz, and {RATE_HZ} Hz is "
            "needed. Set it to that rate, or calibrate the card's own 'hw:' device."
        )
    if found and found.channels < 2:
        raise CalibrationError(
            f"Both ears would be mixed into one: {found.card} runs in mono. Set it to stereo, or use another."
        )
    if calibrated is None:
        return
    if found is None or found.card != calibrated.card:
        raise CalibrationError(
            f"The calibration is for {calibrated.card}, but the sound would go to "
            f"{found.card if found else 'a device that cannot be identified'}. "
            "Connect the calibrated device, or calibrate this one."
        )
    was, now = ({"sample format": item.sample_format, **item.mixer} for item in (calibrated, found))
    changes = [
        f"'{name}' was {was.get(name, 'absent')} and is {now.get(name, 'absent')}"
        for name in was | now
        if was.get(name) != now.get(name)
    ]
    if changes:
        raise CalibrationError(
            f"The mixer or the format has changed since the calibration: {'; '.join(changes)}. "
            "Set it back, or calibrate again."
        )


def parse_mixer(contents: str) -> dict[str, str]:
    """The controls that can change what is played, from the output of `amixer contents`."""
    controls = re.findall(
        r"^numid=\d+,iface=MIXER,name='(.*)'(.*)\n\s*; type=\w+,access=rw.*\n(?:\s*;.*\n)*\s*: values=(.*)",
        contents,
        re.MULTILINE,
    )
    return {name + index: values for name, index, values in controls if "Capture" not in name}


def _card(number: str, device: str) -> Hardware | None:
    folder = CARDS / f"card{number}"
    texts = [path.read_text() for path in sorted(folder.glob(f"pcm{device}p/sub*/hw_params"))]
    settings = dict(re.findall(r"^(\w+): (\S+)", "".join(texts), re.MULTILINE))
    if "rate" not in settings:
        return None
    if not shutil.which("amixer"):
        raise CalibrationError("The mixer cannot be read without amixer. Run: sudo apt install alsa-utils")
    names = [path.read_text().strip() for path in (folder / "id", folder / "usbid") if path.exists()]
    return Hardware(
        card=f"ALSA card {' '.join(names)}, device {device}",
        sample_format=settings["format"],
        rate_hz=int(settings["rate"]),
        channels=int(settings["channels"]),
        mixer=parse_mixer(_ask("amixer", "-c", number, "contents")),
    )


def _server_sink() -> Hardware | None:
    streams, sinks = (
        msgspec.json.decode(_ask("pactl", "--format=json", "list", kind) or "[]")
        for kind in ("sink-inputs", "sinks")
    )
    for stream in streams:
        for sink in sinks:
            ours = stream["properties"].get("application.process.id") == str(os.getpid())
            if ours and sink["index"] == stream["sink"]:
                sample_format, channels, rate = sink["sample_specification"].split()
                return Hardware(
                    card=f"sink '{sink['name']}' of the sound server",
                    sample_format=sample_format,
                    rate_hz=int(rate.removesuffix("Hz")),
                    channels=int(channels.removesuffix("ch")),
                    mixer={
                        "sink volume": _volume(sink),
                        "stream volume": _volume(stream),
                        "port": str(sink.get("active_port")),
                    },
                )
    return None


def _volume(entry: dict) -> str:
    return "muted" if entry["mute"] else ", ".join(channel["db"] for channel in entry["volume"].values())


def _ask(*command: str) -> str:
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=PATIENCE_S,
            env=os.environ | {"LC_ALL": "C.UTF-8"},
        )
    except subprocess.TimeoutExpired:
        raise CalibrationError(f"The mixer could not be read: {command[0]} did not answer.") from None
    return done.stdout
