"""Finding a card as ALSA describes it. The texts are mock-ups: no real card was at hand."""

import pytest

from calibration import Hardware
from runner.audio import hardware, portaudio
from runner.audio.devices import Device, find_output
from runner.errors import InputError

AMIXER = """\
numid=5,iface=CARD,name='Headphone Jack'
  ; type=BOOLEAN,access=r-------,values=1
  : values=on
numid=3,iface=MIXER,name='PCM Playback Volume',index=1
  ; type=INTEGER,access=rw---R--,values=2,min=0,max=127,step=0
  : values=110,109
  | dBminmax-min=-127.00dB,max=0.00dB
numid=4,iface=MIXER,name='DSP Program'
  ; type=ENUMERATED,access=rw------,values=1,items=2
  ; Item #0 'FIR'
  ; Item #1 'IIR'
  : values=1
numid=6,iface=MIXER,name='Mic Capture Volume'
  ; type=INTEGER,access=rw---R--,values=1,min=0,max=16,step=0
  : values=8
"""


def test_the_open_card_is_described(tmp_path, monkeypatch):
    (stream := tmp_path / "card2/pcm0p/sub0").mkdir(parents=True)
    (stream / "hw_params").write_text("format: S24_3LE\nsubformat: STD\nchannels: 2\nrate: 48000 (48000/1)\n")
    (tmp_path / "card2/id").write_text("DAC\n")
    (tmp_path / "7").symlink_to("/dev/snd/pcmC2D0p")
    for name, value in [("OPEN_FILES", tmp_path), ("CARDS", tmp_path), ("_ask", lambda *_: AMIXER)]:
        monkeypatch.setattr(hardware, name, value)
    monkeypatch.setattr(hardware.shutil, "which", bool)
    assert hardware.find_hardware() == Hardware(
        card="ALSA card DAC, device 0",
        sample_format="S24_3LE",
        rate_hz=48_000,
        channels=2,
        mixer={"PCM Playback Volume,index=1": "110,109", "DSP Program": "1"},
    )


def test_a_device_is_found_under_a_new_number_and_never_guessed():
    devices = [
        Device(0, "DAC: USB (hw:2,0)", 2, 0),
        Device(1, "Two: USB (hw:1,0)", 2, 0),
        Device(2, "sysdefault", 2, 0),
    ]
    assert find_output(devices, "DAC: USB (hw:1,0)").index == 0
    for name, complaint in [("usb", "could be any of"), ("default", "No stereo output is called")]:
        with pytest.raises(InputError, match=complaint):
            find_output(devices, name)


def test_a_stream_that_is_granted_another_rate_is_refused(monkeypatch):
    class Library:
        contents = portaudio.StreamInfo(1, 0, 0.05, 44_100)

        def __getattr__(self, name):
            return lambda *_: calls.append(name) or (self if name == "Pa_GetStreamInfo" else 0)

    calls = []
    monkeypatch.setattr(portaudio, "_library", Library)
    with pytest.raises(InputError, match="runs at 44100 Hz"):
        portaudio.Stream(0, 48_000, 256, 0.05, 0, 0)
    assert calls[-1] == "Pa_CloseStream" and "Pa_StartStream" not in calls


def test_an_empty_name_picks_no_device():
    with pytest.raises(InputError, match="No stereo output is called ''"):
        find_output([Device(0, "HDMI", 2, 0)], "")
