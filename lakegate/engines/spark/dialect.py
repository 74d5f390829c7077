"""A bound tree as Spark's SQL."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from lakegate.engines import Job
from lakegate.engines.remote.kinds import require_plain_equality
from lakegate.engines.remote.tables import namer_of_target
from lakegate.engines.remote.writer import ParallelWriter
from lakegate.engines.spark import errors, literals, scans
from lakegate.engines.spark.forms import CALLS, aggregates, subqueries, windows
from lakegate.engines.spark.forms.comparisons import sortable
from lakegate.engines.spark.layers import Groups, split_grouping
from lakegate.errors import LakegateError, Unsupported
from lakegate.sql import tree
from lakegate.sql.tree import Aggregate, Const, Expr, Input, Query, Ref, Select, SortKey, Subquery
from lakegate.sql.types import BOOL, Type, holds
from lakegate.sql.writer import Template

_WORTH_REPEATING = 200
_MAX_SORTED_LIMIT = 10_000_000  # each task sets aside room for twice this many rows


class SparkWriter(ParallelWriter[Job]):
    calls = CALLS
    aggregates = aggregates.FORMS

    def __init__(self, catalogs: Mapping[str, str]) -> None:
        super().__init__()
        self._catalogs = catalogs

    def type_name(self, kind: Type) -> str:
        return literals.type_name(kind)

    def literal(self, kind: Type) -> Callable[[Any], str]:
        return literals.literal(kind)

    def prepared(self, query: Select) -> Select:
        self._read_by_rows = scans.tables_read_by_rows(query)
        return super().prepared(query)

    def insertion(self, query: Select, catalog: str) -> Template[Job]:
        if any(holds(kind, lambda part: part.name == "time") for kind in query.types):
            raise Unsupported("on Spark, a table with a column of type time")
        target = namer_of_target(catalog, self._catalogs)
        return self.template(query).within(lambda job: f"INSERT INTO {scans.spell_table(target(job))} ")

    def query(self, query: Query) -> str:
        if isinstance(query, tree.Values) and not all(_is_given(cell) for row in query.rows for cell in row):
            return " UNION ALL ".join(f"SELECT {self.joined(row)}" for row in query.rows)
        if isinstance(query, tree.SetOperation) and query.operator != "UNION ALL":
            require_plain_equality(query.types)
        return super().query(query)

    def select(self, select: Select) -> str:
        if not isinstance(select, Groups):
            select = self._rewritten(select)
        where = select.where and subqueries.as_condition(select.where)
        return super().select(replace(select, where=where))

    def _rewritten(self, select: Select) -> Select:
        select = self.rewriter.keep_order(select, is_seen=False)
        require_plain_equality(select.types if select.distinct else ())
        if select.distinct and any(sortable(key.expr) != key.expr for key in select.order):
            return self.rewriter.sort_above(select)
        select = self.rewriter.group_by_columns(select)
        if select.grouping:
            require_plain_equality(key.type for key in select.grouping.keys)
            select = split_grouping(select, select.grouping, self.rewriter.new_ref)
        return select

    def limit(self, select: Select) -> str:
        """Spark keeps rows in order across machines only where it looks for the first few."""
        if select.order and (
            select.offset if select.limit is None else select.limit + select.offset > _MAX_SORTED_LIMIT
        ):
            raise Unsupported("ORDER BY with an OFFSET but no LIMIT, or with a LIMIT of over ten million,")
        limit = "" if select.limit is None else f" LIMIT {select.limit}"
        return f"{limit} OFFSET {select.offset}" if select.offset else limit

    def grouping(self, select: Select, grouping: tree.Grouping) -> str:
        return super().grouping(select, grouping) if grouping.sets != ((),) else ""

    def order(self, keys: tuple[SortKey, ...], select: Select | None = None) -> str:
        return super().order(tuple(replace(key, expr=sortable(key.expr)) for key in keys), select)

    def scan(self, scan: tree.Scan) -> str:
        name = scans.table_name(scan, self._catalogs)
        write = partial(scans.write_scan, scan, name, by_rows=scan.source.name in self._read_by_rows)
        return f"{self.hole(write)} AS {self.alias(scan.columns)}"

    def unnest(self, unnest: tree.Unnest) -> str:
        if len(unnest.arrays) == 1 and not unnest.ordinality:
            return f"LATERAL explode({self.expr(unnest.arrays[0])}) AS {self.alias(unnest.columns)}"
        arrays = ", ".join(f"coalesce({self.expr(array)}, array())" for array in unnest.arrays)
        parts = [f"x.`{at}`" for at in range(len(unnest.arrays))] + ["i + 1L"] * bool(unnest.ordinality)
        alias = self.alias([*unnest.columns, *filter(None, [unnest.ordinality])])
        return f"LATERAL inline(transform(arrays_zip({arrays}), (x, i) -> struct({', '.join(parts)}))) AS {alias}"

    def raising(self, kind: Type, error: LakegateError) -> str:
        return f"CAST({errors.fail(error.sqlstate, error.message)} AS {self.type_name(kind)})"

    def fill(self, form: str, args: Iterable[Expr], kind: Type = BOOL) -> str:
        """An argument that the form uses in a lambda, or that is long and repeated, is bound to a name.

        Short ones are repeated, since Spark neither compiles a lambda nor sees through one to skip files.
        """
        args = tuple(args)
        texts = [self.expr(arg) for arg in args]
        computed = [at for at, arg in enumerate(args) if not (isinstance(arg, Ref) or _is_given(arg))]
        is_repeated = any(form.count(f"{{{at}}}") > 1 and _is_costly(args[at], texts[at]) for at in computed)
        bound = {at: texts[at] for at in computed} if is_repeated or "->" in form else {}
        if bound and any(isinstance(node, Subquery) for arg in args for node in tree.own_nodes(arg)):
            if "->" in form or any(map(tree.has_volatile, args)):
                raise Unsupported("a subquery as an argument of this function")
            bound = {}  # Spark takes no subquery near a lambda
        text = self.substitute(form, [f"v.f{at}" if at in bound else text for at, text in enumerate(texts)], kind)
        members = ", ".join(f"'f{at}', {value}" for at, value in bound.items())
        return f"transform(array(named_struct({members})), v -> {text})[0]" if bound else text

    def subquery(self, node: Subquery) -> str:
        return subqueries.quantified(self, node, node.operand) if node.operand else super().subquery(node)

    def aggregate(self, node: Aggregate) -> str:
        return aggregates.write(self, node)

    def clauses(self, node: Aggregate) -> str:
        return super().clauses(replace(node, window=node.window and windows.fitted(node.op, node.window)))


def _is_given(expr: Expr) -> bool:
    return isinstance(expr, Const | Input)


def _is_costly(arg: Expr, text: str) -> bool:
    return len(text) > _WORTH_REPEATING or tree.has_volatile(arg)
