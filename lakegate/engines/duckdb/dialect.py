"""A bound tree as DuckDB's SQL."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import pyarrow as pa

from lakegate.engines import Job
from lakegate.engines.duckdb import forms, literals
from lakegate.engines.duckdb.lending import Lent
from lakegate.engines.duckdb.routines import Routines
from lakegate.engines.duckdb.scans import ScanWriter
from lakegate.errors import Unsupported
from lakegate.sql.folding import Evaluate, folder
from lakegate.sql.relations import LakeSource
from lakegate.sql.tree import (
    Aggregate,
    Call,
    Const,
    Expr,
    Grouping,
    Input,
    Join,
    Query,
    Ref,
    Scan,
    Secret,
    Select,
    SetOperation,
    SortKey,
    Subquery,
    Unnest,
    Values,
    has_volatile,
    is_volatile,
    walk,
)
from lakegate.sql.types import BOOL, INT8, INTERVAL, Type, array_of
from lakegate.sql.writer import Writer

_SHORT_LIST = 1000
_SPREADS = ("var_pop", "var_samp", "stddev_pop", "stddev_samp")


@dataclass(slots=True)
class Rendering:
    """One run's SQL in the making, and the Arrow tables that it will refer to."""

    job: Job
    number: int
    scans: ScanWriter
    is_explained: bool = False
    """Then no table is read."""
    tables: dict[str, Lent] = field(default_factory=dict)

    def value_of(self, source: Input) -> Any:
        return self.job.value_of(source)

    def own_number(self) -> str:
        """As a parameter where that can be, so that the text is the same for each run."""
        return (self.scans.bind or str)(self.number)

    def lend(self, table: Lent) -> str:
        name = f"lent_{len(self.tables)}"
        self.tables[name] = table
        return name

    def rows_of(self, scan: Scan) -> str:
        """Of any source but the lake. Catalog queries join many empty tables, which are quicker left out."""
        if self.is_explained:
            return self.lend(pa.table({}))
        rows = self.job.system_scans[scan.id]()
        if isinstance(rows, pa.RecordBatchReader) or len(rows):
            return self.lend(rows)
        return literals.no_rows(column.type for column in scan.columns)


