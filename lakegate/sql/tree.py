"""The bound tree: a query with every name resolved and every expression typed.

Each column in a statement has an id of its own, so a reference needs no table and no name. Apart from the
names of lake tables and their columns, none of the client's text is left in the tree: a literal or
parameter is an Input, whose value arrives with each run.
"""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, TypeVar

from lakegate.sql.types import Type


class Node:
    __slots__ = ()


class Expr(Node):
    __slots__ = ()
    type: Type


class Relation(Node):
    __slots__ = ()


@dataclass(frozen=True, slots=True)
class Ref(Expr):
    id: int
    type: Type


@dataclass(frozen=True, slots=True)
class Const(Expr):
    value: Any
    type: Type


class Origin(Enum):
    LITERAL = auto()
    PARAMETER = auto()
    SESSION = auto()


@dataclass(frozen=True, slots=True)
class Input(Expr):
    """A literal by its place in the text, a parameter by its number less one, or a session value by its name."""

    origin: Origin
    key: Any
    type: Type


@dataclass(frozen=True, slots=True)
class Secret(Expr):
    """Bytes that must stay out of SQL text, logs and errors."""

    value: bytes = field(repr=False)
    type: Type


@dataclass(frozen=True, slots=True)
class Routine:
    """A function in Python that gives PostgreSQL's answer, called as `function(*bound, *values)`.

    A strict one gives NULL for any NULL argument without being called. One that `needs_session` gets the
    run's SessionFacts before its other arguments.
    """

    function: Callable[..., Any]
    bound: tuple[Hashable, ...] = ()
    strict: bool = True
    needs_session: bool = False


@dataclass(frozen=True, slots=True)
class Call(Expr):
    """A primitive operation. An embedded engine that has no SQL for it runs its `routine`."""

    op: str
    args: tuple[Expr, ...]
    type: Type
    routine: Routine | None = None


@dataclass(frozen=True, slots=True)
class SortKey(Node):
    expr: Expr
    descending: bool = False
    nulls_first: bool = False


@dataclass(frozen=True, slots=True)
class Bound(Node):
    """`side` is "PRECEDING", "FOLLOWING" or "CURRENT ROW". With a side and no offset, it is unbounded."""

    side: str
    offset: Expr | None = None


@dataclass(frozen=True, slots=True)
class Frame(Node):
    unit: str
    start: Bound
    end: Bound
    exclude: str | None = None


@dataclass(frozen=True, slots=True)
class Window(Node):
    partition: tuple[Expr, ...]
    order: tuple[SortKey, ...]
    frame: Frame | None


@dataclass(frozen=True, slots=True)
class Aggregate(Expr):
    """An aggregate function, or with `window`, any function over a window."""

    op: str
    args: tuple[Expr, ...]
    type: Type
    distinct: bool = False
    order: tuple[SortKey, ...] = ()
    filter: Expr | None = None
    window: Window | None = None


@dataclass(frozen=True, slots=True)
class Subquery(Expr):
    """`kind` is "scalar", "exists", or "any" or "all" with the comparison `operand operator ANY (query)`."""

    kind: str
    query: "Query"
    type: Type
    operand: Expr | None = None
    operator: str = "="


@dataclass(frozen=True, slots=True)
class Scan(Relation):
    """One read of a table. `keys` say which of the source's columns each of `columns` is."""

    id: int
    source: Any
    columns: tuple[Ref, ...]
    keys: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Derived(Relation):
    query: "Query"
    columns: tuple[Ref, ...]
    lateral: bool = False


@dataclass(frozen=True, slots=True)
class CteScan(Relation):
    cte_id: int
    columns: tuple[Ref, ...]


@dataclass(frozen=True, slots=True)
class Unnest(Relation):
    """A row for each element of the longest array, with NULLs beyond the end of the others."""

    arrays: tuple[Expr, ...]
    columns: tuple[Ref, ...]
    ordinality: Ref | None = None


