"""Subqueries. ClickHouse's own correlated ones give wrong answers, so the usual kinds become joins."""

from collections import Counter
from dataclasses import replace
from typing import TYPE_CHECKING

from lakegate.engines.clickhouse.errors import failure, guard
from lakegate.engines.clickhouse.forms.comparisons import comparable, matchable
from lakegate.engines.remote.rewrites import Rewriter, columns_of
from lakegate.errors import State, Unsupported
from lakegate.sql import tree
from lakegate.sql.tree import Aggregate, Call, Const, Derived, Expr, Join, Node, Ref, Relation, Select, Subquery
from lakegate.sql.types import BOOL, INT8, TEXT

if TYPE_CHECKING:
    from lakegate.engines.clickhouse.dialect import ClickHouseWriter

_TRUE, _FALSE = Const(True, BOOL), Const(False, BOOL)
_SEVERAL = (State.CARDINALITY_VIOLATION, "more than one row returned by a subquery used as an expression")
_OPPOSITES = {"=": "<>", "<>": "=", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}
_RANKS = ("rank", "dense_rank", "percent_rank", "cume_dist")
_REPEATABLE = ("count", "min", "max", "bool_and", "bool_or", "grouping", "percentile_cont", "percentile_disc", *_RANKS)


def _outer_ids(node: Node) -> set[int]:
    """The columns that it uses and does not make."""
    nodes = list(tree.walk(node))
    made = {column.id for each in nodes if isinstance(each, Relation) for column in columns_of(each)}
    made |= {name.id for name in tree.lambda_names(*nodes)}
    return {each.id for each in nodes if isinstance(each, Ref)} - made


def require_closed(node: Node) -> None:
    if _outer_ids(node):
        raise Unsupported("this kind of correlated or LATERAL subquery")


def require_repeatable_ctes(query: Select) -> None:
    """ClickHouse runs a WITH query again for each use, and each run must give the same rows."""
    nodes = list(tree.walk(query))
    uses = Counter(node.cte_id for node in nodes if isinstance(node, tree.CteScan))
    ctes = [node for node in nodes if isinstance(node, tree.Cte)]
    if any(cte.recursive for cte in ctes):
        raise Unsupported("WITH RECURSIVE")
    if not all(_is_repeatable(cte.query, ctes) for cte in ctes if uses[cte.id] > 1):
        raise Unsupported("a WITH query that is used twice, and whose rows could differ between runs,")


def _is_repeatable(query: Node, ctes: list[tree.Cte]) -> bool:
    def varies(node: Node) -> bool:
        if isinstance(node, Aggregate):
            by_position = node.window and node.window.frame and node.window.frame.unit == "ROWS"
            is_exact_sum = node.op in ("sum", "avg") and node.args[0].type.is_exact
            return bool(by_position) or not (is_exact_sum or node.op in _REPEATABLE)
        if isinstance(node, tree.CteScan):
            return not all(_is_repeatable(cte.query, ctes) for cte in ctes if cte.id == node.cte_id)
        is_cut = isinstance(node, Select) and (node.limit is not None or node.offset > 0)
        return is_cut and isinstance(node, Select) and not set(node.outputs) <= {key.expr for key in node.order}

    return not any(map(varies, tree.walk(query)))


def write(writer: "ClickHouseWriter", node: Subquery, *, tells_null: bool) -> str:
    """One that is not correlated."""
    require_closed(query := node.query)
    if node.kind == "exists":
        return f"(SELECT count() > 0 FROM (SELECT 1 FROM ({writer.query(query)}) LIMIT 1))"
    if node.operand is None:
        if isinstance(query, Select) and (query.limit == 1 or (query.grouping and query.grouping.sets == ((),))):
            return f"({writer.query(query)})"
        found = f"(SELECT tuple(count(), any(tuple(o1))) FROM (SELECT o1 FROM ({writer.query(query)}) LIMIT 2))"
        value = "tupleElement(tupleElement(assumeNotNull({0}), 2), 1)"
        return writer.fill(guard("tupleElement({0}, 1) > 1", failure(*_SEVERAL), value), [found])
    if node.kind == "all":
        return f"(NOT {write(writer, replace(node, kind='any', operator=_OPPOSITES[node.operator]), tells_null=True)})"
    column = writer.rewriter.new_ref(query.types[0])
    operand, item = comparable((node.operand, column))
    rows = Derived(query, (column,))

    def summary(op: str, *args: Expr) -> Subquery:
        total = Aggregate(op, args, INT8 if op == "count" else item.type)
        return Subquery("scalar", Select((total,), rows, grouping=tree.Grouping((), ((),))), total.type)

    if node.operator == "=":
        found = f"({{0}} IN ({writer.query(Select((item,), rows))}))"
    else:
        ends = ("min", "max") if node.operator == "<>" else ("max",) if "<" in node.operator else ("min",)
        tests = tuple(Call(node.operator, (operand, summary(end, item)), BOOL) for end in ends)
        found = writer.expr(Call("or", (*tests, _FALSE), BOOL))
    if tells_null:
        found = f"multiIf(ifNull({found}, 0), 1, {{1}} = 0, 0, isNull({{0}}) OR {{1}} > {{2}}, NULL, 0)"
        return writer.fill(found, (operand, summary("count"), summary("count", item)))
    return writer.fill(found, [operand])


def as_joins(select: Select, rewriter: Rewriter) -> Select:
    """Those that refer to this query's own rows. Any that are left are declined when they are written."""
    parts = (*select.outputs, *select.order, *filter(None, (select.where, select.having)))
    if select.source is None or not any(_is_correlated(node) for part in parts for node in tree.own_nodes(part)):
        return select
    joins = _Joins(select.source, rewriter)
    kept = [joins.within(term) for term in _terms(select.where) if not joins.filter_by(term)]
    change = joins.within_aggregates if select.grouping else joins.within
    changed = tree.map_children(replace(select, source=None, where=None, ctes=()), change)
    return replace(changed, source=joins.source, where=_all_of(kept), ctes=select.ctes)