class DuckDBWriter(Writer[Rendering]):
    calls = forms.CALLS
    aggregates = forms.AGGREGATES

    def __init__(self, routines: Routines, *, try_narrow: bool) -> None:
        super().__init__()
        self.secrets: list[bytes] = []
        self.routine_calls: list[Call] = []
        self.is_narrow = False
        self._routines = routines
        self._try_narrow = try_narrow
        self._inside_aggregate = False
        self._subqueries: dict[Subquery, str] = {}

    def type_name(self, kind: Type) -> str:
        return literals.type_name(kind)

    def literal(self, kind: Type) -> Callable[[Any], str]:
        return literals.literal(kind)

    def may_stay_narrow(self) -> bool:
        """An aggregate has read all its rows before it gives one, so after an overflow it can be run again."""
        allowed = self._try_narrow and self._inside_aggregate
        self.is_narrow |= allowed
        return allowed

    def query(self, query: Query) -> str:
        self._try_narrow &= not isinstance(query, SetOperation)
        return (isinstance(query, Values) and self._long_values(query)) or super().query(query)

    def _long_values(self, values: Values) -> str | None:
        if len(values.rows) * len(values.types) < _SHORT_LIST or not all(map(literals.packs, values.types)):
            return None
        columns = []
        for items, kind in zip(zip(*values.rows, strict=True), values.types, strict=True):
            if (read := folder(Call("array", items, array_of(kind)))) is None:
                return None
            columns.append(partial(_unpacked, read, kind))
        return f"SELECT {', '.join(map(self.hole, columns))}"

    def select(self, select: Select) -> str:
        return super().select(_filter_first(select))

    def grouping(self, select: Select, grouping: Grouping) -> str:
        if len(grouping.sets) > 1 and not grouping.keys:
            raise Unsupported("grouping sets that are all empty")  # DuckDB may take them for one
        return super().grouping(select, grouping)

    def order(self, keys: tuple[SortKey, ...], select: Select | None = None) -> str:
        if select:
            keys = tuple(replace(key, expr=forms.span(key.expr)) if key.expr.type == INTERVAL else key for key in keys)
        return super().order(keys, select)

    def subquery(self, node: Subquery) -> str:
        """DuckDB knows a subquery for a key of GROUP BY only if it has the very same aliases."""
        if node not in self._subqueries:
            self._subqueries[node] = super().subquery(node)
        return self._subqueries[node]

    def aggregate(self, node: Aggregate) -> str:
        outer, self._inside_aggregate = self._inside_aggregate, node.window is None
        sorts_distinct = node.distinct and node.order and node.op in ("array_agg", "string_agg")
        if sorts_distinct:
            text = self._sorted_distinct(node)
        elif node.op in _SPREADS and _may_not_be_finite(node.args[0]):
            text = self._spread_of_floats(node)
        else:
            text = super().aggregate(_guarded(node))
        self._inside_aggregate = outer
        has_other_type = node.op in ("ntile", "grouping") or (node.op == "sum" and not node.args[0].type.precision)
        return f"({text})::{self.type_name(node.type)}" if has_other_type else text

    def _spread_of_floats(self, node: Aggregate) -> str:
        """NaN or an infinity makes the spread NaN. DuckDB would raise an error, or for a single value give 0."""
        (value,) = node.args
        is_odd = Call("not", (Call("isfinite", (value,), BOOL),), BOOL)
        finite = replace(node, args=(Call("case", (is_odd, Const(0.0, value.type), value), value.type),))
        zero_or_nan = replace(node, op="sum", args=(Call("subtract", (value, value), value.type),))
        return f"({super().aggregate(_guarded(finite))} + {super().aggregate(_guarded(zero_or_nan))})"

    def _sorted_distinct(self, node: Aggregate) -> str:
        """With DISTINCT, DuckDB does not know an argument that may raise an error for the key of its ORDER BY."""
        values = super().aggregate(_guarded(replace(node, op="array_agg", args=node.args[:1], order=())))
        key = node.order[0]
        direction, nulls = "DESC" if key.descending else "ASC", "FIRST" if key.nulls_first else "LAST"
        items = f"list_sort({values}, '{direction}', 'NULLS {nulls}')"
        return items if node.op == "array_agg" else f"list_aggregate({items}, 'string_agg', {self.expr(node.args[1])})"

    def apply(self, form: Any, node: Call | Aggregate, prefix: str = "", suffix: str = "") -> str | None:
        if node.op == "in" and len(node.args) > _SHORT_LIST and (element := _plain_element(node.args[1:])):
            array = Call("array", node.args[1:], array_of(element))
            if folder(array):
                node = Call("in_array", (node.args[0], array), node.type)
        if node.op == "in_array" and (items := folder(node.args[1])):
            # As a plain IN list, DuckDB can use it to skip row groups.
            kind, operand = node.args[1].type, self.expr(node.args[0])
            before = self.hole(lambda run: "(" if items(run.value_of) else "is_in(")
            return before + operand + self.hole(lambda run: _rest_of_in(items(run.value_of), kind))
        return super().apply(form, node, prefix, suffix)

    def secret(self, secret: Secret) -> str:
        if secret.value not in self.secrets:
            self.secrets.append(secret.value)
        return f"${self.secrets.index(secret.value) + 1}::BLOB"

    def fallback(self, call: Call) -> str:
        if call.routine is None:
            return super().fallback(call)
        if call not in self.routine_calls:
            self.routine_calls.append(call)
        function, number = self._routines.function_for(call), self.routine_calls.index(call)
        args = "".join(f", {self.expr(arg)}::{self.type_name(arg.type)}" for arg in call.args)
        return f"{function}({self.hole(Rendering.own_number)}::BIGINT, {number}{args})"

    def scan(self, scan: Scan) -> str:
        if isinstance(scan.source, LakeSource):
            source = self.hole(lambda run: run.scans.write(run.job.scans[scan.id], run.lend))
        else:
            source = self.hole(lambda run: run.rows_of(scan))
        return f"{source} AS {self.alias(scan.columns)}"

    def unnest(self, unnest: Unnest) -> str:
        if len(unnest.arrays) == 1 and not unnest.ordinality and (series := self._series(unnest.arrays[0])):
            return f"({series}) AS {self.alias(unnest.columns)}"
        return f"LATERAL (SELECT {self._unnested(unnest)}) AS {self.alias()}"

    def _series(self, array: Any) -> str | None:
        """As a table function, a long series is never in memory all at once."""
        if not isinstance(array, Call) or array.type.element is None:
            return None
        if array.op in ("series", "time_series"):
            kind = self.type_name(array.type.element)
            return f"SELECT n::{kind} FROM generate_series({self.joined(array.args)}) AS s(n)"
        if (
            array.op == "map_array"
            and isinstance(item := array.args[1], Ref)
            and (inner := self._series(array.args[0]))
        ):
            return f"SELECT {self.expr(array.args[2])} FROM ({inner}) AS {self.alias([item])}"
        return None

    def _unnested(self, unnest: Unnest) -> str:
        arrays = [self.expr(array) for array in unnest.arrays]
        outputs = [f"unnest({array}) AS c{column.id}" for array, column in zip(arrays, unnest.columns, strict=True)]
        if unnest.ordinality:
            length = f"greatest({', '.join(f'len({array})' for array in arrays)})"
            outputs.append(f"unnest(generate_series(1, {length})) AS c{unnest.ordinality.id}")
        return ", ".join(outputs)

    def join(self, join: Join) -> str:
        right = join.right
        if join.kind == "CROSS" and isinstance(right, Unnest) and _uses_columns(right):
            # In the select list it keeps the rows' order, and needs no join at all.
            return f"LATERAL (SELECT *, {self._unnested(right)} FROM {self.relation(join.left)}) AS {self.alias()}"
        return super().join(join)

    def bracket(self, join: str) -> str:
        return f"LATERAL (SELECT * FROM {join}) AS {self.alias()}" if join.startswith("LATERAL") else f"({join})"