@dataclass(frozen=True, slots=True)
class Join(Relation):
    """`kind` is "CROSS", "INNER", "LEFT", "RIGHT" or "FULL"."""

    kind: str
    left: Relation
    right: Relation
    condition: Expr | None = None


@dataclass(frozen=True, slots=True)
class Cte(Node):
    id: int
    query: "Query"
    recursive: bool = False


@dataclass(frozen=True, slots=True)
class Grouping(Node):
    """GROUP BY. Each of `sets` lists positions in `keys`; a plain GROUP BY has one set, with all of them."""

    keys: tuple[Expr, ...]
    sets: tuple[tuple[int, ...], ...]


@dataclass(frozen=True, slots=True)
class Select(Node):
    """`grouping` is set whenever the query aggregates, even with no GROUP BY."""

    outputs: tuple[Expr, ...]
    source: Relation | None = None
    where: Expr | None = None
    grouping: Grouping | None = None
    having: Expr | None = None
    distinct: bool = False
    order: tuple[SortKey, ...] = ()
    limit: int | None = None
    offset: int = 0
    ctes: tuple[Cte, ...] = ()

    @property
    def types(self) -> tuple[Type, ...]:
        return tuple(output.type for output in self.outputs)


@dataclass(frozen=True, slots=True)
class SetOperation(Node):
    """`operator` is "UNION", "INTERSECT" or "EXCEPT", perhaps followed by " ALL"."""

    operator: str
    left: "Query"
    right: "Query"
    types: tuple[Type, ...]


@dataclass(frozen=True, slots=True)
class Values(Node):
    rows: tuple[tuple[Expr, ...], ...]
    types: tuple[Type, ...]


Query = Select | SetOperation | Values
N = TypeVar("N", bound=Node)

LEAVES = (Ref, Const, Input, Secret)
_LAMBDAS = ("map_array", "once")
_VOLATILE = frozenset({"random", "random_uuid", "clock_timestamp()", "pg_sleep()", "set_config()"})


def is_volatile(node: Node) -> bool:
    """Whether two evaluations of this very node can differ, or do something twice."""
    return isinstance(node, Call) and node.op in _VOLATILE


def has_volatile(root: Node) -> bool:
    return any(map(is_volatile, walk(root)))


def lambda_names(*nodes: Node) -> set[Ref]:
    """A lambda is a call with a value, a Ref that names it or each of its items, and an expression over that Ref."""
    names = (node.args[1] for node in nodes if isinstance(node, Call) and node.op in _LAMBDAS)
    return {name for name in names if isinstance(name, Ref)}


def field_names(node: Node) -> tuple[str, ...]:
    return tuple(node.__slots__)


def children(node: Node) -> list[Node]:
    found: list[Node] = []
    if not isinstance(node, LEAVES):
        for name in field_names(node):
            _collect(getattr(node, name), found)
    return found


def _collect(value: object, found: list[Node]) -> None:
    if isinstance(value, Node):
        found.append(value)
    elif isinstance(value, tuple):
        for item in value:
            _collect(item, found)


def walk(node: Node, enter: Callable[[Node], bool] | None = None) -> Iterator[Node]:
    """The node and all below it, but not below one that `enter` turns down."""
    waiting = [node]
    while waiting:
        yield (current := waiting.pop())
        if enter is None or enter(current):
            waiting += reversed(children(current))


def own_nodes(expr: Node) -> Iterator[Node]:
    """The parts of an expression that belong to its own query, and not to a subquery."""
    return walk(expr, lambda node: not isinstance(node, Select | SetOperation | Values))


def map_children(node: N, change: Callable[[Any], Any]) -> N:
    if isinstance(node, LEAVES):
        return node
    return type(node)(*[_changed(getattr(node, name), change) for name in field_names(node)])


def _changed(value: object, change: Callable[[Any], Any]) -> object:
    if isinstance(value, Node):
        return change(value)
    return tuple([_changed(each, change) for each in value]) if type(value) is tuple else value
