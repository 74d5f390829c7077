"""Bind FROM: tables, CTEs, subqueries, functions and joins."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import reduce

from sqlglot import exp

from lakegate.errors import LakegateError, State, Unsupported
from lakegate.lake.table import AsOf
from lakegate.sql.binder.coercion import cast, resolve, unify
from lakegate.sql.binder.context import Context, NotConstant, ValueUnavailable
from lakegate.sql.binder.expressions import ExpressionBinder
from lakegate.sql.binder.layers import as_select, expand_sets, returns_set, with_a_column
from lakegate.sql.binder.operators import all_of, compare
from lakegate.sql.binder.scope import Column, HiddenColumn, Scope, Source, find_column, shown
from lakegate.sql.outline import parse
from lakegate.sql.reader import Reader
from lakegate.sql.relations import StoredQuery, TableView
from lakegate.sql.tree import Call, Const, CteScan, Derived, Expr, Join, Query, Ref, Relation, Scan, Select, Unnest
from lakegate.sql.types import BOOL, FLOAT8, INT4, INT8, TIMESTAMPTZ, UNKNOWN

log = logging.getLogger(__name__)


@dataclass
class FromItem:
    relation: Relation
    sources: list[Source]
    columns: list[Column]


def bind_from(context: Context, first: exp.Expr, joins: list[exp.Expr], outer: Scope) -> FromItem:
    """A comma binds less tightly than JOIN, though sqlglot lists them alike."""
    items = [_bind_item(context, first, outer, [])]
    for join in joins:
        if any(join.args.get(part) for part in ("kind", "side", "method")):
            items[-1] = _join(context, join, items[-1], _bind_item(context, join.this, outer, items), outer)
        else:
            context.require_only(join, "this")
            items.append(_bind_item(context, join.this, outer, items))
    return reduce(lambda left, right: combine(Join("CROSS", left.relation, right.relation), left, right), items)


def combine(relation: Join, left: FromItem, right: FromItem, columns: list[Column] | None = None) -> FromItem:
    for source in right.sources:
        for other in left.sources:
            if other.name == source.name and (other.schema == source.schema or None in (other.schema, source.schema)):
                raise LakegateError(State.DUPLICATE_ALIAS, f'table name "{source.name}" specified more than once')
    sources = [
        replace(source, is_optional=True) if relation.kind in (kind, "FULL") else source
        for side, kind in ((left, "RIGHT"), (right, "LEFT"))
        for source in side.sources
    ]
    return FromItem(relation, sources, left.columns + right.columns if columns is None else columns)


def _join(context: Context, node: exp.Expr, left: FromItem, right: FromItem, outer: Scope) -> FromItem:
    context.require_only(node, "this", "kind", "side", "method", "on", "using")
    kind = node.text("side") or ("CROSS" if node.text("kind") == "CROSS" else "INNER")
    if node.args.get("using") or node.args.get("method"):
        return _join_using(context, node, kind, left, right)
    if (kind == "CROSS") == bool(node.args.get("on")):
        raise context.error(
            State.SYNTAX_ERROR, "syntax error: a JOIN needs ON or USING, and a CROSS JOIN neither", node
        )
    condition = None
    if kind != "CROSS":
        scope = Scope(outer, left.sources + right.sources, left.columns + right.columns)
        condition = ExpressionBinder(context, scope, "JOIN conditions").condition(node.args["on"], "JOIN/ON")
    return combine(Join(kind, left.relation, right.relation, condition), left, right)


def _join_using(context: Context, node: exp.Expr, kind: str, left: FromItem, right: FromItem) -> FromItem:
    names = [context.name(each).text for each in node.args.get("using") or ()]
    if node.args.get("method"):
        names = [column.name for column in shown(left.columns) if find_column(shown(right.columns), column.name)]
    conditions, merged = [], []
    for name in names:
        pair = [found for side in (left, right) if (found := find_column(side.columns, name))]
        if len(pair) < 2:
            side = "right" if find_column(left.columns, name) else "left"
            raise LakegateError(
                State.UNDEFINED_COLUMN, f'column "{name}" specified in USING clause does not exist in {side} table'
            )
        conditions.append(compare(context, "=", *pair))
        pair = unify(context, pair, "JOIN/USING")
        merged.append(
            Column(name, Call("coalesce", tuple(pair), pair[0].type) if kind == "FULL" else pair[kind == "RIGHT"])
        )
    rest = [column for column in left.columns + right.columns if column.name not in names]
    condition = all_of(conditions or [Const(True, BOOL)])
    return combine(Join(kind, left.relation, right.relation, condition), left, right, merged + rest)


def _bind_item(context: Context, node: exp.Expr, outer: Scope, earlier: list[FromItem]) -> FromItem:
    beside = Scope(outer, [s for item in earlier for s in item.sources], [c for item in earlier for c in item.columns])
    if joins := node.args.get("joins"):
        first = node.copy()  # a macro's tree is shared, so it must not be changed
        first.set("joins", None)
        return bind_from(context, first, joins, outer)
    try:
        if isinstance(node, exp.Table | exp.Lateral) and isinstance(node.this, exp.Anonymous):
            return _function(context, node, beside)
        if isinstance(node, exp.Table):
            return _table(context, node, outer)
        if isinstance(node, exp.Subquery) and _is_join(node.this):
            return _aliased(context, node, _bind_item(context, node.this, outer, earlier))
        is_lateral = isinstance(node, exp.Lateral)
        query, names = context.bind_query(node.this if is_lateral else node, beside if is_lateral else outer)
        return _aliased(context, node, _derived(context, query, names, lateral=is_lateral))
    except LakegateError as error:
        if error.position is None:
            error.position = context.position(node)
        raise


def _is_join(node: exp.Expr) -> bool:
    if isinstance(node, exp.Subquery):
        return bool(node.args.get("alias") or node.args.get("joins")) or _is_join(node.this)
    return isinstance(node, exp.Table)


def _derived(context: Context, query: Query, names: list[str], *, lateral: bool = False) -> FromItem:
    query = query if query.types else with_a_column(context, query)
    refs = tuple(map(context.new_ref, query.types))
    return FromItem(Derived(query, refs, lateral), [], list(map(Column, names, refs)))


def _aliased(context: Context, node: exp.Expr, item: FromItem) -> FromItem:
    alias = node.args.get("alias")
    if alias is None or context.atom(alias.this) is None:
        return item
    name = context.name(alias.this).text
    names = iter(rename(context, alias, [column.name for column in shown(item.columns)]))
    columns = [each if isinstance(each, HiddenColumn) else Column(next(names), each.expr) for each in item.columns]
    return FromItem(item.relation, [Source(name, columns)], columns)


def rename(context: Context, alias: exp.Expr, names: list[str]) -> list[str]:
    """The column names after `alias(a, b)`."""
    given = [context.name(each).text for each in alias.args.get("columns") or ()]
    if len(given) > len(names):
        table = context.name(alias.this).text
        message = f'table "{table}" has {len(names)} columns available but {len(given)} columns specified'
        raise LakegateError(State.INVALID_COLUMN_REFERENCE, message)
    return given + names[len(given) :]


def _table(context: Context, node: exp.Table, scope: Scope) -> FromItem:
    context.require_only(node, "this", "db", "catalog", "alias", "version", "only", "sample")
    parts = tuple(context.name(part).text for part in node.parts)
    version = node.args.get("version")
    if len(parts) == 1 and not version and (cte := scope.cte(parts[0])):
        context.require_only(node, "this", "alias", "only")
        refs = tuple(map(context.new_ref, cte.types))
        columns = list(map(Column, cte.names, refs))
        return _aliased(context, node, FromItem(CteScan(cte.id, refs), [Source(parts[0], columns)], columns))
    view = context.environment.table(parts, version and _as_of(context, version))
    item = bind_scan(context, view) if isinstance(view, TableView) else _expand_view(context, view)
    if sample := node.args.get("sample"):
        item = _sample(context, item, sample)
    if isinstance(view, TableView):
        pairs = zip(item.columns, view.columns, strict=True)
        item.columns = [HiddenColumn(*column) if declared.hidden else column for column, declared in pairs]
    item.sources = [Source(parts[-1], item.columns, view.schema)]
    return _aliased(context, node, item)


def _sample(context: Context, item: FromItem, node: exp.Expr) -> FromItem:
    """Both of PostgreSQL's methods draw row by row here."""
    share = ExpressionBinder(context, Scope(), "TABLESAMPLE").bind(node.args.get("percent") or node.args["size"])
    checked = "_fail_if($1 NOT BETWEEN 0 AND 100, '2202H', 'sample percentage must be between 0 and 100', $1)"
    drawn = context.expand(f"random() * 100 < {checked}", cast(context, share, FLOAT8))
    select = Select(tuple(column.expr for column in item.columns), item.relation, drawn)
    return _derived(context, select, [column.name for column in item.columns])


