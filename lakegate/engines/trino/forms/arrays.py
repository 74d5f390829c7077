"""Arrays, structs and maps."""

from typing import TYPE_CHECKING

from lakegate.engines.remote.arrays import in_list, matching
from lakegate.engines.remote.constants import evaluator
from lakegate.engines.remote.kinds import is_container, require_plain_equality
from lakegate.engines.trino.forms.comparisons import FLOATS_EQUAL
from lakegate.sql.tree import Call, Const
from lakegate.sql.writer import Form

if TYPE_CHECKING:
    from lakegate.engines.trino.dialect import TrinoWriter

_HAS = "any_match({0}, y -> y IS NOT NULL AND y IS NOT DISTINCT FROM x)"


def _in_array(writer: "TrinoWriter", call: Call) -> str | None:
    operand, array = call.args
    kind = array.type.element
    if kind is None or is_container(kind):
        return None
    require_plain_equality([kind])
    if kind.may_be_nan:
        return writer.apply(f"any_match({{1}}, x -> {FLOATS_EQUAL.replace('{1}', 'x')})", call)
    if (evaluate := evaluator(array)) is None:
        return writer.apply("any_match({1}, x -> x = {0})", call)
    return in_list(writer, operand, evaluate, kind)


def _map_array(writer: "TrinoWriter", call: Call) -> str:
    return "transform({}, {} -> {})".format(*map(writer.expr, call.args))


def _field(writer: "TrinoWriter", call: Call) -> str | None:
    row, place = call.args
    return f"{writer.expr(row)}[{place.value + 1:d}]" if isinstance(place, Const) else None


FORMS: dict[str, Form] = {
    "array": "CAST(ARRAY[{all}] AS {type})",
    "series": "CAST(IF(IF({2} > 0, {0} > {1}, {0} < {1}), ARRAY[], sequence({0}, {1}, {2})) AS {type})",
    "map_array": _map_array,
    "once": lambda writer, call: "transform(ARRAY[{}], {} -> {})[1]".format(*map(writer.expr, call.args)),
    "in_array": _in_array,
    "cardinality": "CAST(cardinality({0}) AS INTEGER)",
    "element": "element_at({0}, nullif({1}, 0))",
    "slice": "slice({0}, {1}, greatest(least({2}, cardinality({0})) - {1} + 1, 0))",
    "array_concat": "concat({0}, {1})",
    "array_position": matching(
        "CAST(nullif(array_position(transform({0}, x -> x IS NOT DISTINCT FROM {1}), true), 0) AS INTEGER)"
    ),
    "array_remove": matching("filter({0}, x -> x IS DISTINCT FROM {1})"),
    "overlap": matching(f"IF({{0}} IS NOT NULL, any_match({{1}}, x -> {_HAS}))"),
    "contains_all": matching(f"IF({{0}} IS NOT NULL, all_match({{1}}, x -> x IS NULL OR {_HAS}))"),
    "mode()": matching(
        "transform(ARRAY[array_histogram({0})], h -> transform(ARRAY[array_max(map_values(h))],"
        " most -> element_at(filter({0}, x -> element_at(h, x) = most), 1))[1])[1]"
    ),
    "row": "CAST(ROW({all}) AS {type})",
    "field": _field,
    "map_value": "element_at({0}, {1})",
    "map_entries": "map_entries({0})",
}
