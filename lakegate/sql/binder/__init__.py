"""Turn a parsed query into the bound tree: resolve names, infer types, and refuse what is not understood.

The binder follows PostgreSQL's rules, and lowers each function and operator to primitives that mean the
same on every engine. It asks its Environment about tables, and records every fact about a literal or
parameter that it relied on, so that the plan can be reused wherever those facts hold.
"""

from dataclasses import dataclass
from functools import lru_cache, partial

from sqlglot import exp

from lakegate.errors import LakegateError, State, Unsupported, too_deeply_nested
from lakegate.sql.atoms import Literal, Outline, release
from lakegate.sql.binder.assignments import storable
from lakegate.sql.binder.calls import call_function
from lakegate.sql.binder.coercion import cast
from lakegate.sql.binder.context import Context, Environment
from lakegate.sql.binder.draws import without_redrawing
from lakegate.sql.binder.expressions import ExpressionBinder
from lakegate.sql.binder.layers import as_select
from lakegate.sql.binder.modifications import bind_modification
from lakegate.sql.binder.queries import bind_query
from lakegate.sql.binder.scope import NamedQuery, Scope
from lakegate.sql.effects import Effect
from lakegate.sql.inputs import Arguments, Pin, exactly
from lakegate.sql.lexer import let_go
from lakegate.sql.modifications import is_modification, parse_modification
from lakegate.sql.outline import parse
from lakegate.sql.reader import Reader
from lakegate.sql.tree import Expr, Origin, Select
from lakegate.sql.types import TEXT, Type

__all__ = ["Bound", "Environment", "ResultColumn", "bind"]

MAX_COLUMNS = 1664


@dataclass(frozen=True, slots=True)
class ResultColumn:
    """`type` says how the values are held. `declared` differs from it for a regclass, which is held as its name."""

    name: str
    type: Type
    declared: Type

    @classmethod
    def of(cls, name: str, kind: Type) -> "ResultColumn":
        return cls(name, kind, kind)


@dataclass(frozen=True)
class Bound:
    """Unless `complete`, the tree needed a parameter's value that was not given, and serves only to describe."""

    query: Select
    columns: tuple[ResultColumn, ...]
    parameter_types: tuple[Type, ...]
    pins: frozenset[Pin]
    complete: bool
    effect: Effect | None = None
    """For a statement that changes rows. `columns` are then those of its RETURNING list."""


def bind(
    reader: Reader,
    arguments: Arguments,
    declared: tuple[Type | None, ...],
    environment: Environment,
    *,
    is_stored: bool = False,
) -> Bound:
    """`is_stored` says that a query's rows are to be those of a new table."""
    try:
        statement, outline = parse_modification(reader) if is_modification(reader) else (None, parse(reader))
        binder = _Binder(outline, arguments, declared, environment)
        named, effect = (
            bind_modification(binder, statement) if statement else (binder.bind_query(outline.root, None), None)
        )
    except RecursionError:
        raise too_deeply_nested() from None
    release(outline.root)
    if not named.query.types:
        raise Unsupported("a query with no columns")
    if len(named.names) > MAX_COLUMNS:
        raise LakegateError(State.PROGRAM_LIMIT_EXCEEDED, f"a result can have at most {MAX_COLUMNS} columns")
    kinds, first = named.query.types, len(effect.outputs) if effect else 0
    shown = [TEXT if kind.is_object_name or kind.is_vector else kind for kind in kinds]
    query = as_select(
        binder,
        named.query,
        lambda outputs: [*outputs[:first], *map(partial(cast, binder), outputs[first:], shown[first:])],
    )
    columns = tuple(map(ResultColumn, named.names, shown[first:], kinds[first:]))
    if is_stored:
        query = as_select(binder, query, lambda outputs: list(map(partial(storable, binder), outputs, named.names)))
    pins = frozenset((*binder.pins, *_pins_of_syntax(reader, outline)))
    let_go(outline.atoms)
    return Bound(query, columns, binder.parameter_types(), pins, binder.complete, effect)


def _pins_of_syntax(reader: Reader, outline: Outline) -> list[Pin]:
    """A literal that is part of the syntax, such as the 2 of numeric(9, 2), must be the same in a later run."""
    inputs = {atom.ordinal for atom in outline.atoms if isinstance(atom, Literal)}
    count = sum(token.is_literal for token in reader.tokens)
    return [Pin(Origin.LITERAL, at, exactly) for at in range(count) if at not in inputs]


class _Binder(Context):
    """Ties the parts together, since queries hold expressions, which hold queries."""

    def bind_query(self, node: exp.Expr, outer: Scope | None) -> NamedQuery:
        return bind_query(self, node, outer)

    def call(self, name: str, *args: Expr) -> Expr:
        return call_function(self, name, list(args))

    def expand(self, sql: str, *args: Expr) -> Expr:
        # Equal calls must give equal trees, or GROUP BY would not recognise one.
        if (sql, args) not in self.expansions:
            self.expansions[sql, args] = without_redrawing(self, args, partial(self._bind_macro, _parse_macro(sql)))
        return self.expansions[sql, args]

    def _bind_macro(self, macro: Outline, *args: Expr) -> Expr:
        with self.within(macro, args):
            return ExpressionBinder(self, Scope(), "a function").bind(macro.root.expressions[0])


@lru_cache(1024)
def _parse_macro(sql: str) -> Outline:
    return parse(Reader(f"SELECT {sql}"))