def bind_scan(context: Context, view: TableView) -> FromItem:
    stored = {each.key: each for columns in (view.columns, *(f.columns for f in view.row_filters)) for each in columns}
    refs = {key: context.new_ref(column.type) for key, column in stored.items()}
    source: Relation = Scan(context.new_id(), view.source, tuple(refs.values()), tuple(refs))
    values: dict[int, Expr] = dict(refs)
    names = [column.name for column in view.columns]
    if view.row_filters:
        source, values = _filter_rows(context, view, source, refs)
    elif not any(column.mask for column in view.columns):
        return FromItem(source, [], list(map(Column, names, refs.values())))
    # The stored columns stay inside this subquery, so nothing above it can refer to them.
    outputs = tuple(column.mask(values[column.key]) if column.mask else values[column.key] for column in view.columns)
    return _derived(context, Select(outputs, source), names)


def _filter_rows(
    context: Context, view: TableView, scan: Relation, refs: dict[int, Ref]
) -> tuple[Relation, dict[int, Expr]]:
    """An engine may test the client's conditions before ours, and an error would then betray a hidden row's values.

    So each value is also NULL unless its row passes.
    """
    condition = row_condition(context, view, refs)
    passes, outer = context.new_ref(BOOL), {key: context.new_ref(ref.type) for key, ref in refs.items()}
    inner = Select((condition, *refs.values()), scan, condition)
    guarded = {key: Call("case", (passes, ref, Const(None, ref.type)), ref.type) for key, ref in outer.items()}
    return Derived(inner, (passes, *outer.values())), dict(guarded)


