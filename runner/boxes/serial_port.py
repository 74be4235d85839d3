"""What the serial boxes share."""

import contextlib
import os
import termios

import serial


class SerialDriver:
    def __init__(self, port: str, baud: int) -> None:
        try:
            self._port = serial.Serial(port, baud, timeout=0, write_timeout=1, exclusive=True)
        except termios.error as error:
            raise OSError(*error.args) from None
        with contextlib.suppress(ValueError, NotImplementedError):  # only some adapters have it
            self._port.set_low_latency_mode(True)
        # pyserial passes on bytes that arrived with a framing error, which is what most line noise makes.
        with contextlib.suppress(termios.error):
            settings = termios.tcgetattr(self.fileno())
            settings[0] |= termios.INPCK | termios.IGNPAR | termios.IGNBRK
            termios.tcsetattr(self.fileno(), termios.TCSANOW, settings)

    def fileno(self) -> int:
        return self._port.fileno()

    def close(self) -> None:
        self._port.close()

    def _send(self, data: bytes) -> None:
        """Never waits: what a box does not take is dropped."""
        with contextlib.suppress(OSError):
            os.write(self.fileno(), data)
