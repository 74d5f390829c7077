"""Statements that outlive the call that began them: while they run, and while their pages may be asked for.

Each has a session of its own, which ends as soon as the result has been read.
"""

import asyncio
import secrets
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import replace

from lakegate.errors import LakegateError, Notice, State
from lakegate.gateway import Gateway, Result, Session
from lakegate.gateway.single import as_lakegate_error
from lakegate.proxy.mcp.held import Held

Work = Callable[[Session], Awaitable[Result]]

MAX_RUNNING_FOR_A_USER = 256
MAX_HELD_BYTES = 256_000_000
_LEAST_BYTES = 10_000
_CLOSING_SECONDS = 5


class Handle:
    """Once it has ended it has `held` or `error`."""

    def __init__(self, id_: str, session: Session, *, is_lasting: bool) -> None:
        self.id = id_
        self.owner = session.user.name
        self.session = session
        self.policy = session.policy
        self.is_lasting = is_lasting
        """Whether it runs on when nobody asks about it."""
        self.started = time.monotonic()
        self.approval_id: str | None = None
        self.held: Held | None = None
        self.error: LakegateError | None = None
        self.stopped_by: str | None = None
        self.ended: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.asked_approval: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._notices: list[Notice] = []
        session.notify = self._note

    @property
    def size(self) -> int:
        return _LEAST_BYTES + (self.held.size if self.held else 0)

    def stop(self, cause: str) -> None:
        """A write may commit all the same, and then the handle says so."""
        self.stopped_by = cause
        self.session.cancel(cause)

    async def run(self, work: Work) -> None:
        try:
            self.session.require_not_cancelled()
            held = await Held.read(await work(self.session), self.policy.group.config.mcp.result_size)
            self.held = replace(held, notices=self._notices + held.notices)
        except Exception as error:
            self.error = as_lakegate_error(error)

    def _note(self, notice: Notice) -> None:
        if notice.approval_id is None:
            self._notices.append(notice)
            return
        self.approval_id = notice.approval_id
        if not self.asked_approval.done():
            self.asked_approval.set_result(None)


class Handles:
    """Use it from the event loop."""

    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._known: dict[str, Handle] = {}
        """The one that was asked about last comes last."""
        self._timers: dict[str, asyncio.TimerHandle] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._running = Counter[str]()
        self._held_bytes = Counter[str]()

    def start(self, session: Session, work: Work, *, is_lasting: bool) -> Handle:
        """It takes the session over."""
        if self._running[session.user.name] >= MAX_RUNNING_FOR_A_USER:
            self._gateway.close_session(session)
            message = f"a user can have {MAX_RUNNING_FOR_A_USER} statements running over MCP"
            raise LakegateError(State.PROGRAM_LIMIT_EXCEEDED, message, hint="Wait for one, or use cancel_query.")
        self._touch(
            handle := Handle(self._gateway.peers.marked(secrets.token_urlsafe(12)), session, is_lasting=is_lasting)
        )
        self._running[handle.owner] += 1
        self._tasks.add(task := asyncio.create_task(self._run(handle, work)))
        task.add_done_callback(self._tasks.discard)
        return handle

    def find(self, id_: str, user: str, group: str) -> Handle:
        """Another's handle is as one that does not exist, for an admin too."""
        handle = self._known.get(id_)
        if handle is None or (handle.owner, handle.session.database) != (user, group):
            hint = "It may have expired. Run a query again; lakegate.queries has the outcome of a write."
            raise LakegateError(State.INVALID_CURSOR_NAME, "there is no such handle or cursor", hint=hint)
        self._touch(handle)
        return handle

    def forget(self, handle: Handle) -> None:
        if self._known.pop(handle.id, None):
            self._timers.pop(handle.id).cancel()
            if handle.ended.done():
                self._held_bytes -= {handle.owner: handle.size}

    async def close(self) -> None:
        for handle in list(self._known.values()):
            handle.stop("the server's shutdown")
            self.forget(handle)
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=_CLOSING_SECONDS)

    async def _run(self, handle: Handle, work: Work) -> None:
        try:
            await handle.run(work)
        finally:
            self._gateway.close_session(handle.session)
            self._running -= {handle.owner: 1}
            handle.ended.set_result(None)
        if handle.id in self._known:
            self._touch(handle)
            self._held_bytes[handle.owner] += handle.size
            self._make_room(handle)

    def _touch(self, handle: Handle) -> None:
        if self._known.pop(handle.id, None):
            self._timers[handle.id].cancel()
        self._known[handle.id] = handle
        limits = handle.policy.group.config.mcp
        lifetime = limits.wait + limits.keep_for  # a call may be waiting on it
        self._timers[handle.id] = asyncio.get_running_loop().call_later(lifetime, self._expire, handle)

    def _expire(self, handle: Handle) -> None:
        if handle.ended.done():
            self.forget(handle)
        elif not handle.is_lasting:
            handle.stop("mcp.keep_for, since nobody asked about it")

    def _make_room(self, newest: Handle) -> None:
        """Whoever holds the most loses their oldest, so that one user cannot crowd the others out."""
        while self._held_bytes.total() > MAX_HELD_BYTES:
            ended = (each for each in self._known.values() if each.ended.done() and each is not newest)
            if (victim := max(ended, key=lambda each: self._held_bytes[each.owner], default=None)) is None:
                return
            self.forget(victim)
