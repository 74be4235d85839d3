"""The plain serial box: one ASCII digit per press. Other bytes are ignored."""

import re

import serial

from runner.boxes.base import Cue, read_until
from runner.errors import InputError
from runner.trial import Press

BAUD = 115_200


class PlainSerialBox:
    def __init__(self, port: str) -> None:
        self.description = f"serial:{port}"
        try:
            self._port = serial.Serial(port, BAUD, timeout=0, exclusive=True)
        except serial.SerialException as error:
            raise InputError(
                f"The response box at {port} could not be opened: {error.strerror or error}. "
                "Check the port's name, and that you are in the group 'dialout'."
            ) from None

    def wait(self, until_s: float) -> list[Press]:
        data, time_s = read_until(self._port.fileno(), until_s, self.description)
        return [Press(int(digit), time_s) for digit in re.findall(rb"\d", data)]

    def show(self, cue: Cue) -> None:
        pass

    def close(self) -> None:
        self._port.close()
