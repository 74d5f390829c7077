"""DuckDB's SQL for each primitive, where it gives PostgreSQL's answer. The rest run as routines.

So does a call with a random argument, if its SQL would use that argument twice.
"""

import re
from typing import TYPE_CHECKING

from lakegate.engines.duckdb.errors import MARK
from lakegate.engines.duckdb.literals import type_name
from lakegate.engines.duckdb.macros import call_macro
from lakegate.sql.folding import folder
from lakegate.sql.keywords import quote_text
from lakegate.sql.tree import Aggregate, Call, Const, Expr, Input, Ref, Subquery, has_volatile, is_volatile, walk
from lakegate.sql.types import INTERVAL, MAX_PRECISION, decimal
from lakegate.sql.writer import STANDARD_CALLS, Form, require_repeatable, same_name

if TYPE_CHECKING:
    from lakegate.engines.duckdb.dialect import DuckDBWriter

_NARROW_DIGITS = 18
_MANY_TERMS = 200
_COMPARISONS = ("=", "<>", "<", "<=", ">", ">=", "distinct", "in")
_PLAIN_KEY = re.compile(r"[\w ]+")
_DATE, _CLOCK = r"[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}", r"[ T][0-9]{2}:[0-5][0-9]:[0-5][0-9](\.[0-9]{1,6})?"
# Text in these forms means the same to both; any other goes to PostgreSQL's rules, in Python.
_PLAIN_TEXT = {
    **dict.fromkeys(("int2", "int4", "int8"), r"-?[0-9]{1,18}"),
    **dict.fromkeys(("numeric", "float8"), r"-?[0-9]{1,18}(\.[0-9]{1,18})?"),
    "bool": "true|false",
    "date": _DATE,
    "timestamp": f"{_DATE}({_CLOCK})?",
    "timestamptz": f"{_DATE}{_CLOCK}(Z|[+-](0[0-9]|1[0-4])(:[0-5][0-9])?)",
    "uuid": r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",
}


def _macro(name: str) -> Form:
    return lambda writer, call: _call_macro(writer, name, *call.args)


def _call_macro(writer: "DuckDBWriter", name: str, *args: Expr) -> str:
    may_copy = not any(is_volatile(node) or isinstance(node, Subquery) for arg in args for node in walk(arg))
    return call_macro(name, list(map(writer.expr, args)), may_copy=may_copy)


def _cast(writer: "DuckDBWriter", call: Call) -> str | None:
    source, target = call.args[0].type, call.type
    if source.may_be_nan and (target.precision or (source.name == "float4" and target.is_approximate)):
        # PostgreSQL takes a float for the decimal that it is sure to hold.
        return writer.apply(f"printf('%.{6 if source.name == 'float4' else 15}g', {{0}})::{{type}}", call)
    if source.is_approximate and target.is_integer:
        return f"round({_call_macro(writer, 'settle', *call.args)})::{type_name(target)}"
    return writer.apply("{0}" if type_name(source) == type_name(target) else "{0}::{type}", call)


def _arithmetic(symbol: str) -> Form:
    def write(writer: "DuckDBWriter", call: Call) -> str | None:
        """DuckDB keeps 64-bit decimals in 64 bits, which is a third quicker, but may overflow where 128 would not."""
        left, right = map(writer.expr, call.args)
        if (call.type.precision or 0) > _NARROW_DIGITS and not writer.may_stay_narrow():
            left += f"::DECIMAL({MAX_PRECISION}, {call.args[0].type.scale})"
        elif (
            symbol != "*"
            and isinstance(call.args[0], Call)
            and call.args[0].op in ("add", "subtract")
            and left[0] == "("
        ):
            left = left[1:-1]  # DuckDB's parser would run out of depth on the brackets of a long sum
        return f"({left} {symbol} {right})"

    return write


def _modulo(writer: "DuckDBWriter", call: Call) -> str | None:
    if call.type.is_approximate:
        return _call_macro(writer, "remainder", *call.args)
    return writer.apply("({0}::{type} % {1}::{type})", call)


def span(interval: Expr) -> Expr:
    """An interval's length, by which PostgreSQL orders them. DuckDB goes part by part."""
    return Call("span", (interval,), decimal(MAX_PRECISION, 0))