def _guarded(node: Aggregate) -> Aggregate:
    """DuckDB computes the arguments before FILTER, so `sum(a / b) FILTER (WHERE b <> 0)` would divide by zero."""
    wanted = node.filter
    if wanted is None or has_volatile(wanted):
        return node
    order = tuple(replace(key, expr=_only_if(wanted, key.expr)) for key in node.order)
    return replace(node, args=tuple(_only_if(wanted, arg) for arg in node.args), order=order)


def _may_not_be_finite(value: Expr) -> bool:
    source = value.args[0] if isinstance(value, Call) and value.op == "cast" else value
    return source.type.is_float and not has_volatile(value)


def _uses_columns(unnest: Unnest) -> bool:
    return any(isinstance(node, Ref) and node.id for array in unnest.arrays for node in walk(array))


def _plain_element(items: tuple[Expr, ...]) -> Type | None:
    kinds = {item.type for item in items}
    return INT8 if all(kind.is_integer for kind in kinds) else kinds.pop() if len(kinds) == 1 else None


def _filter_first(select: Select) -> Select:
    """In `FROM t, f(t.x) WHERE fits(t.x)`, PostgreSQL never calls the function on a row that does not fit."""
    join, where = select.source, select.where
    if not (where and isinstance(join, Join) and join.kind == "CROSS" and isinstance(unnest := join.right, Unnest)):
        return select
    made = (*unnest.columns, unnest.ordinality)
    terms = where.args if isinstance(where, Call) and where.op == "and" else (where,)
    earlier = tuple(
        term
        for term in terms
        if not any(isinstance(node, Subquery) or is_volatile(node) or node in made for node in walk(term))
    )
    if not earlier or not _uses_columns(unnest):
        return select
    arrays = tuple(_only_if(Call("and", earlier, where.type), array) for array in unnest.arrays)
    return replace(select, source=replace(join, right=replace(unnest, arrays=arrays)))


def _only_if(wanted: Expr, expr: Expr) -> Expr:
    return Call("case", (wanted, expr, Const(None, expr.type)), expr.type) if isinstance(expr, Call) else expr


def _unpacked(read: Evaluate, kind: Type, run: Rendering) -> str:
    return literals.unpacked(read(run.value_of), kind)


def _rest_of_in(items: list[Any] | None, kind: Type) -> str:
    assert kind.element
    if not items:
        return f", {literals.literal(kind)(items)})"
    if len(items) >= _SHORT_LIST:
        return f" IN ({literals.long_list(items, kind.element)}))"
    return f" IN ({', '.join(map(literals.literal(kind.element), items))}))"
