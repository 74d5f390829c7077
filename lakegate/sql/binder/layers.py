"""Put one SELECT on top of another. That is how the binder lowers what not every engine has."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from lakegate.errors import Unsupported
from lakegate.sql.binder.coercion import resolve
from lakegate.sql.binder.context import Context
from lakegate.sql.binder.grouping import find_same
from lakegate.sql.tree import (
    Aggregate,
    Call,
    Const,
    Derived,
    Expr,
    Join,
    Node,
    Query,
    Ref,
    Select,
    SortKey,
    Unnest,
    Window,
    has_volatile,
    is_volatile,
    lambda_names,
    map_children,
    own_nodes,
    walk,
)
from lakegate.sql.types import BOOL, INT8


def select_from(context: Context, query: Query) -> Select:
    """`SELECT * FROM (query)`"""
    columns = tuple(map(context.new_ref, query.types))
    return Select(columns, Derived(query, columns))


def as_select(context: Context, query: Query, change: Callable[[list[Expr]], Sequence[Expr]]) -> Select:
    """The query with its outputs changed, and its rows and their order kept."""
    select = query if isinstance(query, Select) else select_from(context, query)
    outputs = tuple(change(list(select.outputs)))
    if select.distinct and outputs != select.outputs:
        select = split(context, select)[0]
        outputs = tuple(change(list(select.outputs)))
    return replace(select, outputs=outputs)


def with_a_column(context: Context, query: Query) -> Select:
    """For `SELECT FROM t`, which no engine takes."""
    return as_select(context, query, lambda _: [Const(True, BOOL)])


def split(context: Context, select: Select, extra: Sequence[Expr] = ()) -> tuple[Select, list[Ref]]:
    """Compute every expression below, and sort and limit above. Also gives the columns that hold `extra`."""
    computed = dict.fromkeys([*select.outputs, *(key.expr for key in select.order), *extra])
    refs = {expr: context.new_ref(expr.type) for expr in computed}
    below = replace(select, outputs=tuple(refs), order=(), limit=None, offset=0, ctes=())
    above = Select(
        outputs=tuple(refs[output] for output in select.outputs),
        source=Derived(below, tuple(refs.values())),
        order=tuple(replace(key, expr=refs[key.expr]) for key in select.order),
        limit=select.limit,
        offset=select.offset,
        ctes=select.ctes,
    )
    return above, [refs[expr] for expr in extra]


def keep_first(
    context: Context, select: Select, partition: Sequence[Expr], function: str, count: Expr, skipped: Expr | None = None
) -> Select:
    """Keep the rows whose `row_number` or `rank` in their partition is at most `count`, but for the first `skipped`."""
    select, keys = split(context, select, partition)
    window = Window(tuple(keys), select.order, None)
    names = [function, "row_number"] if skipped else [function]
    select, places = split(context, select, [Aggregate(name, (), INT8, window=window) for name in names])
    wanted = Call("<=", (places[0], count), BOOL)
    return replace(
        select, where=Call("and", (wanted, Call(">", (places[1], skipped), BOOL)), BOOL) if skipped else wanted
    )


def returns_set(node: Node) -> bool:
    return any(isinstance(part, Call) and part.op == "each" for part in own_nodes(node))


def expand_sets(context: Context, select: Select) -> Select:
    """Move set-returning functions out of the select list, into a join below it."""
    below: dict[Expr, Ref] = {}
    items: dict[Expr, Ref] = {}
    keys = select.grouping.keys if select.grouping else ()

    def from_below(expr: Expr) -> Expr:
        return below.setdefault(expr, context.new_ref(expr.type))

    def whole(node: Expr) -> Expr:
        varies = any(isinstance(part, Ref | Aggregate) or is_volatile(part) for part in walk(node))
        return from_below(node) if varies else node

    def lift(node: Expr) -> Expr:
        return in_each_row(node, ()) if returns_set(node) or has_volatile(node) else whole(node)

    def in_each_row(node: Expr, names: tuple[Expr, ...]) -> Expr:
        if isinstance(node, Call) and node.op == "each":
            if returns_set(node.args[0]):
                raise Unsupported("a set-returning function inside another")
            return items.setdefault(whole(node.args[0]), context.new_ref(node.type))
        if isinstance(node, Call) and node not in keys:
            names += tuple(lambda_names(node))
        elif not returns_set(node):
            return node if node in names else whole(node)
        return map_children(node, lambda part: in_each_row(part, names))

    outputs = tuple(map(lift, select.outputs))
    order = tuple(SortKey(lift(key.expr), key.descending, key.nulls_first) for key in select.order)
    source: Unnest | Join = Unnest(tuple(items), tuple(items.values()))
    if select.source or select.where or select.grouping or below:
        from_below(Const(True, BOOL))  # a query needs at least one column
        inner = replace(select, outputs=tuple(below), distinct=False, order=(), limit=None, offset=0, ctes=())
        source = Join("CROSS", Derived(inner, tuple(below.values())), source)
    return replace(select, outputs=outputs, source=source, where=None, grouping=None, having=None, order=order)


def lift_sets_from_keys(context: Context, select: Select) -> Select:
    """`SELECT unnest(tags), count(*) ... GROUP BY 1` makes its rows before it groups them."""
    assert select.grouping
    calls = [
        part for key in select.grouping.keys for part in own_nodes(key) if isinstance(part, Call) and part.op == "each"
    ]
    items = {call: context.new_ref(call.type) for call in calls}

    def substitute(node: Node) -> Node:
        return items[node] if isinstance(node, Call) and node in items else map_children(node, substitute)

    unnest = Unnest(tuple(call.args[0] for call in items), tuple(items.values()))
    return replace(
        map_children(select, substitute), source=Join("CROSS", select.source, unnest) if select.source else unnest
    )


def lift_constant_keys(context: Context, select: Select) -> Select:
    """A constant is NULL in the grouping sets that leave it out, and engines see to that only for a column.

    As in PostgreSQL, the same constant elsewhere in the statement stays what it is.
    """
    grouping = select.grouping
    assert grouping
    keys = (key for key in grouping.keys if not any(isinstance(part, Ref) or is_volatile(part) for part in walk(key)))
    columns = {key: context.new_ref(key.type) for key in keys} if len(grouping.sets) > 1 else {}
    if not columns:
        return select

    def whole(expr: Expr) -> Expr:
        return columns.get(resolve(context, expr)) or in_grouping(expr)

    def in_grouping(node: Any) -> Any:
        if isinstance(node, Aggregate) and node.op == "grouping":
            places = (find_same(context, arg, list(columns)) for arg in node.args)
            refs = list(columns.values())
            return replace(
                node, args=tuple(arg if at is None else refs[at] for arg, at in zip(node.args, places, strict=True))
            )
        return map_children(node, in_grouping)

    row = Derived(Select(tuple(columns)), tuple(columns.values()))
    return replace(
        select,
        outputs=tuple(map(whole, select.outputs)),
        source=Join("CROSS", select.source, row) if select.source else row,
        grouping=replace(grouping, keys=tuple(map(whole, grouping.keys))),
        having=select.having and in_grouping(select.having),
        order=tuple(replace(key, expr=whole(key.expr)) for key in select.order),
    )