def _extreme(writer: "DuckDBWriter", call: Call) -> str | None:
    if call.type != INTERVAL:
        return writer.apply(f"{call.op}({{all}})", call)
    is_better = f"span(later) {'>' if call.op == 'greatest' else '<'} span(best)"
    choice = f"CASE WHEN best IS NULL OR {is_better} THEN later ELSE best END"
    return writer.apply(f"list_reduce([{{all}}], lambda best, later: {choice})", call)


def _extreme_of_rows(writer: "DuckDBWriter", node: Aggregate) -> str | None:
    if node.type != INTERVAL:
        return writer.apply(f"{node.op}({{0}})", node)
    require_repeatable(node.args[0], node)
    return f"arg_{node.op}({writer.expr(node.args[0])}, {writer.expr(span(node.args[0]))})"


def _comparison(op: str) -> Form:
    def write(writer: "DuckDBWriter", call: Call) -> str | None:
        """Where 38 digits cannot hold both sides, DuckDB would round decimal places away."""
        kinds = [arg.type for arg in call.args]
        if kinds[0] == INTERVAL:
            call = Call(op, tuple(map(span, call.args)), call.type)
        if all(kind.is_exact for kind in kinds) and len({kind.scale for kind in kinds}) > 1:
            whole, scale = map(max, zip(*(kind.digits for kind in kinds), strict=True))
            if whole + scale > MAX_PRECISION:
                call = Call(op, tuple(Call("cast", (arg,), decimal(whole, scale)) for arg in call.args), call.type)
        return writer.apply(STANDARD_CALLS[op], call)

    return write


def _connective(writer: "DuckDBWriter", call: Call) -> str | None:
    """DuckDB would take time by the square of the terms to make scan filters of them, and cannot be stopped in that."""
    text = writer.apply(STANDARD_CALLS[call.op], call)
    return f"coalesce({text}, NULL)" if len(call.args) > _MANY_TERMS and _is_plain_test(call) else text


def _is_plain_test(expr: Expr) -> bool:
    """Of columns against constants. It joins no tables, and no term of it keeps another from failing."""
    if not isinstance(expr, Call):
        return isinstance(expr, Ref)
    if expr.op in ("and", "or", "not"):
        return all(map(_is_plain_test, expr.args))
    column, *others = expr.args or (None,)
    return expr.op in (*_COMPARISONS, "is_null") and isinstance(column, Ref) and all(map(folder, others))


def _parse(writer: "DuckDBWriter", call: Call) -> str | None:
    if call.type.name not in _PLAIN_TEXT or has_volatile(call):
        return None
    text = writer.expr(call.args[0])
    plain = f"CASE WHEN regexp_full_match({text}, '{_PLAIN_TEXT[call.type.name]}') THEN {text} END"
    return f"coalesce(TRY_CAST({plain} AS {type_name(call.type)}), {writer.fallback(call)})"


def _format(writer: "DuckDBWriter", call: Call) -> str | None:
    kind = call.args[0].type
    if kind.is_integer or kind.is_oid or kind.name in ("uuid", "time"):
        return writer.apply("{0}::VARCHAR", call)
    if kind.precision and kind.scale < MAX_PRECISION:
        wider = type_name(decimal(kind.digits[0] + 1, kind.scale))  # or 0.5 would lose its 0
        return writer.apply(f"{{0}}::{wider}::VARCHAR", call)
    if (kind.name in ("date", "timestamp") or call.op == "format_utc") and not has_volatile(call):
        value = writer.expr(call.args[0])
        return f"(CASE WHEN {value} >= '0001-01-01' THEN {value}::VARCHAR ELSE {writer.fallback(call)} END)"
    return None


