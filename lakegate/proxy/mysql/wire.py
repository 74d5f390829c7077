"""One socket, as numbered packets."""

import asyncio
import ssl
from collections.abc import Callable, Iterable
from typing import cast

from lakegate.errors import LakegateError, State

_LONGEST = 2**24 - 1
_CHUNK = 2**16
_AHEAD = 2**20
_TLS_REQUEST = 36


class Wire(asyncio.BufferedProtocol):
    def __init__(self, on_open: Callable[["Wire"], None], patience: float) -> None:
        """A client that reads nothing for `patience` seconds is cut off."""
        self.on_loss: Callable[[], None] = lambda: None
        self.is_encrypted = self.is_lost = False
        self._on_open = on_open
        self._patience = patience
        # A client starts TLS without waiting for a reply, so at first no more is read than its request for it.
        self._room = memoryview(bytearray(_TLS_REQUEST))
        self._is_first = True
        self._received = bytearray()
        self._unsent = bytearray()
        self._number = 0
        self._arrival, self._caught_up = asyncio.Event(), asyncio.Event()
        self._caught_up.set()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._transport.set_write_buffer_limits(_AHEAD)
        self.address: str = (transport.get_extra_info("peername") or ("",))[0]
        self._on_open(self)

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._room

    def buffer_updated(self, nbytes: int) -> None:
        self._received += self._room[:nbytes]
        self._arrival.set()
        if self._is_first and nbytes < len(self._room):
            self._room = self._room[nbytes:]
        elif self._is_first or len(self._received) > _AHEAD:
            self._room, self._is_first = memoryview(bytearray(_CHUNK)), False
            self._transport.pause_reading()

    def pause_writing(self) -> None:
        self._caught_up.clear()

    def resume_writing(self) -> None:
        self._caught_up.set()

    def connection_lost(self, error: Exception | None) -> None:
        self.is_lost = True
        self._arrival.set()
        self._caught_up.set()
        on_loss, self.on_loss = self.on_loss, lambda: None  # its owner need not wait for the cycle collector
        on_loss()

    async def start_tls(self, context: ssl.SSLContext) -> None:
        encrypted = await asyncio.get_running_loop().start_tls(self._transport, self, context, server_side=True)
        self._transport, self.is_encrypted = cast(asyncio.Transport, encrypted), True
        self._transport.set_write_buffer_limits(_AHEAD)

    async def receive(self, limit: int) -> bytes:
        """One message, which may come in several packets. What is sent next answers it."""
        pieces, length, room, self._number = [], _LONGEST, limit, 0
        while length == _LONGEST:
            head = await self._take(4)
            length, self._number = int.from_bytes(head[:3], "little"), head[3] + 1
            if (room := room - length) < 0:
                raise LakegateError(State.PROGRAM_LIMIT_EXCEEDED, f"a message can have {limit} bytes")
            pieces.append(await self._take(length))
        return b"".join(pieces)

    async def _take(self, count: int) -> bytearray:
        while len(self._received) < count:
            if self.is_lost:
                raise ConnectionResetError
            self._arrival.clear()
            self._transport.resume_reading()
            await self._arrival.wait()
        taken = self._received[:count]
        del self._received[:count]
        return taken

    def send(self, *messages: bytes) -> None:
        self.send_all(messages)

    def send_all(self, messages: Iterable[bytes]) -> None:
        unsent, number = self._unsent, self._number
        for message in messages:
            for start in range(0, len(message) + 1, _LONGEST):
                piece = message[start : start + _LONGEST]
                unsent += (len(piece) | (number & 255) << 24).to_bytes(4, "little")
                unsent += piece
                number += 1
        self._number = number

    async def flush(self) -> None:
        self._write()
        if not self._caught_up.is_set():
            deadline = asyncio.get_running_loop().call_later(self._patience, self._transport.abort)
            await self._caught_up.wait()
            deadline.cancel()

    def close(self) -> None:
        self._write()
        self._transport.close()

    def _write(self) -> None:
        unsent, self._unsent = self._unsent, bytearray()
        if unsent and not self.is_lost and not self._transport.is_closing():
            self._transport.write(unsent)
