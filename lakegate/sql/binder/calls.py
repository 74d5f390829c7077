"""Bind a function call, with its DISTINCT, ORDER BY, FILTER, WITHIN GROUP and OVER."""

from dataclasses import replace
from typing import TYPE_CHECKING

from sqlglot import exp

from lakegate.errors import LakegateError, State, Unsupported
from lakegate.sql.atoms import Name, Operator
from lakegate.sql.binder.coercion import cast, resolve
from lakegate.sql.binder.context import Context, ValueUnavailable
from lakegate.sql.binder.functions import Role, Site, choose, is_internal
from lakegate.sql.binder.layers import as_select
from lakegate.sql.binder.scope import Column
from lakegate.sql.tree import (
    Aggregate,
    Bound,
    Call,
    Const,
    Derived,
    Expr,
    Frame,
    Grouping,
    Node,
    Ref,
    Select,
    SortKey,
    Subquery,
    Window,
    lambda_names,
    own_nodes,
)
from lakegate.sql.types import FACTS, INT4, INT8, JSON, JSONB, TEXT, Type, array_of

if TYPE_CHECKING:
    from lakegate.sql.binder.expressions import ExpressionBinder

_PLAIN = Aggregate("", (), TEXT)
_HYPOTHETICAL = ("rank", "dense_rank", "percent_rank", "cume_dist")
_INTERVAL_PARTS = ("years", "months", "weeks", "days", "hours", "mins", "secs")


def call_function(context: Context, name: str, args: list[Expr]) -> Expr:
    function, args = choose(context, name, args)
    return function.apply(Site(context, name, _PLAIN), args)


def bind_call(binder: "ExpressionBinder", node: exp.Expr) -> Expr:
    context, clauses = binder.context, _PLAIN
    if isinstance(node, exp.Window):
        if binder.windows is None:
            raise LakegateError(State.WINDOWING_ERROR, f"window functions are not allowed in {binder.clause}")
        clauses, node = replace(clauses, window=bind_window(binder, node)), node.this
    if isinstance(node, exp.Filter):
        clauses, node = replace(clauses, filter=binder.condition(node.expression.this, "FILTER")), node.this
    within_group: tuple[SortKey, ...] = ()
    if isinstance(node, exp.WithinGroup):
        within_group, node = sort_keys(binder, node.expression), node.this
    if not isinstance(node, exp.Anonymous):
        raise LakegateError(State.SYNTAX_ERROR, "syntax error: only a function call takes OVER or FILTER")
    name, nodes = context.name(node.this), list(node.expressions)
    if name.text == "array" and len(nodes) == 1:
        return _array_of_query(binder, nodes[0])
    if nodes and isinstance(nodes[-1], exp.Order):
        clauses, nodes[-1] = replace(clauses, order=sort_keys(binder, nodes[-1])), nodes[-1].this
    if nodes and isinstance(nodes[0], exp.Distinct):
        clauses, nodes[:1] = replace(clauses, distinct=True), nodes[0].expressions
    spelled, args = _arguments(binder, name, nodes)
    if len(args) == 1 and spelled in FACTS and spelled not in ("record", "unknown", "void"):
        return cast(context, args[0], Type(spelled))  # as in date(placed_at)
    if is_internal(spelled) and context.macro_arguments is None:
        raise LakegateError(State.UNDEFINED_FUNCTION, f"function {spelled} does not exist")
    if within_group and spelled in _HYPOTHETICAL:
        spelled = f"_hypothetical_{spelled}"
    function, args = choose(context, spelled, [*args, *(key.expr for key in within_group)], name.schema)
    _check_clauses(binder, spelled, function.role, replace(clauses, args=tuple(args)), bool(within_group))
    return function.apply(Site(context, spelled, replace(clauses, order=within_group or clauses.order)), args)


