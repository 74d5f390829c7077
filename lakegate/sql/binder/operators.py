"""Comparisons and arithmetic on numbers. Other operators are functions of the library, named by their symbol."""

from collections.abc import Iterable, Sequence

from lakegate.errors import LakegateError, State
from lakegate.sql.binder.coercion import cast, common_type, resolve, widen
from lakegate.sql.binder.context import Context
from lakegate.sql.binder.draws import refuse_random
from lakegate.sql.tree import Call, Const, Expr, Routine
from lakegate.sql.types import BOOL, BYTEA, FLOAT4, FLOAT8, JSON, JSONB, NUMERIC, TEXT, UNKNOWN, Type, decimal
from lakegate.sql.values.jsons import jsonb_order

COMPARISONS = ("=", "<>", "<", "<=", ">", ">=")
_ARITHMETIC = {"+": "add", "-": "subtract", "*": "multiply", "/": "divide", "%": "modulo"}


def undefined_operator(symbol: str, *operands: Expr) -> LakegateError:
    spelled = " ".join([*(str(operand.type) for operand in operands[:-1]), symbol, str(operands[-1].type)])
    hint = "No operator matches the given name and argument types. You might need to add explicit type casts."
    return LakegateError(State.UNDEFINED_FUNCTION, f"operator does not exist: {spelled}", hint=hint)


def all_of(conditions: Sequence[Expr]) -> Expr:
    return conditions[0] if len(conditions) == 1 else Call("and", tuple(conditions), BOOL)


def any_of(conditions: Sequence[Expr]) -> Expr:
    return conditions[0] if len(conditions) == 1 else Call("or", tuple(conditions), BOOL)


def negation(condition: Expr) -> Expr:
    return Call("not", (condition,), BOOL)


def make_row(members: Iterable[tuple[str, Expr]]) -> Expr:
    """Members stay untyped for as long as the row may be taken apart again, as in `(a, b) = ('1', '2')`."""
    named = list(members)
    fields = tuple((name, TEXT if expr.type == UNKNOWN else expr.type) for name, expr in named)
    return Call("row", tuple(expr for _, expr in named), Type("record", fields=fields))


def or_missing(row: Expr) -> Expr:
    """The row from the far side of an outer join, which is NULL where the join found none."""
    is_missing = all_of([Call("is_null", (member,), BOOL) for member in row_members(row) or (row,)])
    return Call("case", (is_missing, Const(None, row.type), row), row.type)


def row_members(expr: Expr) -> tuple[Expr, ...] | None:
    if isinstance(expr, Call) and expr.op == "case" and expr.type.fields and expr == or_missing(expr.args[-1]):
        expr = expr.args[-1]
    return expr.args if isinstance(expr, Call) and expr.op == "row" else None


def apply_operator(context: Context, symbol: str, left: Expr, right: Expr) -> Expr:
    if symbol in COMPARISONS:
        return compare(context, symbol, left, right)
    kinds = [operand.type for operand in (left, right) if operand.type != UNKNOWN]
    if symbol in _ARITHMETIC and kinds and all(kind.is_number for kind in kinds):
        return _arithmetic(context, symbol, resolve(context, left, kinds[0]), resolve(context, right, kinds[0]))
    return context.call(symbol, left, right)


def compare(context: Context, symbol: str, left: Expr, right: Expr) -> Expr:
    lefts, rights = row_members(left), row_members(right)
    if lefts is None or rights is None:
        return Call(symbol, tuple(comparable(context, [left, right], symbol)), BOOL)
    if len(lefts) != len(rights):
        raise LakegateError(State.SYNTAX_ERROR, "unequal number of entries in row expressions")
    pairs = list(zip(lefts, rights, strict=True))
    if symbol in ("=", "<>", "distinct"):
        return (all_of if symbol == "=" else any_of)([compare(context, symbol, *pair) for pair in pairs])
    refuse_random(*lefts[:-1], *rights[:-1])
    result = compare(context, symbol, *pairs[-1])
    for pair in reversed(pairs[:-1]):
        result = any_of([compare(context, symbol[0], *pair), all_of([compare(context, "=", *pair), result])])
    return result


def comparable(context: Context, operands: Sequence[Expr], symbol: str = "=") -> list[Expr]:
    """The operands in types that every engine compares as PostgreSQL does."""
    target = _operand_type(operands)
    if target is None or target == JSON:
        other = next((each for each in operands[1:] if _operand_type([operands[0], each]) is None), operands[-1])
        raise undefined_operator("=" if symbol == "distinct" else symbol, operands[0], other)
    # A literal compared with a regclass is a number, as it is for any oid.
    untyped = Type("oid") if target.is_oid else TEXT if target.name == "varchar" else target
    operands = [resolve(context, operand, untyped) for operand in operands]
    if all(operand.type.is_exact or operand.type.is_oid for operand in operands):
        return list(operands)  # engines compare these exactly, and a bare column is easier to prune on
    target = _operand_type(operands) or target
    operands = [widen(context, settle(operand), target) for operand in operands]
    return operands if symbol in ("=", "<>", "distinct") else list(map(sortable, operands))


def sortable(expr: Expr) -> Expr:
    """jsonb is held as text, in which 10 would come before 9."""
    return Call("the order of jsonb values", (expr,), BYTEA, Routine(jsonb_order)) if expr.type == JSONB else expr


def settle(expr: Expr) -> Expr:
    """Round an approximate numeric to 15 digits, so that a quotient which is exact in PostgreSQL is exact here."""
    return Call("settle", (expr,), NUMERIC) if expr.type == NUMERIC else expr


def _operand_type(operands: Sequence[Expr]) -> Type | None:
    kind = common_type([operand.type for operand in operands])
    if kind == FLOAT4 and any(operand.type not in (FLOAT4, UNKNOWN) for operand in operands):
        return FLOAT8
    return kind and kind.plain()


def _arithmetic(context: Context, symbol: str, left: Expr, right: Expr) -> Expr:
    kind = _operand_type([left, right])
    assert kind
    if symbol == "%" and kind.is_float:
        raise undefined_operator(symbol, left, right)
    if kind.precision and symbol != "/":
        left, right = cast(context, left, NUMERIC), cast(context, right, NUMERIC)
        kind = _decimal_result(symbol, left.type, right.type)
        if kind.precision:
            return Call(_ARITHMETIC[symbol], (left, right), kind)
    kind = NUMERIC if kind.precision else kind
    return Call(_ARITHMETIC[symbol], (widen(context, left, kind), widen(context, right, kind)), kind)


def _decimal_result(symbol: str, left: Type, right: Type) -> Type:
    (left_whole, left_scale), (right_whole, right_scale) = left.digits, right.digits
    if symbol == "*":
        return decimal(left_whole + right_whole, left_scale + right_scale)
    return decimal(max(left_whole, right_whole) + (symbol != "%"), max(left_scale, right_scale))
