"""Write a bound tree as SQL for an engine.

The text is written once for a shape, with holes for what changes from run to run: literals, parameters and
the files of each table. Columns are named by their ids and every constant is cast to its type, so the engine
has nothing to resolve or guess. An engine's dialect lists the primitives that it can do exactly; whatever
it does not list raises Unsupported, and the statement is not sent there.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any, ClassVar, Generic, Protocol, TypeVar

from lakegate.errors import Unsupported, too_deeply_nested
from lakegate.sql import tree
from lakegate.sql.tree import Aggregate, Call, Const, Expr, Input, Query, Ref, Relation, Select, Subquery
from lakegate.sql.types import NUMERIC, Type

_SPARE_LENGTH, _LENGTH_FOR_EACH_NODE, _MAX_LENGTH = 2**20, 2000, 2**26


class HasValues(Protocol):
    def value_of(self, source: Input) -> Any: ...


R = TypeVar("R", bound=HasValues)
Form = str | Callable[[Any, Any], str | None]
"""SQL with `{0}`, `{1}` or `{all}` for the arguments and `{type}` for the result's type; or a function of the
writer and the node, which may decline with None."""

STANDARD_CALLS: dict[str, Form] = {
    **{symbol: f"({{0}} {symbol} {{1}})" for symbol in ("=", "<>", "<", "<=", ">", ">=")},
    **{
        op: lambda writer, call, glue=glue: f"({writer.joined(call.args, glue)})"
        for op, glue in (("and", " AND "), ("or", " OR "), ("concat", " || "))
    },
    "not": "(NOT {0})",
    "is_null": "({0} IS NULL)",
    "distinct": "({0} IS DISTINCT FROM {1})",
    "in": lambda writer, call: f"({writer.expr(call.args[0])} IN ({writer.joined(call.args[1:])}))",
    "case": lambda writer, call: writer.case(call),
    "coalesce": "coalesce({all})",
}


@dataclass(frozen=True)
class Template(Generic[R]):
    texts: tuple[str, ...]
    holes: tuple[Callable[[R], str], ...]
    """One after each text but the last."""

    def render(self, run: R) -> str:
        parts = [self.texts[0]]
        for hole, text in zip(self.holes, self.texts[1:], strict=True):
            parts += (hole(run), text)
        return "".join(parts)

    def within(self, before: Callable[[R], str], after: str = "") -> "Template[R]":
        return Template(("", *self.texts[:-1], self.texts[-1] + after), (before, *self.holes))

    @property
    def size(self) -> int:
        return sum(map(len, self.texts)) + 400 * len(self.holes)


class Writer(ABC, Generic[R]):
    calls: ClassVar[Mapping[str, Form]]
    aggregates: ClassVar[Mapping[str, Form]]
    """For the part before FILTER and OVER. `{all}` holds any DISTINCT and ORDER BY."""

    def __init__(self) -> None:
        self._holes: list[Callable[[R], str]] = []
        self._aliases = count(1)
        self._approximate_keys: list[Expr] = []
        self._whole: Select | None = None

    @abstractmethod
    def type_name(self, kind: Type) -> str: ...

    @abstractmethod
    def literal(self, kind: Type) -> Callable[[Any], str]:
        """The function that writes values of this type, NULL included."""

    @abstractmethod
    def scan(self, scan: tree.Scan) -> str: ...

    @abstractmethod
    def unnest(self, unnest: tree.Unnest) -> str: ...

    def secret(self, secret: tree.Secret) -> str:
        raise Unsupported("a hashed column")

    def fallback(self, call: Call) -> str:
        """For a primitive that the dialect does not list, or has declined."""
        raise Unsupported(describe(call))

    def template(self, query: Select) -> Template[R]:
        self._whole = query
        try:
            parts = self.query(query).split("\0")
        except RecursionError:
            raise too_deeply_nested() from None
        return Template(tuple(parts[::2]), tuple(self._holes[int(number)] for number in parts[1::2]))

    def hole(self, fill: Callable[[R], str]) -> str:
        self._holes.append(fill)
        return f"\0{len(self._holes) - 1}\0"  # SQL text never holds a zero byte

    def alias(self, columns: Iterable[Ref] = ()) -> str:
        names = ", ".join(f"c{column.id}" for column in columns)
        return f"t{next(self._aliases)}({names})" if names else f"t{next(self._aliases)}"

    def query(self, query: Query) -> str:
        if isinstance(query, Select):
            return self.select(query)
        if isinstance(query, tree.Values):
            return "VALUES " + ", ".join(f"({self.joined(row)})" for row in query.rows)
        sides = (query.left, query.right)
        if NUMERIC in query.types and query.operator != "UNION ALL":
            columns = tuple(Ref(at, kind) for at, kind in enumerate(query.types))
            outputs = ", ".join(map(self.key, columns))
            texts = (f"(SELECT {outputs} FROM ({self.query(side)}) AS {self.alias(columns)})" for side in sides)
            return f" {query.operator} ".join(texts)
        return f" {query.operator} ".join(f"({self.query(side)})" for side in sides)

    def select(self, select: Select) -> str:
        ctes, source = self._ctes(select.ctes), select.source and self.relation(select.source)
        where, grouping = select.where and self.expr(select.where), select.grouping
        outer_keys = self._approximate_keys
        self._approximate_keys = outer_keys + [
            key for key in (grouping.keys if grouping else ()) if key.type == NUMERIC
        ]
        write = self.key if select.distinct else self.expr
        outputs = ", ".join(f"{write(output)} AS o{at}" for at, output in enumerate(select.outputs, 1))
        clauses = {
            "FROM": source,
            "WHERE": where,
            "GROUP BY": grouping and self.grouping(select, grouping),
            "HAVING": select.having and self.expr(select.having),
            "ORDER BY": self.order(select.order, select),
        }
        self._approximate_keys = outer_keys
        rest = "".join(f" {keyword} {text}" for keyword, text in clauses.items() if text)
        return f"{ctes}SELECT {'DISTINCT ' * select.distinct}{outputs}{rest}{self.limit(select)}"

    def limit(self, select: Select) -> str:
        offset = f" OFFSET {select.offset}" if select.offset else ""
        return offset if select.limit is None else f"{offset} LIMIT {select.limit}"

    def _ctes(self, ctes: tuple[tree.Cte, ...]) -> str:
        def write(cte: tree.Cte) -> str:
            names = ", ".join(f"o{at + 1}" for at in range(len(cte.query.types)))
            return f"w{cte.id}({names}) AS ({self.query(cte.query)})"

        recursive = "RECURSIVE " * any(cte.recursive for cte in ctes)
        return f"WITH {recursive}{', '.join(map(write, ctes))} " if ctes else ""

    def grouping(self, select: Select, grouping: tree.Grouping) -> str:
        sets = [self.joined(grouping.keys[at] for at in each) for each in grouping.sets]
        if len(sets) > 1:
            return f"GROUPING SETS ({', '.join(f'({each})' for each in sets)})"
        nodes = (part for output in select.outputs for part in tree.own_nodes(output))
        return sets[0] or ("" if any(isinstance(node, Aggregate) and not node.window for node in nodes) else "()")

    def order(self, keys: tuple[tree.SortKey, ...], select: Select | None = None) -> str:
        def write(key: tree.SortKey) -> str:
            is_output = select and key.expr in select.outputs and (select.distinct or key.expr.type != NUMERIC)
            what = str(select.outputs.index(key.expr) + 1) if select and is_output else self.key(key.expr)
            return f"{what}{' DESC' * key.descending} NULLS {'FIRST' if key.nulls_first else 'LAST'}"

        return ", ".join(map(write, keys))

    def relation(self, relation: Relation) -> str:
        match relation:
            case tree.Scan():
                return self.scan(relation)
            case tree.Unnest():
                return self.unnest(relation)
            case tree.CteScan():
                return f"w{relation.cte_id} AS {self.alias(relation.columns)}"
            case tree.Derived():
                return (
                    f"{'LATERAL ' * relation.lateral}({self.query(relation.query)}) AS {self.alias(relation.columns)}"
                )
        assert isinstance(relation, tree.Join)
        return self.join(relation)

    def join(self, join: tree.Join) -> str:
        left, right = self.relation(join.left), self.relation(join.right)
        right = self.bracket(right) if isinstance(join.right, tree.Join) else right
        return f"{left} {join.kind} JOIN {right}" + (f" ON {self.expr(join.condition)}" if join.condition else "")

    def bracket(self, join: str) -> str:
        return f"({join})"

    def joined(self, exprs: Iterable[Expr], glue: str = ", ") -> str:
        return glue.join(map(self.expr, exprs))

    def key(self, expr: Expr) -> str:
        """For sorting and grouping, where two quotients that are equal in PostgreSQL must be equal here."""
        is_raw = expr.type == NUMERIC and expr not in self._approximate_keys
        return self.expr(Call("settle", (expr,), NUMERIC) if is_raw else expr)

    def expr(self, expr: Expr) -> str:
        if self._approximate_keys and expr in self._approximate_keys:
            keys, self._approximate_keys = self._approximate_keys, []
            text, self._approximate_keys = self.key(expr), keys
            return text
        match expr:
            case Ref():
                return f"c{expr.id}"
            case Const():
                return self.literal(expr.type)(expr.value)
            case Input():
                write = self.literal(expr.type)
                return self.hole(lambda run: write(run.value_of(expr)))
            case Call():
                text = self.apply(self.calls.get(expr.op), expr) or self.fallback(expr)
            case Aggregate():
                text = self.aggregate(expr)
            case Subquery():
                text = self.subquery(expr)
            case _:
                assert isinstance(expr, tree.Secret)
                return self.secret(expr)
        if len(text) > _SPARE_LENGTH and len(text) > self._longest_text:
            raise too_deeply_nested()
        return text

    @cached_property
    def _longest_text(self) -> int:
        """A form that uses an argument twice doubles the text at each level of nesting."""
        nodes = {id(node): node for node in tree.walk(self._whole)} if self._whole else {}
        constants = sum(len(str(node.value)) for node in nodes.values() if isinstance(node, Const))
        return min(_SPARE_LENGTH + _LENGTH_FOR_EACH_NODE * len(nodes) + 10 * constants, _MAX_LENGTH)

    def apply(self, form: Form | None, node: Call | Aggregate, prefix: str = "", suffix: str = "") -> str | None:
        if not isinstance(form, str):
            return form and form(self, node)
        for at, arg in enumerate(node.args[:4]):
            if form.count(f"{{{at}}}") > 1 and node.op != "settle":
                require_repeatable(arg, node)
        args = [self.expr(arg) for arg in node.args]
        kind = self.type_name(node.type) if "{type}" in form else ""
        return form.format(*args, all=prefix + ", ".join(args) + suffix, type=kind)

    def case(self, call: Call) -> str:
        *branches, otherwise = map(self.expr, call.args)
        whens = (f"WHEN {test} THEN {result}" for test, result in zip(branches[::2], branches[1::2], strict=True))
        return f"(CASE {' '.join(whens)} ELSE {otherwise} END)"

    def subquery(self, node: Subquery) -> str:
        query = f"({self.query(node.query)})"
        if node.operand is None:
            return query if node.kind == "scalar" else f"(EXISTS {query})"
        test = "IN" if (node.operator, node.kind) == ("=", "any") else f"{node.operator} {node.kind.upper()}"
        return f"({self.expr(node.operand)} {test} {query})"

    def aggregate(self, node: Aggregate) -> str:
        order = f" ORDER BY {self.order(node.order)}" if node.order else ""
        text = self.apply(self.aggregates.get(node.op), node, "DISTINCT " * node.distinct, order)
        if text is None:
            raise Unsupported(describe(node))
        return text + self.clauses(node)

    def clauses(self, node: Aggregate) -> str:
        """FILTER and OVER."""
        text = f" FILTER (WHERE {self.expr(node.filter)})" if node.filter else ""
        if (window := node.window) is None:
            return text
        partition = ", ".join(map(self.key, window.partition))
        order = self.order(window.order)
        parts = [partition and f"PARTITION BY {partition}", order and f"ORDER BY {order}"]
        if frame := window.frame:
            parts.append(f"{frame.unit} BETWEEN {self._bound(frame.start)} AND {self._bound(frame.end)}")
            parts.append(f"EXCLUDE {frame.exclude}" if frame.exclude else "")
        return f"{text} OVER ({' '.join(part for part in parts if part)})"

    def _bound(self, bound: tree.Bound) -> str:
        if bound.side == "CURRENT ROW":
            return bound.side
        return f"{self.expr(bound.offset) if bound.offset else 'UNBOUNDED'} {bound.side}"


_DESCRIPTIONS = {
    "format": "a cast from {0} to text",
    "format_utc": "a cast from {0} to text",
    "parse": "a cast from text to {result}",
    "cast": "a cast from {0} to {result}",
    "once": "a random value in a place that uses it twice",
    "json_text": "the JSON operator ->>",
    "json_path": "the JSON operator ->",
}


def require_repeatable(arg: Expr, node: Call | Aggregate) -> None:
    """For an argument that is written twice."""
    if tree.has_volatile(arg):
        raise Unsupported(f"a random value as an argument of {describe(node)}")


def same_name(names: str) -> dict[str, Form]:
    """For the primitives that an engine spells as we do."""
    return {name: f"{name}({{all}})" for name in names.split()}


def describe(node: Call | Aggregate) -> str:
    """The construct's name, for the error that says an engine cannot do it."""
    kinds = [str(arg.type) for arg in node.args]
    if node.op in _DESCRIPTIONS:
        return _DESCRIPTIONS[node.op].format(*kinds, result=node.type)
    return node.op if " " in node.op or node.op.endswith("()") else f"{node.op}({', '.join(dict.fromkeys(kinds))})"
