"""What all parts of the binder share while one statement is bound."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any, Protocol

from sqlglot import exp

from lakegate.errors import LakegateError, State, Unsupported
from lakegate.lake.table import AsOf
from lakegate.sql.atoms import Atom, Literal, Name, Outline
from lakegate.sql.binder.growth import Growth
from lakegate.sql.binder.scope import NamedQuery, Scope
from lakegate.sql.folding import folder
from lakegate.sql.inputs import UNAVAILABLE, Arguments, Pin, exactly
from lakegate.sql.relations import StoredQuery, TableView, Writable
from lakegate.sql.tree import Expr, Input, Origin, Ref
from lakegate.sql.types import Type
from lakegate.sql.values.datetimes import Clock

MAX_PARAMETERS = 65_535


class Environment(Protocol):
    clock: Clock

    def table(self, parts: tuple[str, ...], as_of: AsOf | None) -> TableView | StoredQuery:
        """Raises the error for a table that does not exist."""

    def on_main(self) -> "Environment":
        """For a row filter, whose tables must not be read from a branch that the client has chosen."""

    def target(self, parts: tuple[str, ...]) -> Writable:
        """Also raises the error for a relation that cannot be written to."""


class ValueUnavailable(Exception):
    """The tree depends on a parameter's value, and the statement is only being described."""


class NotConstant(Exception):
    pass


class Context(ABC):
    def __init__(
        self, outline: Outline, arguments: Arguments, declared: tuple[Type | None, ...], environment: Environment
    ) -> None:
        self.outline = outline
        self.arguments = arguments
        self.environment = environment
        self.zone = environment.clock.zone
        self.parameters = dict(enumerate(declared))
        self.pins: set[Pin] = set()
        self.complete = True
        self.macro_arguments: tuple[Expr, ...] | None = None
        self.expansions: dict[tuple[str, tuple[Expr, ...]], Expr] = {}
        self.growth = Growth()
        self.has_volatile = False
        """Whether a call such as random() has been bound. Until then, no tree needs to be searched for one."""
        self.new_id = count(1).__next__

    @abstractmethod
    def bind_query(self, node: exp.Expr, outer: Scope | None) -> NamedQuery: ...

    @abstractmethod
    def call(self, name: str, *args: Expr) -> Expr:
        """A function of the library, by its name."""

    @abstractmethod
    def expand(self, sql: str, *args: Expr) -> Expr:
        """An expression of our own in PostgreSQL's SQL, with `args` for $1, $2 and so on."""

    @contextmanager
    def within(self, macro: Outline, args: tuple[Expr, ...], environment: Environment | None = None) -> Iterator[None]:
        """Bind text that is not the client's: a macro, or a view. Its literals are constants."""
        outer = self.outline, self.macro_arguments, self.environment
        self.outline, self.macro_arguments, self.environment = macro, args, environment or self.environment
        try:
            yield
        finally:
            self.outline, self.macro_arguments, self.environment = outer

    def new_ref(self, kind: Type) -> Ref:
        return Ref(self.new_id(), kind)

    def atom(self, node: Any) -> Atom | None:
        """The atom that an identifier stands for, or a column with no qualifier."""
        if isinstance(node, exp.Column) and not node.args.get("table"):
            node = node.this
        return self.outline.atom(node)

    def name(self, node: Any) -> Name:
        atom = self.atom(node)
        if not isinstance(atom, Name):
            near = atom.token.text if isinstance(atom, Literal) else getattr(node, "name", node)
            raise LakegateError(State.SYNTAX_ERROR, f'syntax error at or near "{near}"', position=self.position(node))
        return atom

    def position(self, node: Any) -> int | None:
        """Where the node's first name or literal stands in the client's text."""
        if self.macro_arguments is not None or not isinstance(node, exp.Expr):
            return None
        atoms = map(self.outline.atom, node.find_all(exp.Identifier))
        placed = (each for each in atoms if each is not None and not isinstance(each, Type))
        return min((each.token.start if isinstance(each, Literal) else each.position for each in placed), default=None)

    def error(self, sqlstate: str, message: str, node: Any = None, hint: str | None = None) -> LakegateError:
        return LakegateError(sqlstate, message, hint=hint, position=self.position(node))

    def require_only(self, node: exp.Expr, *understood: str) -> None:
        """Refuse a node with a part that the binder would otherwise pass over."""
        for part, value in node.args.items():
            if value and part not in understood:
                raise Unsupported(f"{part.strip('_').upper()} in {node.key.upper()}", position=self.position(node))

    def fact(self, source: Input, probe: Callable[[Any], Hashable]) -> Any:
        """What `probe` says of an input. From now on the plan holds only while it says the same."""
        pin = Pin(source.origin, source.key, probe)
        self.pins.add(pin)
        if (fact := pin.read(self.arguments)) is UNAVAILABLE:
            self.complete = False
            raise ValueUnavailable
        return fact

    def constant(self, expr: Expr, *, session: bool = False) -> Any:
        """The value of an expression that steers the plan. Raises NotConstant or ValueUnavailable.

        With `session` the value may depend on the time, and then the plan serves this run alone.
        """
        clock = self.environment.clock if session else Clock(self.zone)

        def value_of(source: Input) -> Any:
            if source.origin is not Origin.SESSION:
                self.fact(source, exactly)
                return self.arguments.value(source, clock)
            if session and source.key in ("now", "statement_timestamp"):
                return clock.now()
            raise NotConstant

        evaluate = folder(expr)
        if evaluate is None:
            raise NotConstant
        return evaluate(value_of)

    def required_constant(self, expr: Expr, what: str) -> Any:
        try:
            return self.constant(expr)
        except NotConstant:
            raise Unsupported(f"{what} that is not a constant") from None

    def parameter_types(self) -> tuple[Type, ...]:
        kinds = [self.parameters.get(at) for at in range(max(self.parameters, default=-1) + 1)]
        if None in kinds:
            message = f"could not determine data type of parameter ${kinds.index(None) + 1}"
            raise LakegateError(State.INDETERMINATE_DATATYPE, message)
        return tuple(filter(None, kinds))
