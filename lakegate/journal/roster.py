"""The serving processes that share the state, and the seats that each holds. Every call here blocks."""

import os
import time
from collections.abc import Callable, Mapping
from dataclasses import astuple, dataclass, fields, replace
from math import inf
from typing import Any, NamedTuple

from lakegate.errors import ConfigError
from lakegate.journal.processes import has_ended, machine
from lakegate.journal.state import Connection, Database, Definition

MAX_NODES = 1023
SILENT_SECONDS = 15
"""One that has not been seen for this long is taken for dead."""
_OUTAGE_SECONDS = 5


@dataclass(frozen=True)
class Node:
    """The workers of one `serve` have the same `family`."""

    address: str
    family: str
    worker: int
    number: int = 0
    machine: str = ""
    process: int = 0
    seen_at: float = 0

    @property
    def is_alive(self) -> bool:
        return time.time() - self.seen_at < SILENT_SECONDS and not has_ended(self.machine, self.process)


class Claim(NamedTuple):
    """One process's part in a limit. It `lacks` seats for so many statements, and the first has waited `since`."""

    held: int
    lacks: int = 0
    since: float = 0


_KINDS: dict[Any, str] = {str: "text", int: "int8", float: "float8"}
_NODES = Definition("nodes", {each.name: _KINDS[each.type] for each in fields(Node)}, ("number",))
_SEATS = Definition(
    "seats", {"node": "int8", "name": "text", "held": "int8", "lacks": "int8", "since": "float8"}, ("node", "name")
)
TABLES = (_NODES, _SEATS)


class Roster:
    def __init__(self, state: Database) -> None:
        self._state = state
        self._last_living: set[int] = set()
        self._looked_at, self._resumed_at = inf, 0.0

    def join(self, node: Node) -> Node:
        """Gives it a number. That of a dead one is used last, since it may only have been cut off from the state."""
        with self._state.writing("roster") as connection:
            known = {each.number: each for each in _nodes(connection)}
            free = [number for number in range(1, MAX_NODES + 1) if number not in known]
            dead = sorted((each for each in known.values() if not each.is_alive), key=lambda each: each.seen_at)
            if not (free or dead):
                raise ConfigError(f"at most {MAX_NODES} processes can serve from one state", ("state",))
            number = free[0] if free else dead[0].number
            node = replace(node, number=number, machine=machine(), process=os.getpid(), seen_at=time.time())
            connection.change("DELETE FROM seats WHERE node = ?", [number])
            connection.put(_NODES, [astuple(node)])
            return node

    def report(self, node: Node) -> list[Node]:
        """Says that it is alive, and gives the others that are."""
        with self._state.connected() as connection:
            connection.put(_NODES, [astuple(replace(node, seen_at=time.time()))])
            return [each for each in self._living(connection) if each.number != node.number]

    def leave(self, node: Node) -> None:
        with self._state.writing("roster") as connection:
            connection.change("DELETE FROM seats WHERE node = ?", [node.number])
            connection.change("DELETE FROM nodes WHERE number = ?", [node.number])

    def revise_claims(
        self, node: int, revise: Callable[[Mapping[str, list[Claim]]], Mapping[str, Claim]]
    ) -> Mapping[str, Claim]:
        """`revise` is given the claims of the living others, by limit, and no other change can come between."""
        with self._state.writing("seats") as connection:
            others = {each.number for each in self._living(connection)} - {node}
            theirs: dict[str, list[Claim]] = {}
            for number, name, *claim in connection.rows(f"SELECT {_SEATS.names} FROM seats"):
                if number in others:
                    theirs.setdefault(name, []).append(Claim(*claim))
            own = revise(theirs)
            connection.change("DELETE FROM seats WHERE node = ?", [node])
            connection.put(_SEATS, [(node, name, *claim) for name, claim in own.items()])
            return own

    def _living(self, connection: Connection) -> list[Node]:
        """Nobody is seen while the state is down. So for those that lived before, silence counts from its return."""
        nodes, now = _nodes(connection), time.time()
        if now - self._looked_at > _OUTAGE_SECONDS:
            self._resumed_at = now
        self._looked_at = now
        living = [
            each
            for each in nodes
            if each.is_alive or (each.number in self._last_living and replace(each, seen_at=self._resumed_at).is_alive)
        ]
        self._last_living = {each.number for each in living}
        return living


def _nodes(connection: Connection) -> list[Node]:
    return [Node(*row) for row in connection.rows(f"SELECT {_NODES.names} FROM nodes")]
