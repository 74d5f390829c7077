"""The sockets. One client's fault ends its own connection, and nothing else."""

import asyncio
import logging
import secrets
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager, suppress
from typing import cast

from lakegate.config import Address
from lakegate.errors import LakegateError, Notice, State, stopping
from lakegate.gateway import Gateway, Session
from lakegate.proxy import eager
from lakegate.proxy.ports import Port, accept, address_of
from lakegate.proxy.postgres import messages, replies
from lakegate.proxy.postgres.conversation import Conversation
from lakegate.proxy.postgres.login import Login

log = logging.getLogger(__name__)

_MESSAGES_PER_TURN = 200
_READ_AHEAD = 2**20
_WRITE_AHEAD = 2**20
_LARGE = 2**16
_CLOSING_TURNS = 200


@asynccontextmanager
async def serve_postgres(port: Port, gateway: Gateway) -> AsyncIterator[Address]:
    """Serves on the running loop, and gives the address that was bound."""
    login, connections = Login(gateway), set[Connection]()
    server = await accept(port, lambda: Connection(gateway, login, connections))
    try:
        yield address_of(port, server.sockets[0].getsockname())
    finally:
        server.close()
        for connection in list(connections):
            connection.end(stopping())
        for _ in range(_CLOSING_TURNS):  # so that their statements end and are recorded, and their last rows are sent
            await asyncio.sleep(0.01)
            if not connections:
                break