def row_condition(context: Context, view: TableView, stored: Mapping[int, Expr]) -> Expr:
    """Whether a row with these values, by key, passes the view's row filters."""
    conditions = []
    for each in view.row_filters:
        columns = [Column(column.name, stored[column.key]) for column in each.columns]
        binder = ExpressionBinder(context, Scope(None, [Source(view.name, columns)], columns), "a row filter")
        try:
            values = tuple(Const(text, UNKNOWN) for text in each.values)
            with context.within(parse(Reader(f"SELECT {each.sql}")), values, context.environment.on_main()):
                conditions.append(binder.condition(context.outline.root.expressions[0]))
        except LakegateError as error:
            # Its own message could name a column or a value that the user is not to know of.
            log.error("the row filter on %s does not fit the table: %s", view.source, error.message)
            message = f"the row filter on {view.source} does not fit the table ({error.sqlstate})"
            raise LakegateError(State.INSUFFICIENT_PRIVILEGE, message, hint="Tell the server's operator.") from error
    return all_of(conditions)


def _expand_view(context: Context, view: StoredQuery) -> FromItem:
    context.growth.count_view()
    with context.within(parse(Reader(view.sql)), (), view.environment):
        query, given = context.bind_query(context.outline.root, None)
    names, hint = [name for name, _ in view.columns], "Its tables have changed, or a guard hides a column."
    if view.goes_by_name and (lost := [name for name in names if given.count(name) != 1]):
        raise LakegateError(State.UNDEFINED_COLUMN, f'a view cannot find its column "{lost[0]}"', hint=hint)
    if not view.goes_by_name and len(given) != len(names):
        message = f"a view gives {len(given)} columns and declares {len(names)}"
        raise LakegateError(State.DATATYPE_MISMATCH, message, hint=hint)

    def as_declared(outputs: list[Expr]) -> list[Expr]:
        """A column that a mask has turned into text stays text."""
        chosen = [outputs[given.index(name)] for name in names] if view.goes_by_name else outputs
        pairs = zip(chosen, view.columns, strict=True)
        return [
            cast(context, each, kind) if each.type.category == kind.category != "struct" else each
            for each, (_, kind) in pairs
        ]

    return _derived(context, as_select(context, query, as_declared), names)


