"""IN, ANY, ALL and IS."""

from lakegate.errors import LakegateError, State
from lakegate.sql.binder.coercion import require_boolean, resolve
from lakegate.sql.binder.context import Context
from lakegate.sql.binder.draws import drawn_once, refuse_random
from lakegate.sql.binder.layers import as_select
from lakegate.sql.binder.operators import (
    COMPARISONS,
    all_of,
    any_of,
    apply_operator,
    comparable,
    compare,
    negation,
    row_members,
)
from lakegate.sql.tree import Call, Const, Derived, Expr, Query, Ref, Select, Subquery, Unnest
from lakegate.sql.types import BOOL, TEXT, UNKNOWN, array_of


def is_null(context: Context, expr: Expr, *, negated: bool) -> Expr:
    """A row is null if all of its members are, and not null if none is."""
    tests = [Call("is_null", (resolve(context, member),), BOOL) for member in row_members(expr) or (expr,)]
    return all_of([negation(test) for test in tests] if negated else tests)


def in_list(context: Context, operand: Expr, items: list[Expr]) -> Expr:
    if row_members(operand):
        return any_of([compare(context, "=", operand, item) for item in items])
    return Call("in", tuple(comparable(context, [operand, *items])), BOOL)


def quantify_array(context: Context, symbol: str, operand: Expr, array: Expr, *, every: bool) -> Expr:
    """`operand symbol ANY (array)`, or ALL if `every`."""
    array = resolve(context, array, array_of(TEXT if operand.type == UNKNOWN else operand.type))
    if array.type.element is None:
        raise LakegateError(State.WRONG_OBJECT_TYPE, "op ANY/ALL (array) requires array on right side")
    if isinstance(array, Call) and array.op == "array" and array.args and symbol != "=":
        join, items = all_of if every else any_of, array.args
        return drawn_once(context, [operand], lambda x: join([apply_operator(context, symbol, x, y) for y in items]))
    item = context.new_ref(array.type.element)
    if (symbol, every) in (("=", False), ("<>", True)):
        operand, compared = comparable(context, [operand, item], symbol)
        if compared is not item:
            array = Call("map_array", (array, item, compared), array_of(compared.type))
        found = Call("in_array", (operand, array), BOOL)
        return negation(found) if every else found
    holds = _quantify(context, symbol, operand, Unnest((array,), (item,)), (item,), every=every)
    return context.expand("CASE WHEN $1 IS NOT NULL THEN $2 END", array, holds)


def quantify_query(context: Context, symbol: str, operand: Expr, query: Query, *, every: bool) -> Expr:
    members = row_members(operand) or (operand,)
    if len(members) != len(query.types):
        amount = "many" if len(query.types) > len(members) else "few"
        raise LakegateError(State.SYNTAX_ERROR, f"subquery has too {amount} columns")
    if symbol not in COMPARISONS or len(members) > 1:
        items = tuple(map(context.new_ref, query.types))
        return _quantify(context, symbol, operand, Derived(query, items), items, every=every)
    operands = [operand]

    def make_comparable(outputs: list[Expr]) -> list[Expr]:
        operands[0], output = comparable(context, [operand, outputs[0]], symbol)
        return [output]

    query = as_select(context, query, make_comparable)
    if (symbol, every) == ("<>", True):
        return negation(Subquery("any", query, BOOL, operands[0]))
    return Subquery("all" if every else "any", query, BOOL, operands[0], symbol)


def _quantify(
    context: Context, symbol: str, operand: Expr, source: Unnest | Derived, items: tuple[Ref, ...], *, every: bool
) -> Expr:
    """For any operator: one row that decides settles it; failing that, one NULL makes it NULL."""
    refuse_random(operand, source)
    other = items[0] if len(items) == 1 else Call("row", items, operand.type)
    test = require_boolean(context, apply_operator(context, symbol, operand, other), "ANY")

    def exists(where: Expr) -> Expr:
        return Subquery("exists", Select((Const(True, BOOL),), source, where), BOOL)

    decided, unknown = exists(negation(test) if every else test), exists(Call("is_null", (test,), BOOL))
    return Call("case", (decided, Const(not every, BOOL), unknown, Const(None, BOOL), Const(every, BOOL)), BOOL)