def _json_text(writer: "DuckDBWriter", call: Call) -> str | None:
    """DuckDB respells fractions, arrays and objects, and of a repeated key takes the first. Those go to Python."""
    assert call.routine
    steps = call.routine.bound[0]
    assert isinstance(steps, tuple)
    is_plain = all(isinstance(step, int) or (isinstance(step, str) and _PLAIN_KEY.fullmatch(step)) for step in steps)
    if not is_plain or has_volatile(call):
        return None
    document, path, doubts = writer.expr(call.args[0]), "$", []
    for step in steps:
        if isinstance(step, str):
            same_keys = f"list_filter(json_keys({document}, {quote_text(path)}), lambda name: name = '{step}')"
            may_repeat = f"""regexp_matches({document}, '"{step}".*"{step}"', 's')"""
            doubts.append(f"CASE WHEN {may_repeat} THEN len({same_keys}) > 1 END")
        path += f'."{step}"' if isinstance(step, str) else f"[{'#' * (step < 0)}{step}]"
    arguments = f"{document}, {quote_text(path)}"
    value = f"json_extract_string({arguments})"
    doubts.append(f"json_type({arguments}) IN ('DOUBLE', 'ARRAY', 'OBJECT')")
    doubts.append(f"CASE WHEN regexp_matches({document}, '-0[^0-9]|-0$') THEN {value} = '0' END")
    return f"(CASE WHEN {' OR '.join(doubts)} THEN {writer.fallback(call)} ELSE {value} END)"


def _join(writer: "DuckDBWriter", call: Call) -> str | None:
    joined = "array_to_string({0}, {1})"
    if not isinstance(call.args[1], Const | Input):  # DuckDB takes only a constant separator
        joined = "substring(array_to_string(list_transform({0}, lambda part: {1} || part), ''), length({1}) + 1)"
    return writer.apply(f"(CASE WHEN {{0}} IS NOT NULL AND {{1}} IS NOT NULL THEN coalesce({joined}, '') END)", call)


def _map_array(writer: "DuckDBWriter", call: Call) -> str:
    array, item, body = map(writer.expr, call.args)
    return f"list_transform({array}, lambda {item}: {body})"


def _field(writer: "DuckDBWriter", call: Call) -> str:
    return f"struct_extract_at({writer.expr(call.args[0])}, {getattr(call.args[1], 'value', 0) + 1})"


def _row(writer: "DuckDBWriter", call: Call) -> str:
    return f"struct_pack({', '.join(f'f{at} := {writer.expr(arg)}' for at, arg in enumerate(call.args))})"