def _as_of(context: Context, version: exp.Expr) -> AsOf | None:
    if version.args.get("kind") != "AS OF" or version.expression is None:
        raise Unsupported("this form of time travel", hint="Write FOR VERSION AS OF or FOR TIMESTAMP AS OF.")
    expr = ExpressionBinder(context, Scope(), "AS OF").bind(version.expression)
    is_moment = version.this == "TIMESTAMP"
    expr = cast(context, expr, TIMESTAMPTZ) if is_moment else resolve(context, expr)
    try:
        value = context.constant(expr, session=True)
    except ValueUnavailable:
        return None
    except NotConstant:
        raise Unsupported("an AS OF that is not a constant") from None
    if value is None or not (is_moment or expr.type.is_text or expr.type.is_integer):
        raise LakegateError(State.INVALID_PARAMETER_VALUE, "AS OF needs a time, a snapshot id, a branch or a tag")
    return AsOf(moment=value) if is_moment else AsOf(version=value)


def _function(context: Context, node: exp.Expr, scope: Scope) -> FromItem:
    context.require_only(node, "this", "alias", "ordinality")
    binder = ExpressionBinder(context, scope, "functions in FROM", windows={})
    function = context.name(node.this.this).text
    if function == "unnest" and len(node.this.expressions) > 1:
        results = [context.call(function, binder.bind(array)) for array in node.this.expressions]
    else:
        results = [binder.value(node.this)]
    alias = node.args.get("alias")
    name = context.name(alias.this).text if alias else function
    if all(isinstance(result, Call) and result.op == "each" for result in results):
        refs = tuple(context.new_ref(result.type) for result in results)
        place = context.new_ref(INT8) if node.args.get("ordinality") else None
        relation: Relation = Unnest(
            tuple(result.args[0] for result in results if isinstance(result, Call)), refs, place
        )
    else:
        select = Select((results[0], Const(1, INT8)))
        place, refs = context.new_ref(INT8), (context.new_ref(results[0].type),)
        relation = Derived(expand_sets(context, select) if returns_set(results[0]) else select, (*refs, place), True)
    columns = [column for ref in refs for column in _function_columns(ref, function, name, len(refs))]
    if place and node.args.get("ordinality"):
        columns.append(Column("ordinality", place))
    item = _aliased(context, node, FromItem(relation, [Source(name, columns)], columns))
    item.sources[0].is_scalar = len(columns) == 1 and refs[0].type.name != "record"
    return item


def _function_columns(result: Ref, function: str, alias: str, count: int) -> list[Column]:
    if result.type.name == "record":
        fields = enumerate(result.type.fields)
        return [Column(name, Call("field", (result, Const(at, INT4)), kind)) for at, (name, kind) in fields]
    return [Column("value" if "array_elements" in function else alias if count == 1 else function, result)]
