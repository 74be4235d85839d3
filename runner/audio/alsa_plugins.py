"""Reads the chain of ALSA plugins behind a name such as `default`. Their settings are in no mixer."""

import ctypes
import re
from ctypes import byref, c_char_p, c_void_p

from calibration import RATE_HZ, CalibrationError
from runner.audio.system import UnreadablePath

PLAYBACK, NONBLOCK = 0, 1

# How the plugins name themselves that keep the level, or whose gain can be read.
READABLE = (
    "ALSA <-> PipeWire",
    "ALSA <-> PulseAudio",
    "Copy conversion",
    "Direct Share",
    "Direct Stream Mixing",
    "File PCM",
    "Hardware PCM",
    "Hooks PCM",
    "IEC958 subframe",
    "Linear conversion",
    "Linear Integer",
    "Meter PCM",
    "Mmap emulation",
    "Route conversion",
    "Soft volume",
)
PLUGIN = re.compile(r"(?:\A|^Slave: )(?:Plug PCM: )*(.+)", re.MULTILINE)
GAIN = re.compile(r"^\s*(\d+ <- .*|m(?:in|ax)_dB: .*|resolution: .*)", re.MULTILINE)
EARS_MIXED = re.compile(r"[01] <- .* \+ ")


def plugin_gains(device_name: str, pins_pulse: bool = True) -> dict[str, str]:
    """The channels' routing and any software volume's range. Call it while the device is not open.

    Raises CalibrationError if a plugin converts the sound, or has a gain that cannot be read.
    Without `pins_pulse`, the pulse plugin is refused too: what it has queued could sound on another sink.
    """
    description = _describe(device_name)
    for plugin in PLUGIN.findall(description):
        if plugin.startswith("Rate conversion"):
            raise CalibrationError(
                f"The sound would be resampled: ALSA's '{device_name}' does not run at {RATE_HZ} Hz. "
                "Set it to that rate, or calibrate the card's own 'hw:' device."
            )
        if plugin.startswith("ALSA <-> PulseAudio") and not pins_pulse:
            raise CalibrationError(
                f"ALSA's '{device_name}' reaches PipeWire through the PulseAudio plugin, so the sound could "
                "move to another output. Install PipeWire's own plugin (Debian's `pipewire-alsa`) and use "
                "'default', or calibrate the card's own 'hw:' device."
            )
        if not plugin.startswith(READABLE):
            raise UnreadablePath(f"ALSA's '{device_name}' plays through '{plugin}'")
    gains = GAIN.findall(description)
    if any(map(EARS_MIXED.match, gains)):
        raise CalibrationError(
            f"Both ears would be mixed into one by ALSA's '{device_name}'. Set it to stereo, or use another."
        )
    return {"ALSA: plugins' gains": "; ".join(gains) or "none"}


def _describe(device_name: str) -> str:
    alsa, device = ctypes.CDLL("libasound.so.2"), c_void_p()
    alsa.snd_strerror.restype = c_char_p

    def check(code: int) -> None:
        if code < 0:
            raise UnreadablePath(f"of '{device_name}', ALSA says '{alsa.snd_strerror(code).decode()}'")

    check(alsa.snd_pcm_open(byref(device), device_name.encode(), PLAYBACK, NONBLOCK))
    try:
        if "Plug PCM" in _dump(alsa, device):  # it picks its conversions only once it knows the format
            settings = ctypes.create_string_buffer(alsa.snd_pcm_hw_params_sizeof())
            check(alsa.snd_pcm_hw_params_any(device, settings))
            check(alsa.snd_pcm_hw_params_set_channels(device, settings, 2))
            check(alsa.snd_pcm_hw_params_set_rate(device, settings, RATE_HZ, 0))
            check(alsa.snd_pcm_hw_params(device, settings))
        return _dump(alsa, device)
    finally:
        alsa.snd_pcm_close(device)


def _dump(alsa: ctypes.CDLL, device: c_void_p) -> str:
    output, text = c_void_p(), c_char_p()
    alsa.snd_output_buffer_open(byref(output))
    alsa.snd_pcm_dump(device, output)
    length = alsa.snd_output_buffer_string(output, byref(text))
    description = ctypes.string_at(text, length).decode(errors="replace")
    alsa.snd_output_close(output)
    return description
