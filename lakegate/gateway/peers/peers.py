"""Find the peers, and call them. A call has a name, and its arguments and its answer are JSON."""

import asyncio
import inspect
import json
import logging
import ssl
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import asynccontextmanager, suppress
from functools import cache, partial
from typing import Any

from lakegate.config import Address
from lakegate.engines.threads import Workers
from lakegate.errors import LakegateError, State
from lakegate.journal import Journal, StateError
from lakegate.journal.roster import Node

log = logging.getLogger(__name__)

QUICK_SECONDS = 2
_REPORT_SECONDS = 2
_MARK = "~"


class Unreachable(LakegateError):
    def __init__(self) -> None:
        hint = "If it has stopped, run the query again. lakegate.queries has the outcome of a write."
        super().__init__(State.CONNECTION_FAILURE, "the server process that has it does not answer", hint=hint)


class Peers:
    """Until it has `joined` it has none, and its `number` is 0. Use it from the event loop."""

    def __init__(self, journal: Journal) -> None:
        self.number = 0
        self.others: Mapping[int, Node] = {}
        self._journal = journal
        self._answers: dict[str, Callable[..., Any]] = {"roster": self._report}
        self._node: Node | None = None
        self._reporting = asyncio.Lock()
        self._silent: set[int] = set()

    @property
    def siblings(self) -> list[Node]:
        """The other workers of this `serve`."""
        return [each for each in self.others.values() if self._node and each.family == self._node.family]

    def offer(self, name: str, answer: Callable[..., Any]) -> None:
        """`answer` runs on the event loop, and may be a coroutine function."""
        self._answers[name] = answer

    def marked(self, id_: str) -> str:
        """An id that tells which process has its object."""
        return f"{self.number}{_MARK}{id_}" if self.number else id_

    def owner_of(self, id_: object) -> int | None:
        """The peer whose mark an id has, if it is a living one."""
        mark, is_marked, _ = id_.partition(_MARK) if isinstance(id_, str) else ("", "", "")
        return next((number for number in self.others if str(number) == mark), None) if is_marked else None

    @asynccontextmanager
    async def joined(self, node: Node, tls: ssl.SSLContext) -> AsyncIterator[None]:
        import httpx2

        self._loop, self._thread = asyncio.get_running_loop(), Workers("roster", 1)
        limits = httpx2.Limits(max_connections=None, max_keepalive_connections=32, keepalive_expiry=60)
        async with httpx2.AsyncClient(verify=tls, trust_env=False, limits=limits) as client:
            self._client: httpx2.AsyncClient = client
            self._node = node = await self._thread.run(partial(self._journal.roster.join, node))
            self.number, self._journal.is_shared = node.number, True
            await self._report()
            await self.ask_all("roster")
            reporter = asyncio.create_task(self._keep_reporting())
            try:
                yield
            finally:
                reporter.cancel()
                self._node = None
                if self._journal.is_working:
                    with suppress(StateError):  # then its silence tells
                        await self._thread.run(partial(self._journal.roster.leave, node))
                    await self.ask_all("roster")
                self.others = {}
                self._thread.close()

    async def ask(self, number: int, name: str, seconds: float = QUICK_SECONDS, /, **arguments: Any) -> Any:
        """Raises the peer's error, or Unreachable."""
        import httpx2

        if (node := self.others.get(number)) is None:
            raise Unreachable
        try:
            url, timeout = f"https://{node.address}/{number}/{name}", httpx2.Timeout(seconds, connect=QUICK_SECONDS)
            response = await self._client.post(url, content=json.dumps(arguments), timeout=timeout)
            reply = json.loads(response.raise_for_status().content)
        except httpx2.HTTPError as error:
            if number not in self._silent:
                log.warning("the peer at %s did not answer %s: %r", node.address, name, error)
            self._silent.add(number)
            raise Unreachable from None
        self._silent.discard(number)
        if failure := reply.get("error"):
            raise LakegateError(failure["sqlstate"], failure["message"], detail=failure["detail"], hint=failure["hint"])
        return reply["answer"]

    async def ask_each(self, nodes: Iterable[Node], name: str, /, **arguments: Any) -> dict[Node, Any]:
        """The answers of those that gave one in time."""

        async def ask(node: Node) -> None:
            with suppress(LakegateError):
                answers[node] = await self.ask(node.number, name, **arguments)

        answers: dict[Node, Any] = {}
        await asyncio.gather(*map(ask, nodes))
        return answers

    async def ask_all(self, name: str, /, **arguments: Any) -> list[Any]:
        return list((await self.ask_each(self.others.values(), name, **arguments)).values()) if self.others else []

    def gather_rows(self, name: str, /, **arguments: Any) -> list[tuple[Any, ...]]:
        """For a thread, which it blocks."""
        if not self.others:
            return []
        answers = asyncio.run_coroutine_threadsafe(self.ask_all(name, **arguments), self._loop)
        return [tuple(row) for rows in answers.result(3 * QUICK_SECONDS) for row in rows]

    async def reply(self, name: str, body: bytes) -> str | None:
        """To a peer's call. None if there is no such call, as between versions."""
        if name not in self._answers:
            return None
        try:
            answer = self._answers[name](**json.loads(body))
            return json.dumps({"answer": await answer if inspect.isawaitable(answer) else answer})
        except LakegateError as error:
            return json.dumps(
                {"error": {part: getattr(error, part) for part in ("sqlstate", "message", "detail", "hint")}}
            )

    async def _keep_reporting(self) -> None:
        while True:
            await asyncio.sleep(_REPORT_SECONDS)
            await self._report()

    async def _report(self) -> None:
        """While the state is down, the last roster stands."""
        async with self._reporting:
            if node := self._node:
                with suppress(StateError):
                    found = await self._thread.run(partial(self._journal.roster.report, node))
                    self.others = {each.number: each for each in found if _can_reach(node, each)}


def _can_reach(node: Node, other: Node) -> bool:
    """Another machine's loopback address would lead to some other program on this one."""
    if other.machine == node.machine or not Address.parse(other.address).is_loopback:
        return True
    _complain_of(other.machine.partition(" ")[0])
    return False


@cache
def _complain_of(host: str) -> None:
    log.warning("the replica on %s listens for peers on loopback, and so cannot be reached: set listen.peers", host)