class Connection(asyncio.Protocol):
    def __init__(self, gateway: Gateway, login: Login, connections: set["Connection"]) -> None:
        self._gateway = gateway
        self._limits = gateway.access.config.limits
        self._login = login
        self._connections = connections
        self._loop = asyncio.get_running_loop()
        self._decoder = messages.Decoder()
        self._output: list[bytes | memoryview] = []
        self._session: Session | None = None
        self._conversation: Conversation | None = None
        self._task: asyncio.Task[None] | None = None
        self._is_working = True
        self._is_reading = True
        self._has_ended = False
        self._is_encrypted = False
        self._arrival: asyncio.Future[None] | None = None
        self._caught_up: asyncio.Future[None] | None = None
        self._deadline: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._transport.set_write_buffer_limits(_WRITE_AHEAD)
        self._connections.add(self)
        self._task = self._loop.create_task(self._log_in())

    def data_received(self, data: bytes) -> None:
        self._decoder.feed(data)
        if not self._is_working:
            self._is_working = True
            self._task = eager.start(self._work())
        elif self._arrival and not self._arrival.done():
            self._arrival.set_result(None)
        elif self._is_reading and self._decoder.buffered > _READ_AHEAD:
            self._is_reading = False
            self._transport.pause_reading()

    def pause_writing(self) -> None:
        self._caught_up = self._loop.create_future()
        self._deadline = self._loop.call_later(self._limits.stalled_reader_timeout, self._transport.abort)

    def resume_writing(self) -> None:
        if self._deadline:
            self._deadline.cancel()
        if caught_up := self._caught_up:
            self._caught_up = None
            caught_up.set_result(None)

    def connection_lost(self, error: Exception | None) -> None:
        self._has_ended = True
        self._conversation = None  # it refers back, so both would wait for the cycle collector
        self._connections.discard(self)
        self.resume_writing()
        if self._session:
            self._gateway.close_session(self._session)
        elif self._task:
            self._task.cancel()

    def send(self, data: bytes | memoryview) -> None:
        if len(data) < _LARGE:
            self._output.append(data)
        elif not self._has_ended:
            self._write()
            self._transport.write(data)

    def flush(self) -> Awaitable[None] | None:
        self._write()
        return self._caught_up and asyncio.shield(self._caught_up)

    def is_sync_next(self) -> bool:
        return self._decoder.is_sync_next

    def end(self, error: LakegateError | None = None) -> None:
        if error:
            self.send(replies.error(error, "FATAL"))
        self._write()
        self._has_ended = True
        if self._session:
            self._gateway.close_session(self._session)
        self._transport.close()

    def _write(self) -> None:
        if self._output and not self._has_ended and not self._transport.is_closing():
            self._transport.write(b"".join(self._output))
        self._output.clear()

    async def _log_in(self) -> None:
        try:
            async with asyncio.timeout(self._limits.login_timeout):
                while isinstance(first := await self.receive(), messages.EncryptionRequest):
                    await self._answer_encryption(first)
                if not isinstance(first, messages.Startup):
                    return await self._cancel_other(cast(messages.CancelRequest, first))
                if (tls := self._gateway.access.config.tls) and tls.required and not self._is_encrypted:
                    raise LakegateError(
                        State.INVALID_AUTHORIZATION_SPECIFICATION, "this server requires TLS: set sslmode"
                    )
                address = self._transport.get_extra_info("peername", ("",))[0]
                session = self._session = await self._login.admit(first, self.receive, self.send, address)
        except TimeoutError:
            return self.end(LakegateError(State.QUERY_CANCELED, "the login took too long"))
        except Exception as error:
            return self._fail(error)
        session.notify, session.hang_up, session.cancel_key = self._notify, self.end, secrets.token_bytes(4)
        self._decoder.log_in(self._limits.max_statement_size)
        self._conversation = Conversation(self._gateway, session, self)
        self.send(replies.backend_key(session.process_id, session.cancel_key))
        self._conversation.ready()
        return await self._work()

    async def _answer_encryption(self, request: messages.EncryptionRequest) -> None:
        context = self._gateway.access.tls
        if context is None or not request.is_tls or self._is_encrypted:
            return self.send(replies.NO_ENCRYPTION)
        if self._decoder.buffered:
            # It would be read as if it had come through TLS, though anyone on the way could have put it there.
            raise messages.ProtocolError("received unencrypted data after the request for TLS")
        self.send(replies.START_TLS)
        self._write()
        try:
            encrypted = await self._loop.start_tls(self._transport, self, context, server_side=True)
        except OSError:
            raise messages.ProtocolError("the TLS handshake failed") from None
        assert encrypted
        self._transport, self._is_encrypted = encrypted, True
        return encrypted.set_write_buffer_limits(_WRITE_AHEAD)

    def _notify(self, notice: Notice) -> None:
        self.send(replies.notice(notice))
        self._write()

    async def receive(self) -> messages.Message:
        while (message := self._decoder.next()) is None:
            self._write()
            self._read_on()
            self._arrival = self._loop.create_future()
            await (self._session.wait(self._arrival) if self._session else self._arrival)
        return message

    async def _cancel_other(self, request: messages.CancelRequest) -> None:
        with suppress(LakegateError):  # the shield is for a client that hangs up as soon as it has asked
            await asyncio.shield(self._gateway.everywhere.cancel(request.process_id, request.secret))
        self.end()

    async def _work(self) -> None:
        """Answer every message that has come."""
        assert self._conversation
        handle, next_message, handled = self._conversation.handle, self._decoder.next, 0
        try:
            while not self._has_ended and (message := next_message()):
                if type(message) is messages.Terminate:
                    return self.end()
                await handle(message)
                handled += 1
                if self._caught_up or handled % _MESSAGES_PER_TURN == 0:
                    await (self.flush() or asyncio.sleep(0))
        except Exception as error:
            return self._fail(error)
        self._write()
        self._is_working = False
        if not self._is_reading:
            self._read_on()
        return None

    def _read_on(self) -> None:
        if not self._is_reading and not self._has_ended:
            self._is_reading = True
            self._transport.resume_reading()

    def _fail(self, error: Exception) -> None:
        self._connections.discard(self)  # after a failed handshake, connection_lost is not called
        if not isinstance(error, LakegateError):
            log.error("a connection failed unexpectedly", exc_info=error)
            error = LakegateError(State.INTERNAL_ERROR, "internal error")
        self.end(error)
