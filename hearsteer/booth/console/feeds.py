"""The WebSockets that keep the two pages current, and bring back touches and urgent orders."""

import asyncio
import contextlib
import secrets
import time
from collections.abc import Awaitable, Callable

import msgspec
from starlette.websockets import WebSocket, WebSocketDisconnect

from hearsteer.booth.console.board import Board
from hearsteer.booth.console.connections import Address
from hearsteer.booth.console.hub import Hub
from hearsteer.booth.console.messages import SILENT_SCREEN_S, Ordered, Pressed, Touched
from runner.boxes.base import STOP

MOST_CLIENTS = 64  # of each page
PRESS_S = 0.02  # a connection's messages are taken no faster than this


class Feeds:
    """A page answers each of our messages with an empty one, which shows that it is alive."""

    def __init__(self, hub: Hub) -> None:
        self.hub = hub
        self.peers: set[Address] = set()
        self._consoles: list[asyncio.Timeout] = []  # the longest silent first

    async def console(self, socket: WebSocket) -> None:
        """Serve an operator's page. It is never turned away, since it has the Stop button."""

        async def hear(text: str) -> None:
            if deadline in self._consoles:
                self._consoles.remove(deadline)
                self._consoles.append(deadline)
            if text:
                await self.hub.insist(msgspec.json.decode(text, type=Ordered))

        if len(self._consoles) >= MOST_CLIENTS:
            self._consoles.pop(0).reschedule(0)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(None) as deadline:
                self._consoles.append(deadline)
                try:
                    await self._serve(socket, self.hub.console, hear)
                finally:
                    if deadline in self._consoles:
                        self._consoles.remove(deadline)

    async def screen(self, socket: WebSocket) -> None:
        """Serve a listener's page, until it closes or falls silent."""
        hub, number = self.hub, secrets.randbits(48)

        async def hear(text: str) -> None:
            deadline.reschedule(asyncio.get_running_loop().time() + SILENT_SCREEN_S)
            hub.screens[number] = time.monotonic()
            touched = msgspec.json.decode(text, type=Touched)
            if touched.buttons == (STOP,) and hub.status.is_active:
                await hub.insist(Pressed(touched.cue, touched.buttons, number))
            elif not (hub.shown.phase == "answer" and hub.shown.is_scored_by_operator):
                hub.press(touched, number)

        if len(hub.screens) >= MOST_CLIENTS:
            return await socket.close()
        hub.screens[number] = time.monotonic()
        hub.tell_screens()
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(SILENT_SCREEN_S) as deadline:
                    await self._serve(socket, hub.screen, hear)
        finally:
            del hub.screens[number]
            hub.tell_screens()

    async def _serve(self, socket: WebSocket, board: Board, hear: Callable[[str], Awaitable[None]]) -> None:
        await socket.accept()
        peer = socket.client or ("", 0)
        self.peers.add(peer)
        speaking = asyncio.create_task(self._speak(socket, board))
        try:
            while (message := await socket.receive())["type"] == "websocket.receive":
                text = message.get("text") or ""
                with contextlib.suppress(msgspec.DecodeError):
                    await hear(text)
                await asyncio.sleep(PRESS_S if text else 0.001)
        finally:
            speaking.cancel()
            self.peers.discard(peer)

    async def _speak(self, socket: WebSocket, board: Board) -> None:
        with contextlib.suppress(WebSocketDisconnect, RuntimeError):  # the browser has gone
            async with contextlib.aclosing(board.changes()) as changes:
                await socket.send_text(await anext(changes))
                self.hub.look_again()
                async for news in changes:
                    await socket.send_text(news)
