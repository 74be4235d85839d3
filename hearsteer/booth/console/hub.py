"""The web server's picture of the booth: it hears the trial loop, asks the desk, and fills the boards."""

import asyncio
import contextlib
import importlib
import logging
import multiprocessing
import socket
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any

import msgspec

from hearsteer.booth.console.board import Board
from hearsteer.booth.console.messages import (
    MOST_BYTES,
    SCREEN_BEAT_S,
    STALLED_S,
    Ordered,
    Pressed,
    Screens,
    Settings,
    Shown,
    Status,
    Touched,
    Wording,
)
from hearsteer.booth.console.screen import may_press, screen_view
from runner.errors import InputError

logger = logging.getLogger("hearsteer")
PAPERS_S = 2.0
ALIVE_S, TESTING_ALIVE_S = 0.5, 0.1  # how often the booth is told of its screens
RETRY_S = 0.005


def _at_desk(name: str, *arguments: object) -> Any:
    """Only the desk's process imports NumPy and the studies."""
    return getattr(importlib.import_module("hearsteer.booth.console.desk"), name)(*arguments)


class Hub:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.console, self.screen = Board(), Board(SCREEN_BEAT_S)
        self.shown, self.status = Shown(), Status()
        self.screens: dict[int, float] = {}  # when each last gave a sign of life
        self._upcoming = Wording()
        self._live: dict[str, Any] = {}
        self._papers_due, self._live_due = asyncio.Event(), asyncio.Event()
        self._channel = socket.socket(fileno=settings.link)
        self._channel.setblocking(False)
        self._desk = self._new_desk()
        screen = f"{settings.tablet_address or ''}/screen?token={settings.screen_token}"
        about = {"booth": socket.gethostname(), "screen": screen, "simulated": settings.simulated}
        self.console.post("about", about)
        self.console.post("status", self.status)
        self.console.post("screens", 0)
        self._refresh_screen()

    async def run(self) -> None:
        """Until the booth's process has gone."""
        tasks = [
            asyncio.create_task(work)
            for work in (self._keep_papers(), self._keep_live(), self._keep_telling())
        ]
        decoder = msgspec.json.Decoder(Shown | Status)
        self.tell(Ordered("repeat"))
        with contextlib.suppress(ConnectionError):
            while data := await asyncio.get_running_loop().sock_recv(self._channel, MOST_BYTES):
                self._hear(decoder.decode(data))
        for task in tasks:
            task.cancel()

    def close(self) -> None:
        for child in multiprocessing.active_children():
            child.kill()
        self._desk.shutdown(cancel_futures=True)

    def tell(self, message: Pressed | Ordered | Screens) -> bool:
        """False if the booth is not listening."""
        try:
            self._channel.send(msgspec.json.encode(message))
        except OSError:
            return False
        return True

    async def insist(self, message: Pressed | Ordered) -> None:
        """Deliver an order even if the socket is full just now."""
        while not self.tell(message):
            await asyncio.sleep(RETRY_S)

    def press(self, touched: Touched, screen: int | None = None) -> bool:
        """Pass on an answer, and return True, if it is on offer now."""
        is_allowed = touched.cue == self.shown.number and may_press(self.shown, touched.buttons)
        return is_allowed and self.tell(Pressed(touched.cue, touched.buttons, screen))

    async def ask(self, name: str, *arguments: object) -> Any:
        desk = self._desk
        try:
            return await asyncio.wrap_future(desk.submit(_at_desk, name, self.settings, *arguments))
        except BrokenProcessPool:
            self._desk = self._new_desk() if desk is self._desk else self._desk
            raise InputError("The console's helper process ended, and starts again.") from None

    def tell_screens(self) -> None:
        self.console.post("screens", len(self.screens))
        stalled = {
            number for number, heard_s in self.screens.items() if time.monotonic() - heard_s > STALLED_S
        }
        self.tell(Screens(set(self.screens), stalled))

    def look_again(self) -> None:
        self._papers_due.set()
        self._live_due.set()

    def _hear(self, message: Shown | Status) -> None:
        if isinstance(message, Shown):
            self.shown = message
        else:
            before, self.status = self.status, message
            self.console.post("status", message)
            if (before.state, before.job) != (message.state, message.job):
                self._upcoming = self._upcoming if before.job == message.job else Wording()
                self.look_again()
            elif message.run and before.run and message.run.outcomes != before.run.outcomes:
                self._live_due.set()
        self._refresh_screen()

    def _refresh_screen(self) -> None:
        shown, run = self.shown, self.status.run
        progress = self._live.get("progress") if run and self._live.get("log") == run.log else None
        self.screen.post(
            "screen", screen_view(shown, self.status, self._upcoming, self.settings.language, progress)
        )
        is_due = run and shown.phase == "answer" and shown.is_scored_by_operator
        self.console.post(
            "scoring", {"cue": shown.number, "sentence": run.sentence} if run and is_due else {"sentence": []}
        )

    async def _keep_telling(self) -> None:
        """Tell the booth of its screens, except while it prepares a job and reads nothing."""
        while True:
            await asyncio.sleep(TESTING_ALIVE_S if self.status.is_active else ALIVE_S)
            if self.status.state != "preparing":
                self.tell_screens()

    async def _keep_papers(self) -> None:
        is_first = True  # the logs are read before anyone asks, so that the first page need not wait
        while True:
            self._papers_due.clear()
            with _told_once():
                job = self.status.job
                sections, upcoming = await self.ask("papers")
                self._upcoming = upcoming if job == self.status.job else self._upcoming
                self._refresh_screen()
                for name, value in sections.items():
                    self.console.post(name, value)
                if self.console.readers or is_first:
                    is_first = False
                    running = self.status.run.log if self.status.run and self.status.is_active else None
                    self.console.post("archive", await self.ask("archive", running))
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._papers_due.wait(), PAPERS_S)

    async def _keep_live(self) -> None:
        while await self._live_due.wait():
            self._live_due.clear()
            if self.status.run and (self.console.readers or self.screen.readers):
                with _told_once():
                    self._live = await self.ask("live", self.status.run)
                    self.console.post("live", self._live)
                    self._refresh_screen()

    @staticmethod
    def _new_desk() -> ProcessPoolExecutor:
        return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _at_desk, ("prepare_process",))


_told: set[str] = set()


@contextlib.contextmanager
def _told_once() -> Iterator[None]:
    """A fault in a lab's code or files must not end the console, nor fill the journal."""
    try:
        yield
    except Exception as error:
        if repr(error) not in _told:
            _told.add(repr(error))
            logger.warning(f"The console could not be brought up to date: {error!r}")
