"""Runs a server as a systemd service: signals, real-time priority and the watchdog."""

import contextlib
import logging
import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor, wait

from hearsteer.appliance.server import Server
from runner.audio.priority import LOOP_PRIORITY, real_time

logger = logging.getLogger("hearsteer")
BEAT_S = 1.0


def run_service(server: Server, real_time_priority: bool = True) -> None:
    """Until SIGTERM or Ctrl-C. The server gets a thread of its own, so that a hang there stops the beat."""
    signals = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    heeded = [number for number in signals if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, lambda *_: server.close()) for number in heeded}
    try:
        with ThreadPoolExecutor(1) as pool:
            running = (
                pool.submit(_run_in_real_time, server) if real_time_priority else pool.submit(server.run)
            )
            notify("READY=1")
            while not wait([running], BEAT_S).done:
                if server.is_alive():
                    notify(
                        f"WATCHDOG=1\nSTATUS={server.status.state} {' '.join(server.status.detail.split())}"
                    )
            running.result()
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def notify(message: str) -> None:
    """systemd's sd_notify. Outside a service it does nothing."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel, contextlib.suppress(OSError):
            channel.setblocking(False)
            channel.sendto(message.encode(), "\0" + address[1:] if address[0] == "@" else address)


def _run_in_real_time(server: Server) -> None:
    with real_time(LOOP_PRIORITY) as allowed:
        if not allowed:
            logger.warning("This user may not use real-time priority, so more trials may drop out.")
        server.run()