def _arguments(binder: "ExpressionBinder", name: Name, nodes: list[exp.Expr]) -> tuple[str, list[Expr]]:
    """The function's plain name and arguments, whatever the standard's syntax for it."""
    context = binder.context
    if name.text == "count" and not nodes:
        raise LakegateError(State.WRONG_OBJECT_TYPE, "count(*) must be used to call a parameterless aggregate function")
    if len(nodes) == 1 and isinstance(nodes[0], exp.Star):
        return name.text, []
    if name.text == "make_interval":
        return name.text, _interval_parts(binder, nodes)
    if name.text == "extract" and nodes and isinstance(unit := context.atom(nodes[0]), Name):
        return name.text, [Const(unit.text, TEXT), *map(binder.bind, nodes[1:])]
    if name.text == "row":
        return "row", [column.expr for node in nodes for column in binder.star(node) or [Column("", binder.bind(node))]]
    args = [binder.bind(node) for node in nodes]
    match name.text, name.keywords:
        case "position", ["in"]:
            return "strpos", args[::-1]
        case "substring", ["for"]:
            return "substring", [args[0], Const(1, INT4), *args[1:]]
        case "substring", ["for", "from"]:
            return "substring", [args[0], *args[:0:-1]]
        case "trim", keywords:
            side = "ltrim" if "leading" in keywords else "rtrim" if "trailing" in keywords else "btrim"
            return side, args[::-1] if "from" in keywords else args
    return name.text, args


def _interval_parts(binder: "ExpressionBinder", nodes: list[exp.Expr]) -> list[Expr]:
    """make_interval is the one function that people call with named arguments."""
    parts: list[Expr] = [Const(0, INT4)] * max(len(_INTERVAL_PARTS), len(nodes))
    for at, node in enumerate(nodes):
        marker = binder.context.atom(node.this.args.get("expression")) if isinstance(node, exp.BitwiseOr) else None
        if isinstance(marker, Operator) and marker.symbol == "=>":
            part = binder.context.name(node.this.this).text
            if part not in _INTERVAL_PARTS:
                raise LakegateError(State.UNDEFINED_FUNCTION, f'make_interval has no argument "{part}"')
            at, node = _INTERVAL_PARTS.index(part), node.expression
        parts[at] = binder.bind(node)
    return parts


def _check_clauses(binder: "ExpressionBinder", name: str, role: Role, call: Aggregate, within_group: bool) -> None:
    if within_group != (role is Role.ORDERED_SET):
        problem = "cannot have" if within_group else "requires"
        raise LakegateError(State.WRONG_OBJECT_TYPE, f"function {name} {problem} WITHIN GROUP")
    if role in (Role.SCALAR, Role.SET):
        if replace(call, args=()) != _PLAIN:
            raise LakegateError(State.WRONG_OBJECT_TYPE, f"{name} is not an aggregate or window function")
        if role is Role.SET and binder.windows is None:
            raise Unsupported(f"a set-returning function in {binder.clause}")
        return
    nested = [node for node in own_nodes(call) if isinstance(node, Aggregate) and node is not call]
    if any(node.window for node in nested):
        state = State.WINDOWING_ERROR if call.window else State.GROUPING_ERROR
        raise LakegateError(state, "a window function cannot be the argument of an aggregate or window function")
    if call.window:
        if call.distinct or call.order or within_group:
            raise Unsupported("DISTINCT, ORDER BY or WITHIN GROUP in a window function's call")
    elif role is Role.WINDOW:
        raise LakegateError(State.WRONG_OBJECT_TYPE, f"window function {name} requires an OVER clause")
    elif nested:
        raise LakegateError(State.GROUPING_ERROR, "aggregate function calls cannot be nested")
    elif not binder.aggregates:
        raise LakegateError(State.GROUPING_ERROR, f"aggregate functions are not allowed in {binder.clause}")
    elif (refs := _ref_ids(call)) and refs.isdisjoint(set().union(*map(_ref_ids, _local_exprs(binder)))):
        raise Unsupported("an aggregate over only an outer query's columns")


def _ref_ids(node: Node) -> set[int]:
    parts = list(own_nodes(node))
    return {ref.id for ref in {part for part in parts if isinstance(part, Ref)} - lambda_names(*parts)}


def _local_exprs(binder: "ExpressionBinder") -> list[Expr]:
    qualified = (column for source in binder.scope.sources for column in source.columns)
    return [column.expr for column in (*binder.scope.columns, *qualified)]


