"""What the operator does, as docs/appliance.md says it."""

import os
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from .host import SHARE

HOME = Path("/var/lib/hearsteer")
BOX = Path("/dev/serial/by-id/usb-QEMU_QEMU_USB_SERIAL_box-if00-port0")
RECORDING = Path("/run/loopback.raw")
FULL_SCALE_DB_SPL = 90
USB_VOLUME = "name='Audio Output Volume Control Playback Volume'"
USB_SWITCH = "name='Audio Output Volume Control Playback Switch'"
CALIBRATED_VOLUME = 100  # of 255, so that it can be raised too
# No meter can read an emulated card, and the check's tones would enter the recording.
PASS_THE_CHECK = """
from pathlib import Path
from calibration import checks, load_calibration
passed = [checks.verdict(name, True, "nobody listens") for name in checks.ESSENTIAL]
checks.save_check(Path("booth.toml"), load_calibration(Path("booth.toml")), passed)
"""

OPERATOR = ["setpriv", "--reuid=pi", "--regid=pi", "--init-groups"]
ENVIRONMENT = {"PATH": "/usr/local/bin:/usr/bin", "HOME": "/home/pi", "XDG_RUNTIME_DIR": "/run/user/1000"}


def as_root(command: str) -> str:
    return subprocess.run(command, shell=True, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def as_operator(command: str) -> str:
    words = [*OPERATOR, "sh", "-c", command]
    return subprocess.check_output(words, env=ENVIRONMENT, cwd=HOME, text=True).strip()


def start_as_operator(command: str) -> subprocess.Popen:
    # A login would take this limit from /etc/security/limits.d.
    words = ["prlimit", "--rtprio=80", *OPERATOR, *command.split()]
    return subprocess.Popen(words, env=ENVIRONMENT, cwd=HOME)


def service_property(name: str) -> str:
    return as_root(f"systemctl show --value --property={name} hearsteer")


def wait_until(what: str, has_happened: Callable[[], object]) -> None:
    end_s = time.monotonic() + 120
    while not has_happened():
        if time.monotonic() > end_s:
            raise TimeoutError(f"Waited two minutes for {what}.")
        time.sleep(0.5)


def usb_card(serial: str) -> int | None:
    """ALSA's present number for the card with this USB serial number."""
    for link in Path("/dev/snd/by-id").glob(f"*_{serial}-*"):
        return int(link.resolve().name.removeprefix("controlC"))
    return None


def set_calibrated_volume() -> None:
    wait_until("the USB card", lambda: usb_card("card") is not None)
    as_root(f'udevadm settle; amixer -c {usb_card("card")} cset "{USB_VOLUME}" {CALIBRATED_VOLUME}')


def add_loopback() -> None:
    """It becomes card 1, after the USB card."""
    as_root("udevadm settle; modprobe snd-aloop index=1 pcm_substreams=1; udevadm settle")


def record_loopback() -> None:
    command = "chrt -f 75 arecord -q -D hw:Loopback,1 -f S32_LE -r 48000 -c 2 -t raw -B 2000000 -F 100000"
    subprocess.Popen([*command.split(), RECORDING])
    wait_until("the recording", RECORDING.exists)


def calibrate(device: str) -> None:
    as_operator(
        f"hearsteer calibrate --device '{device}' --full-scale-sine-db {FULL_SCALE_DB_SPL} --out booth.toml"
    )
    as_operator(f"/opt/hearsteer/bin/python -c '{PASS_THE_CHECK}'")
    as_root("alsactl store")


def write_study(mishaps: int) -> None:
    """With just enough trials, since each start checks all their frequencies."""
    frequencies_hz = [500 + 20 * step for step in range(2 * mishaps + 25)]
    study = (SHARE / "guest/tones.toml").read_text()
    (HOME / "studies/tones.toml").write_text(f"{study}centre_hz = {frequencies_hz}\n")


def queue_on_usb_card() -> None:
    set_calibrated_volume()
    calibrate("USB")
    as_operator("hearsteer queue add studies/tones.toml --listener P01")
    os.sync()  # an operator's set-up is long on the disk when the power fails


def hand_in() -> None:
    """Copies the logs, the recording and the journal to the host."""
    as_root("systemctl stop hearsteer")
    as_root(f"journalctl -o short-monotonic > {SHARE}/journal.txt")
    as_root(
        f"find {HOME}/data {RECORDING.parent} -maxdepth 1 \\( -name '*.msgpack' -o -name {RECORDING.name} \\)"
        f" -exec install -m 644 -t {SHARE} {{}} +"
    )