def _is_correlated(node: Node) -> bool:
    return isinstance(node, Subquery) and bool(_outer_ids(node.query))


def _terms(test: Expr | None) -> list[Expr]:
    if isinstance(test, Call) and test.op == "and":
        return [term for arg in test.args for term in _terms(arg)]
    return [test] if test else []


def _all_of(terms: list[Expr]) -> Expr | None:
    return Call("and", tuple(terms), BOOL) if len(terms) > 1 else next(iter(terms), None)


class _Joins:
    def __init__(self, source: Relation, rewriter: Rewriter) -> None:
        self.source = source
        self._new_ref = rewriter.new_ref

    def filter_by(self, term: Expr) -> bool:
        """EXISTS, NOT EXISTS or IN as a whole condition of WHERE. Says whether it was one."""
        is_negated = isinstance(term, Call) and term.op == "not"
        node = term.args[0] if isinstance(term, Call) and is_negated else term
        if not (isinstance(node, Subquery) and _is_correlated(node)):
            return False
        if node.kind != "exists" and (node.kind != "any" or is_negated):
            return False
        inner, own, linking = _split(node)
        if inner.grouping or any(isinstance(each, Aggregate) for out in inner.outputs for each in tree.own_nodes(out)):
            return False
        if node.operand:
            linking.append(Call(node.operator, (node.operand, inner.outputs[0]), BOOL))
        used = {each for link in linking for each in tree.walk(link)}
        columns = tuple(column for column in columns_of(inner.source) if column in used)
        rows = Derived(Select(columns, inner.source, _all_of(own), ctes=inner.ctes), columns)
        self.source = Join("LEFT ANTI" if is_negated else "LEFT SEMI", self.source, rows, _all_of(linking) or _TRUE)
        return True

    def within_aggregates(self, node: Node) -> Node:
        if isinstance(node, Aggregate) and node.window is None:
            return self.within(node)
        return node if isinstance(node, Subquery) else tree.map_children(node, self.within_aggregates)

    def within(self, node: tree.N) -> tree.N:
        if not isinstance(node, Subquery):
            return tree.map_children(node, self.within)
        return self._value(node) if node.operand is None and _is_correlated(node) else node  # type: ignore[return-value]

    def _value(self, node: Subquery) -> Expr:
        """The subquery is grouped by what links it to this query, and joined on that."""
        inner, own, linking = _split(node)
        output, rows = inner.outputs[0], Aggregate("count", (), INT8)
        is_total = inner.grouping is not None
        has_window = any(isinstance(each, Aggregate) and each.window for each in tree.own_nodes(output))
        if has_window or (inner.grouping and (inner.grouping.sets != ((),) or inner.having or node.kind == "exists")):
            raise Unsupported("this kind of correlated subquery")
        if node.kind == "exists":
            output = Call(">", (rows, Const(0, INT8)), BOOL)
        elif not is_total:
            if inner.distinct:
                raise Unsupported("a correlated subquery with DISTINCT")
            several = Call("fail", tuple(Const(str(text), TEXT) for text in _SEVERAL), node.type)
            is_many = Call(">", (rows, Const(1, INT8)), BOOL)
            output = Call("case", (is_many, several, Aggregate("any", (output,), node.type)), node.type)
        inside = {column.id for column in columns_of(inner.source)}
        pairs = [_sides(link, inside) for link in linking]
        totals = {each: self._new_ref(each.type) for each in tree.own_nodes(output) if isinstance(each, Aggregate)}
        keys = tuple(matchable(key) for key, _ in pairs)
        links = tuple(self._new_ref(key.type) for key in keys)
        grouping = tree.Grouping(tuple(dict.fromkeys(keys)), (tuple(range(len(set(keys)))),))
        grouped = Select((*keys, *totals), inner.source, _all_of(own), grouping, ctes=inner.ctes)
        tests: list[Expr] = [Call("=", (outer, link), BOOL) for (_, outer), link in zip(pairs, links, strict=True)]
        self.source = Join("LEFT", self.source, Derived(grouped, (*links, *totals.values())), _all_of(tests) or _TRUE)

        def joined(part: Node) -> Node:
            if not isinstance(part, Aggregate):
                return part if isinstance(part, Subquery) else tree.map_children(part, joined)
            return Call("coalesce", (totals[part], Const(0, INT8)), INT8) if part.op == "count" else totals[part]

        return joined(output)  # type: ignore[return-value]


def _split(node: Subquery) -> tuple[Select, list[Expr], list[Expr]]:
    """The query, the conditions that are its own, and those that link it to the outer one."""
    inner = node.query
    limits = (None, 1) if node.kind == "exists" else (None,)
    if not isinstance(inner, Select) or inner.source is None or inner.limit not in limits or inner.offset:
        raise Unsupported("this kind of correlated subquery")
    inside = {column.id for column in columns_of(inner.source)}
    terms = _terms(inner.where)
    own = [term for term in terms if _outer_ids(term) <= inside]
    return inner, own, [term for term in terms if term not in own]


def _sides(link: Expr, inside: set[int]) -> tuple[Expr, Expr]:
    """The inner and the outer side of an equality."""
    if isinstance(link, Call) and link.op == "=":
        for inner, outer in (link.args, link.args[::-1]):
            if _outer_ids(inner) <= inside and not _outer_ids(outer) & inside:
                return inner, outer
    raise Unsupported("a subquery that is correlated by anything but equality")