def _array_of_query(binder: "ExpressionBinder", node: exp.Expr) -> Expr:
    context, query = binder.context, binder.query(node)
    if len(query.types) != 1:
        raise LakegateError(State.SYNTAX_ERROR, "subquery must return only one column")
    select, kind = as_select(context, query, list), array_of(query.types[0])
    outputs = (*select.outputs, *(key.expr for key in select.order))
    item, *keys = (context.new_ref(output.type) for output in outputs)
    order = tuple(replace(key, expr=ref) for key, ref in zip(select.order, keys, strict=True))
    gathered = Aggregate("array_agg", (item,), kind, order=order)
    rows = Derived(replace(select, outputs=outputs), (item, *keys))
    array = Subquery("scalar", Select((gathered,), rows, grouping=Grouping((), ((),))), kind)
    return Call("coalesce", (array, Call("array", (), kind)), kind)


def sort_key(expr: Expr, node: exp.Expr) -> SortKey:
    if expr.type == JSON:
        message = "could not identify an ordering operator for type json"
        raise LakegateError(State.UNDEFINED_FUNCTION, message, hint="Sort by a field of it, with ->>.")
    return SortKey(expr, bool(node.args.get("desc")), bool(node.args.get("nulls_first")))


def sort_keys(binder: "ExpressionBinder", order: exp.Expr | None) -> tuple[SortKey, ...]:
    keys = tuple(sort_key(binder.value(node.this), node) for node in (order.expressions if order else ()))
    if any(key.expr.type == JSONB for key in keys):
        raise Unsupported("sorting by jsonb in an aggregate or window", hint="Sort by a field of it, with ->>.")
    return keys


def bind_window(binder: "ExpressionBinder", node: exp.Expr) -> Window:
    base = Window((), (), None)
    if reference := node.args.get("alias"):
        name = binder.context.name(reference).text
        if name not in (binder.windows or {}):
            raise LakegateError(State.UNDEFINED_OBJECT, f'window "{name}" does not exist')
        base = (binder.windows or {})[name]
    partition = tuple(map(binder.value, node.args.get("partition_by") or ())) or base.partition
    order = sort_keys(binder, node.args.get("order")) or base.order
    spec = node.args.get("spec")
    if spec is None:
        return Window(partition, order, base.frame)
    unit, exclude = spec.args["kind"].upper(), spec.args.get("exclude")
    start, end = (_frame_bound(binder, spec, side, unit, order) for side in ("start", "end"))
    return Window(partition, order, Frame(unit, start, end, exclude and exclude.name.upper()))


def _frame_bound(binder: "ExpressionBinder", spec: exp.Expr, side: str, unit: str, order: tuple[SortKey, ...]) -> Bound:
    context, offset, direction = binder.context, spec.args.get(side), spec.args.get(f"{side}_side")
    if offset in (None, "CURRENT ROW"):
        return Bound("CURRENT ROW")
    if not direction:
        raise LakegateError(State.SYNTAX_ERROR, "syntax error: a frame bound needs PRECEDING or FOLLOWING")
    if offset == "UNBOUNDED":
        return Bound(direction.upper())
    if unit != "RANGE":
        amount = cast(context, binder.bind(offset), INT8)
    elif len(order) != 1:
        message = "RANGE with offset PRECEDING/FOLLOWING requires exactly one ORDER BY column"
        raise LakegateError(State.WINDOWING_ERROR, message)
    else:
        key = order[0].expr.type
        amount = resolve(context, binder.bind(offset), key if key.is_number else Type("interval"))
        if key.is_number != amount.type.is_number:
            raise Unsupported(f"RANGE with an offset of type {amount.type} over a column of type {key} here")
    try:
        value = context.required_constant(amount, "a frame offset")
    except ValueUnavailable:
        return Bound(direction.upper(), amount)
    if value is None or (amount.type.is_number and value < 0):
        raise LakegateError("22013", "frame offset must not be negative or null")
    if unit == "RANGE" and order[0].expr.type.name == "timestamptz" and context.zone.fixed is None and any(value[:2]):
        hint = "Give the offset in hours, or sort by the column cast to timestamp or date."
        raise Unsupported("RANGE with days or months, in a time zone whose days differ in length,", hint=hint)
    return Bound(direction.upper(), Const(value, amount.type))