CALLS: dict[str, Form] = {
    **STANDARD_CALLS,
    **{op: _comparison(op) for op in _COMPARISONS},
    **same_name("abs ceil floor trunc round cbrt sqrt exp ln log10 power random"),
    **same_name("sin cos tan asin acos atan atan2 sinh cosh tanh"),
    **same_name("lower ascii starts_with translate md5 chr repeat replace substring left right lpad rpad"),
    **same_name("ltrim rtrim concat_ws isfinite age year quarter month day hour minute isodow week"),
    **dict.fromkeys(("greatest", "least"), _extreme),
    **{name: _macro(name) for name in ("span", "settle", "utc_clock", "utc_instant", "split_part")},
    **dict.fromkeys(("and", "or"), _connective),
    "cast": _cast,
    "fail": f"error('{MARK}' || {{0}} || {{1}} || '{MARK}')::{{type}}",
    "add": _arithmetic("+"),
    "subtract": _arithmetic("-"),
    "multiply": _arithmetic("*"),
    "divide": lambda writer, call: writer.apply("({0} // {1})" if call.type.is_integer else "({0} / {1})", call),
    "modulo": _modulo,
    "negate": "(- {0})",
    "sign": "sign({0})::DOUBLE",
    "round_even": "round_even({0}, 0)",
    "round_to": "round({0}, {1})::{type}",
    "trunc_to": "trunc({0}, {1})::{type}",
    "bit_and": "({0} & {1})",
    "bit_or": "({0} | {1})",
    "bit_xor": "xor({0}, {1})",
    # Text
    "parse": _parse,
    "format": _format,
    "format_utc": _format,
    "length": "length({0})::INTEGER",
    "octet_length": "octet_length({0})::INTEGER",
    "strpos": "strpos({0}, {1})::INTEGER",
    "upper": "replace(upper(replace({0}, 'ß', chr(0))), chr(0), 'ß')",  # DuckDB would make it a capital sharp s
    # By code point, not by grapheme. An empty list would give NULL.
    "reverse": "list_aggr(list_reverse(string_split({0}, '')) || [''], 'string_agg', '')",
    "btrim": "trim({0}, {1})",
    "split": "string_split({0}, {1})",
    "join": _join,
    "zero_pad": "(CASE WHEN {0} < 0 THEN '-' ELSE '' END || printf('%0' || {1} || 'd', abs({0})))",
    "utf8": "encode({0})",
    "sha256": "unhex(sha256({0}))",
    "sha256_hex": "sha256({0})",
    "random_uuid": "uuid()::VARCHAR",
    "like": "({0} LIKE {1})",
    "like_escaped": "({0} LIKE {1} ESCAPE '\\')",
    "regex_test": "regexp_matches({0}, {1})",
    "regex_group": "regexp_extract_all({0}, {1}, {2})[1]",
    "regex_replace": "regexp_replace({all})",
    "regex_replace_all": "regexp_replace({all}, 'g')",
    "json_text": _json_text,
    # Dates and times
    "local": "timezone({1}, {0})",
    "instant": "timezone({1}, {0})",
    "add_days": "({0} + {1})",
    "add_interval": "({0} + {1})",
    "days_between": "({0} - {1})::INTEGER",
    "difference": "({0} - {1})",
    "truncate": lambda writer, call: _truncate(writer, call.args),
    "calendar_year": "(year({0}) - (year({0}) < 1)::INTEGER)",
    "isoyear": "(isoyear({0}) - (isoyear({0}) < 1)::INTEGER)",
    "doy": "dayofyear({0})",
    "microsecond": "microsecond({0})",
    "epoch": "epoch_us({0})",
    "from_epoch": "make_timestamp({0})",
    "time_of_day": "epoch_us(DATE '1970-01-01' + {0})",
    "time_series": "generate_series({all})",
    "make_date": "make_date({0} + ({0} < 0)::INTEGER, CASE WHEN {0} = 0 THEN 0 ELSE {1} END, {2})",
    "interval": "(to_months({0}) + to_days({1}) + to_microseconds({2}))",
    "negate_interval": "(- {0})",
    "add_intervals": "({0} + {1})",
    "interval_months": "(year({0}) * 12 + month({0}))::INTEGER",
    "interval_days": "day({0})::INTEGER",
    "interval_microseconds": "((hour({0}) * 60 + minute({0})) * 60000000 + microsecond({0}))",
    # Arrays, structs and maps
    "array": "[{all}]::{type}",
    "series": "generate_series({all})::{type}",
    "map_array": _map_array,
    "once": "list_transform([{0}], lambda {1}: {2})[1]",
    "in_array": _macro("is_in"),
    "cardinality": "len({0})::INTEGER",
    "element": "list_extract({0}, {1})",
    "slice": "list_slice({0}, {1}, {2})",
    "array_position": "list_position({0}, {1})",
    "array_remove": "list_filter({0}, lambda item: item IS DISTINCT FROM {1})",
    "array_concat": "({0} || {1})",
    "overlap": "list_has_any({0}, {1})",
    "contains_all": "list_has_all({0}, {1})",
    "row": _row,
    "field": _field,
    "map_values": "map_values({0})",
    "map_value": "map_extract_value({0}, {1})",
}


def _truncate(writer: "DuckDBWriter", args: tuple[Expr, ...]) -> str | None:
    if getattr(args[0], "value", None) in ("millennium", "century", "decade"):
        return None  # DuckDB starts a century in the year 2000, and PostgreSQL in 2001
    return f"date_trunc({writer.joined(args)})::TIMESTAMP"


def _percentile(writer: "DuckDBWriter", node: Aggregate) -> str:
    return f"{node.op}({writer.expr(node.args[0])}) WITHIN GROUP (ORDER BY {writer.order(node.order)})"


AGGREGATES: dict[str, Form] = {
    **same_name("count sum avg bool_and bool_or bit_and bit_or bit_xor array_agg string_agg grouping"),
    **same_name("stddev_samp stddev_pop var_samp var_pop covar_pop"),
    **same_name("row_number rank dense_rank percent_rank cume_dist ntile lag lead first_value last_value nth_value"),
    **dict.fromkeys(("min", "max"), _extreme_of_rows),
    "percentile_cont": _percentile,
    "percentile_disc": _percentile,
}
