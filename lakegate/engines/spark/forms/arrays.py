"""Arrays, structs and maps."""

from typing import TYPE_CHECKING

from lakegate.engines.remote.arrays import in_list, matching
from lakegate.engines.remote.constants import evaluator
from lakegate.engines.remote.kinds import is_container, require_plain_equality
from lakegate.engines.spark.errors import decline
from lakegate.engines.spark.scans import unpruned
from lakegate.sql.tree import Call, Const
from lakegate.sql.writer import Form

if TYPE_CHECKING:
    from lakegate.engines.spark.dialect import SparkWriter

MAX_SERIES = 10_000_000  # a series is one array, in one task's memory
TOO_LONG = decline("a series of over ten million items")
# The values come sorted. `s` holds the last one, its run so far, the best one and its run.
_MODE = (
    "aggregate(filter({0}, x -> x IS NOT NULL),"
    " named_struct('x', get({0}, -1), 'n', 0, 'best', get({0}, -1), 'most', 0),"
    " (s, x) -> transform(array(IF(x <=> s.x, s.n + 1, 1)), n ->"
    " named_struct('x', x, 'n', n, 'best', IF(n > s.most, x, s.best), 'most', greatest(n, s.most)))[0], s -> s.best)"
)
_HAS = "exists({0}, y -> y IS NOT NULL AND y <=> x)"


def _in_array(writer: "SparkWriter", call: Call) -> str | None:
    operand, array = call.args
    kind = array.type.element
    if kind is None or is_container(kind):
        return None
    require_plain_equality([kind])
    if kind.may_be_nan or (evaluate := evaluator(array)) is None:
        return writer.apply("exists({1}, x -> x = {0})", call)
    return in_list(writer, operand, evaluate, kind)


def _map_array(writer: "SparkWriter", call: Call) -> str:
    array, item, changed = map(writer.expr, call.args)
    return array if changed == item else f"transform({array}, {item} -> {changed})"


def _field(writer: "SparkWriter", call: Call) -> str | None:
    row, place = call.args
    return unpruned(f"{writer.expr(row)}.f{place.value:d}", call.type) if isinstance(place, Const) else None


FORMS: dict[str, Form] = {
    "array": "CAST(array({all}) AS {type})",
    "series": (
        "CAST(CASE WHEN IF({2} > 0, {0} > {1}, {2} < 0 AND {0} < {1}) THEN array()"
        f" WHEN (double({{1}}) - {{0}}) / {{2}} >= {MAX_SERIES} THEN {TOO_LONG}"
        " ELSE sequence(bigint({0}), bigint({1}), bigint({2})) END AS {type})"
    ),
    "map_array": _map_array,
    "once": lambda writer, call: "transform(array({}), {} -> {})[0]".format(*map(writer.expr, call.args)),
    "in_array": _in_array,
    "cardinality": "array_size({0})",
    "element": "get({0}, {1} - 1)",
    "slice": "slice({0}, {1}, IF({2} < {1}, 0, {2} - {1} + 1))",
    "array_concat": "concat({0}, {1})",
    "array_position": matching("int(nullif(array_position(transform({0}, x -> x <=> {1}), true), 0))"),
    "array_remove": matching("filter({0}, x -> NOT x <=> {1})"),
    "overlap": matching(f"IF({{0}} IS NULL, NULL, exists({{1}}, x -> {_HAS}))"),
    "contains_all": matching(f"IF({{0}} IS NULL, NULL, forall({{1}}, x -> x IS NULL OR {_HAS}))"),
    "mode()": matching(_MODE),
    "row": "CAST(struct({all}) AS {type})",
    "field": _field,
    "map_value": "try_element_at({0}, {1})",
}
