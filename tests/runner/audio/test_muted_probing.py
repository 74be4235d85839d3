import logging
import os
import threading
from unittest import mock

from runner.audio import devices


def test_a_warning_outlasts_the_probing_for_devices(capfd, monkeypatch):
    logger = logging.getLogger("hearsteer")
    warner = threading.Thread(target=logger.warning, args=["levels end at the cap"])

    def probe():
        os.write(2, b"ALSA's chatter")
        warner.start()
        warner.join(0.05)

    monkeypatch.setattr(devices, "pin_streams", mock.Mock())
    monkeypatch.setattr(devices, "require", lambda *_: mock.Mock(PyAudio=probe))
    with open(2, "w", closefd=False) as stderr:
        monkeypatch.setattr(logger, "handlers", [logging.StreamHandler(stderr)])
        monkeypatch.setattr(logger, "propagate", False)
        devices.open_session()
        warner.join()
    assert capfd.readouterr().err == "levels end at the cap\n"
