"""How a function is declared.

A signature reads `name|alias(type, type/type, type...) -> type`. A `/` declares one function for each
type, and `...` repeats the last parameter. Besides real types, a parameter may be `any`, or `array` or
`item`, which all get one element type. The result may be `first` (the first argument's type), `item` or `array`.
A name that starts with `_` exists only inside macros.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import product
from typing import Any, TypeVar

from lakegate.sql.binder.context import Context, ValueUnavailable
from lakegate.sql.binder.draws import without_redrawing
from lakegate.sql.tree import Aggregate, Call, Const, Expr, Routine
from lakegate.sql.types import FACTS, Type, array_of

F = TypeVar("F", bound=Callable[..., Any])

_SIGNATURE = re.compile(r"(?P<names>.+?)\((?P<parameters>[^()]*?)(?P<variadic>\.\.\.)?\) -> (?P<result>\S+)")
_PSEUDO_TYPES = ("any", "array", "item", "first")


class Role(Enum):
    SCALAR = auto()
    SET = auto()
    AGGREGATE = auto()
    ORDERED_SET = auto()
    WINDOW = auto()


@dataclass(frozen=True)
class Site:
    """One call. `clauses` holds its DISTINCT, ORDER BY, FILTER and OVER."""

    context: Context
    name: str
    clauses: Aggregate

    def aggregate(self, op: str, kind: Type, *args: Expr) -> Aggregate:
        return replace(self.clauses, op=op, args=args, type=kind)

    def sql(self, macro: str, *args: Expr) -> Expr:
        return self.context.expand(macro, *args)

    def constant(self, expr: Expr, what: str) -> Any:
        return self.context.required_constant(expr, f"{what} of {self.name}()")


Build = Callable[[Site, list[Expr], Type], Expr]


@dataclass(frozen=True)
class Function:
    name: str
    parameters: tuple[Type, ...]
    variadic: bool
    result: Type
    role: Role
    build: Build

    def parameters_for(self, count: int) -> tuple[Type, ...] | None:
        extra = count - len(self.parameters)
        return self.parameters + self.parameters[-1:] * extra if extra == 0 or (self.variadic and extra > 0) else None

    def apply(self, site: Site, args: list[Expr]) -> Expr:
        result = self._result_type(args)
        try:
            built = without_redrawing(site.context, args, lambda *it: self.build(site, list(it), result), site.clauses)
        except ValueUnavailable:
            built = Const(None, array_of(result) if self.role is Role.SET else result)
        if self.role is not Role.SET:
            return built
        assert built.type.element, "a set-returning function builds the array of its rows"
        return Call("each", (built,), built.type.element)

    def _result_type(self, args: list[Expr]) -> Type:
        if self.result.name not in ("first", "item", "array") or self.result.element:
            return self.result
        if self.result.name == "first":
            return args[0].type.plain()
        kinds = zip(self.parameters, args, strict=False)
        item = next(arg.type.element or arg.type for kind, arg in kinds if is_pseudo(kind)).plain()
        return item if self.result.name == "item" else array_of(item)


LIBRARY: dict[str, list[Function]] = {}


def is_pseudo(kind: Type) -> bool:
    return kind.name in _PSEUDO_TYPES and kind.element is None


def _type(spelling: str) -> Type:
    name = spelling.removesuffix("[]")
    assert name in FACTS or name in _PSEUDO_TYPES, spelling
    return Type(name) if name == spelling else array_of(Type(name))


def declare(signature: str, role: Role, build: Callable[[str], Build]) -> None:
    """`build` gets the function's first name."""
    match = _SIGNATURE.fullmatch(signature)
    assert match, signature
    names = match["names"].split("|") if match["names"][0].isalpha() else [match["names"]]
    choices = [map(_type, each.split("/")) for each in match["parameters"].split(", ") if each]
    for name, parameters in product(names, product(*choices)):
        function = Function(name, parameters, bool(match["variadic"]), _type(match["result"]), role, build(names[0]))
        LIBRARY.setdefault(name, []).append(function)


def native(signature: str, op: str | None = None, role: Role = Role.SCALAR) -> None:
    def build(name: str) -> Build:
        if role is Role.SCALAR:
            return lambda site, args, result: Call(op or name, tuple(args), result)
        return lambda site, args, result: site.aggregate(op or name, result, *args)

    declare(signature, role, build)


def macro(signature: str, sql: str, role: Role = Role.SCALAR) -> None:
    def expand(site: Site, args: list[Expr], result: Type) -> Expr:
        expr = site.sql(sql, *args)
        return Const(expr.value, result) if isinstance(expr, Const) and expr.type.name == "unknown" else expr

    declare(signature, role, lambda _: expand)


def python(
    *signatures: str, op: str | None = None, role: Role = Role.SCALAR, strict: bool = True, session: bool = False
) -> Callable[[F], F]:
    """With `op`, engines may have SQL for it. A set-returning one returns a list."""

    def register(function: F) -> F:
        routine = Routine(function, strict=strict, needs_session=session)

        def build(name: str) -> Build:
            return lambda site, args, result: Call(
                op or f"{name}()", tuple(args), array_of(result) if role is Role.SET else result, routine
            )

        for signature in signatures:
            declare(signature, role, build)
        return function

    return register


def rule(*signatures: str, role: Role = Role.SCALAR) -> Callable[[F], F]:
    """Called as `function(site, *args)`."""

    def register(function: F) -> F:
        for signature in signatures:
            declare(signature, role, lambda _: lambda site, args, result: function(site, *args))
        return function

    return register
