"""The path to the ear under real sound servers, changed while a real stream plays."""

import contextlib
import os
import subprocess
import time

import pytest

from calibration import CalibrationError, Gate
from calibration.probes import tones
from runner.audio import server, sound_card, watch
from runner.audio.alsa_plugins import plugin_gains
from runner.audio.sound_card import SoundCard
from runner.errors import DeviceLost
from tools.loopback import CALIBRATION, virtual_card
from tools.tap import sink_tap

pytestmark = pytest.mark.realtime
LONG, SHORT = (Gate(CALIBRATION).admit(tones([1000], 65, duration_s)) for duration_s in (5, 0.15))
# Debian's pipewire-alsa cannot be installed beside pulseaudio, but it can be unpacked and named here.
PIPEWIRE_PLUGIN = os.environ.get("PIPEWIRE_ALSA_PLUGIN", "")


def pactl(command):
    return subprocess.run(["pactl", *command.split()], check=True, capture_output=True, text=True).stdout


def allow_the_pulse_plugin(monkeypatch):
    """Without PipeWire's own plugin, only this way can the watch over PipeWire be tested."""
    if not PIPEWIRE_PLUGIN:
        monkeypatch.setattr(sound_card, "plugin_gains", lambda name, _: plugin_gains(name))


def load_sink(name):
    return pactl(f"load-module module-null-sink sink_name={name} rate=48000 format=float32le norewinds=1")


def begin(card, sound):
    card.play(sound, card.now())
    while card.poll() is None:
        time.sleep(0.005)


def wait_until_it_plays(card):
    end_s = time.monotonic() + 30
    while time.monotonic() < end_s:
        with contextlib.suppress(DeviceLost):
            begin(card, SHORT)
            if card.was_intact():
                return
        time.sleep(0.02)
    pytest.fail("the card did not come back")


@pytest.mark.parametrize("system", ["pulseaudio", "pipewire"])
def test_a_change_silences_and_voids_and_nothing_plays_elsewhere(system, monkeypatch):
    allow_the_pulse_plugin(monkeypatch)
    monkeypatch.setattr(sound_card, "RETRY_S", 0.05)
    with contextlib.ExitStack() as stack:
        stack.enter_context(virtual_card(server=system, plugin=PIPEWIRE_PLUGIN))
        card = stack.enter_context(contextlib.closing(SoundCard("default")))
        tap = stack.enter_context(sink_tap("card"))

        begin(card, LONG)
        pactl("set-sink-volume card +20dB")
        with pytest.raises(DeviceLost, match=r"'sink volume' was 0.00 dB, 0.00 dB and is 20.00 dB"):
            card.was_intact()
        with pytest.raises(DeviceLost):
            card.play(SHORT, card.now())
        silent_from_s = time.monotonic()
        time.sleep(0.1)
        assert not tap.between(silent_from_s, time.monotonic())[1].any()
        pactl("set-sink-volume card 100%")
        wait_until_it_plays(card)

        # Another sink, another program's sound and a recording concern nobody.
        load_sink("other")
        pactl("set-sink-volume other 90%")
        elsewhere = stack.enter_context(sink_tap("other"))
        subprocess.run(["pacat", "-d", "card", "--latency-msec=50"], input=bytes(4000), check=True)
        begin(card, SHORT)
        card.was_intact()

        begin(card, LONG)
        pactl(f"unload-module {server.find_route().sinks[0]['owner_module']}")
        with pytest.raises(DeviceLost):
            card.was_intact()
        times_s, samples = elsewhere.between(0, time.monotonic())
        is_pinned = system == "pulseaudio" or PIPEWIRE_PLUGIN
        assert len(times_s) and (samples != 0).sum() <= (0 if is_pinned else 0.2 * 48_000)
        load_sink("card")
        pactl("set-default-sink card")
        wait_until_it_plays(card)


def test_a_change_that_is_undone_and_told_late_still_voids_the_sound(monkeypatch):
    with virtual_card(), contextlib.closing(SoundCard("default")) as card:
        monkeypatch.setattr(watch, "COLLECT_S", 0.6)
        time.sleep(0.05)
        begin(card, SHORT)
        pactl("set-sink-volume card 50%")
        pactl("set-sink-volume card 100%")
        # On a busy machine, a dropout may void it instead.
        with contextlib.suppress(DeviceLost):
            assert not card.was_intact()


def test_pipewire_is_read_when_only_the_client_bears_the_process_id(monkeypatch):
    def as_through_its_own_plugin(kind, listed=server._list):
        entries = listed(kind)
        for entry in entries if kind == "sink-inputs" else []:
            entry["properties"].pop("application.process.id", None)
        return entries

    allow_the_pulse_plugin(monkeypatch)
    monkeypatch.setattr(server, "_list", as_through_its_own_plugin)
    with virtual_card(server="pipewire", plugin=PIPEWIRE_PLUGIN):
        pactl("set-sink-volume card 40%")
        with contextlib.closing(SoundCard("default")) as card:
            calibrated = card.hardware
        pactl("set-sink-volume card 100%")
        with pytest.raises(CalibrationError, match=r"'sink volume' was -23.88 dB, -23.88 dB and is 0.00 dB"):
            SoundCard("default", calibrated)


def test_pipewire_is_refused_through_the_plugin_that_cannot_keep_its_sink():
    with virtual_card(server="pipewire"), pytest.raises(CalibrationError, match="pipewire-alsa"):
        SoundCard("default")


def test_a_remapping_sink_is_followed_and_another_filter_refused():
    with virtual_card():
        pactl("load-module module-remap-sink sink_name=ears master=card")
        pactl("set-default-sink ears")
        with contextlib.closing(SoundCard("default")) as card:
            begin(card, LONG)
            pactl("set-sink-volume card 50%")
            with pytest.raises(DeviceLost, match=r"'card: sink volume' was 0.00 dB"):
                card.was_intact()
        pactl("load-module module-virtual-sink sink_name=effect master=card")
        pactl("set-default-sink effect")
        with pytest.raises(CalibrationError, match="cannot be read: the sink 'effect' is a filter"):
            SoundCard("default")


def test_alsa_plugins_are_read_or_refused(tmp_path):
    (tmp_path / "more.conf").write_text("""
        pcm.plain { type plug slave.pcm default }
        pcm.quiet { type plug slave.pcm default ttable.0.0 0.1 ttable.1.1 0.1 }
        pcm.slow { type plug slave { pcm default rate 44100 } }
        pcm.mono { type plug slave { pcm default channels 1 } }
        pcm.effect { type upmix slave.pcm default }
        pcm.nowhere { type null }
    """)
    with virtual_card():
        os.environ["ALSA_CONFIG_PATH"] += f":{tmp_path}/more.conf"
        assert plugin_gains("plain") == plugin_gains("default") == {"ALSA: plugins' gains": "none"}
        assert plugin_gains("quiet") == {"ALSA: plugins' gains": "0 <- 0*0.1; 1 <- 1*0.1"}
        refusals = {"slow": "resampled", "mono": "mixed into one", "effect": "Upmix", "nowhere": "Null PCM"}
        for name, complaint in refusals.items():
            with pytest.raises(CalibrationError, match=complaint):
                plugin_gains(name)
        with pytest.raises(CalibrationError, match="cannot be read"):
            SoundCard("nowhere")
