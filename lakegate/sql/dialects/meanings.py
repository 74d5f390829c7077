"""Keep each expression's meaning. sqlglot alone would give many a PostgreSQL spelling that means something else.

So a function that sqlglot knows is refused unless it is listed here. One that it does not know goes on by its name.
"""

import re
from collections.abc import Callable

from sqlglot import exp

from lakegate.errors import LakegateError, State, Unsupported
from lakegate.sql.dialects import clauses, times
from lakegate.sql.dialects.templates import fill

_SAME_MEANING = frozenset(
    """Abs Acos And Anonymous Array ArrayAgg ArrayToString Ascii Asin Atan Atan2 Avg Case Cbrt Ceil Chr Coalesce Concat
    ConcatWs Corr Cos CovarPop CovarSamp CumeDist CurrentDate CurrentTimestamp CurrentUser Date DateFromParts
    Degrees DenseRank Exists Exp Explode FirstValue Floor GenerateSeries Grouping If JSONExtract
    JSONExtractScalar Lag LastDay LastValue Lead Left Ln Log LogicalAnd LogicalOr Lower MD5 Max Min NthValue Ntile
    Nullif Nvl2 Or Pad PercentRank PercentileCont PercentileDisc Pi Pow Radians Rand Rank Repeat Replace Reverse Right
    RowNumber Sign Sin SplitPart Sqrt StartsWith Stddev StddevPop StddevSamp StrPosition Sum Tan TimeStrToTime ToChar
    Translate Trim Trunc TsOrDsToTimestamp Unnest Upper Variance VariancePop""".split()  # noqa: SIM905
)
_FIELDS = {
    exp.Year: "year", exp.Quarter: "quarter", exp.Month: "month", exp.Day: "day", exp.DayOfMonth: "day",
    exp.Hour: "hour", exp.Minute: "minute", exp.Second: "second", exp.DayOfYear: "doy", exp.WeekOfYear: "week",
    exp.DayOfWeekIso: "isodow",
}  # fmt: skip
# The parts that a template takes, in order. A call with any other part is refused.
_TEMPLATES: dict[type, tuple[str, str]] = {
    **{kind: ("this", f"trunc(extract({field} FROM _0))::bigint") for kind, field in _FIELDS.items()},
    exp.AddMonths: ("this expression", "(_0::date + _1 * '1 month'::interval)::date"),
    exp.TimeToUnix: ("this", "date_part('epoch', _0)"),
    exp.UnixToTime: ("this", "to_timestamp(_0)"),
    exp.IntDiv: ("this expression", "div(_0, _1)::bigint"),
    exp.ArraySize: ("this", "cardinality(_0)"),
    exp.ArrayContains: ("this expression", "_1 = ANY (_0)"),
    exp.Contains: ("this expression", "strpos(_0, _1) > 0"),
    exp.EndsWith: ("this expression", "right(_0, length(_1)) = _1"),
    exp.Split: ("this expression", "CASE _0 WHEN '' THEN ARRAY[''] ELSE string_to_array(_0, _1) END"),
    exp.RegexpSplit: ("this expression", "regexp_split_to_array(_0, _1)"),
    exp.CountIf: ("this", "count(CASE WHEN _0 THEN 1 END)"),
    exp.AnyValue: ("this", "min(_0)"),
    exp.ApproxDistinct: ("this", "count(DISTINCT _0)"),
    exp.Median: ("this", "percentile_cont(0.5) WITHIN GROUP (ORDER BY _0)"),
    exp.Mode: ("this", "mode() WITHIN GROUP (ORDER BY _0)"),
    exp.Quantile: ("this quantile", "percentile_cont(_1) WITHIN GROUP (ORDER BY _0)"),
    exp.ApproxQuantile: ("this quantile", "percentile_disc(_1) WITHIN GROUP (ORDER BY _0)"),
}
_PARAMETER = re.compile(r"\$\d+")
# Escapes of the same meaning in every dialect's regular expressions, and the word boundary, which is \y here.
_REGEX_ESCAPES = {**{letter: f"\\{letter}" for letter in "dDsSwWnrt123456789"}, "b": r"\y", "B": r"\Y"}


def keep_meaning(node: exp.Expr, dialect: str) -> exp.Expr:
    """The node, or one to take its place. Its parts are in PostgreSQL's terms already."""
    if rule := _RULES.get(type(node)):
        return rule(node, dialect)
    if type(node) in _TEMPLATES:
        names, template = _TEMPLATES[type(node)]
        return fill(template, *parts(node, names))
    if isinstance(node, exp.ReadCSV | exp.ReadParquet):
        raise LakegateError(State.UNDEFINED_FUNCTION, f"function {node.sql_name().lower()} does not exist")
    if isinstance(node, exp.Func) and type(node).__name__ not in _SAME_MEANING:
        raise Unsupported(f"the {dialect} function {node.sql_name().lower()}()")
    return node


def parts(node: exp.Expr, names: str) -> list[exp.Expr]:
    if {name for name, part in node.args.items() if isinstance(part, exp.Expr)} != set(names.split()):
        raise Unsupported(f"{node.key}() with these arguments")
    return [node.args[name] for name in names.split()]


def _column(node: exp.Expr, dialect: str) -> exp.Expr:
    is_parameter = not node.args.get("table") and _PARAMETER.fullmatch(node.name) and not node.this.quoted
    return exp.var(node.name) if is_parameter else node


def _parameter(node: exp.Expr, dialect: str) -> exp.Expr:
    if not node.name.isdecimal():
        raise Unsupported("a parameter or variable that has no number", hint="Write $1, $2 and so on.")
    return exp.var(f"${node.name}")


def _identifier(node: exp.Expr, dialect: str) -> exp.Expr:
    """To Snowflake, "ID" is what id is, and to Trino so is "Id"."""
    is_folded = dialect == "trino" or (dialect == "snowflake" and node.name.isupper())
    return exp.to_identifier(node.name.lower(), quoted=True) if is_folded and node.args.get("quoted") else node


def _cast(node: exp.Expr, dialect: str) -> exp.Expr:
    target = node.args["to"]
    if isinstance(node, exp.TryCast) and dialect != "spark":  # there, sqlglot reads every CAST so
        return _try_cast(node.this, target)
    if target.is_type("char") and not target.expressions and dialect == "mysql":
        return fill("_0::text", node.this)
    if target.is_type(*exp.DataType.INTEGER_TYPES) and dialect == "spark":
        source = fill(
            "trunc(CASE _0::text WHEN 'true' THEN '1' WHEN 'false' THEN '0' ELSE _0::text END::numeric)", node.this
        )
        return exp.Cast(this=source, to=target.copy())
    if target.is_type("int", "smallint", "tinyint") and dialect == "snowflake":
        return fill("_0::bigint", node.this)
    if target.is_type("timestamptz") and node.this.is_string:
        return fill("_0::timestamptz", node.this)  # sqlglot would round it to the second
    return node


def _try_cast(value: exp.Expr, target: exp.DataType) -> exp.Expr:
    if not target.is_type("double", "bigint", "int"):
        raise Unsupported(f"TRY_CAST to {target.sql()}")
    number = "CASE WHEN _0::text ~ '^ *[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]{1,2})? *$' THEN _0::text END"
    if target.is_type("double"):
        return fill(f"({number})::float8", value)
    bits, whole = 31 if target.is_type("int") else 63, fill(f"({number})::numeric(38, 0)", value)
    fitting = fill(f"CASE WHEN _0 BETWEEN {-(2**bits)} AND {2**bits - 1} THEN _0 END", whole)
    return exp.Cast(this=fitting, to=target.copy())


def _round(node: exp.Expr, dialect: str) -> exp.Expr:
    """They all round a half away from zero, and take places for a float."""
    if node.args.get("truncate"):
        raise Unsupported("round() with a rounding mode")
    return fill("round(_0::numeric, _1)", node.this, node.args.get("decimals") or exp.Literal.number(0))


def _extreme(node: exp.Expr, dialect: str) -> exp.Expr:
    if node.args.get("ignore_nulls"):
        return node
    count = exp.Anonymous(this="num_nulls", expressions=[part.copy() for part in (node.this, *node.expressions)])
    return fill("CASE WHEN _0 = 0 THEN _1 END", count, node)


def _decode(node: exp.Expr, dialect: str) -> exp.Expr:
    count = len(node.expressions)
    branches = " ".join(f"WHEN _0 IS NOT DISTINCT FROM _{at} THEN _{at + 1}" for at in range(1, count - 1, 2))
    return fill(f"CASE {branches} ELSE {'NULL' if count % 2 else f'_{count - 1}'} END", *node.expressions)


def _length(node: exp.Expr, dialect: str) -> exp.Expr:
    return fill("octet_length(_0)" if dialect == "mysql" and node.args.get("binary") else "length(_0)", node.this)


def _substring(node: exp.Expr, dialect: str) -> exp.Expr:
    """A negative start counts from the end."""
    start, length = node.args.get("start"), node.args.get("length")
    if length and dialect in ("trino", "mysql") and not (length.is_int and length.to_py() >= 0):
        node.set("length", fill("CASE WHEN _0 < 0 THEN 0 ELSE _0 END::int", length))
    if start is None or (start.is_int and start.to_py() > 0):
        return node
    zero = {"duckdb": "0", "trino": "length(_0) + 1", "mysql": "length(_0) + 1"}.get(dialect, "1")
    too_early = f"WHEN _1 < -length(_0) THEN {zero} " * (dialect in ("trino", "mysql"))
    place = f"(CASE {too_early}WHEN _1 < 0 THEN length(_0) + _1 + 1 WHEN _1 = 0 THEN {zero} ELSE _1 END)::int"
    node.set("start", fill(place, node.this, start))
    return node


def _subscript(node: exp.Expr, dialect: str) -> exp.Expr:
    index = node.expressions[0]
    if index.is_int and not node.args.get("offset") and index.to_py() < 0:
        index = exp.Literal.number(index.to_py() + (dialect in ("duckdb", "trino")))  # sqlglot counts from 0
    if isinstance(index, exp.Slice) and index.find(exp.Neg):
        raise Unsupported("a slice that counts from the end")
    if isinstance(index, exp.Neg):
        return fill("(_0)[cardinality(_0) + 1 + _1]", node.this, index)
    if dialect in ("spark", "snowflake") and not isinstance(index, exp.Literal):
        raise Unsupported(f"a computed subscript in {dialect} SQL")
    return node


def _like(node: exp.Expr, dialect: str) -> exp.Expr:
    pattern = node.expression
    is_plain = isinstance(pattern, exp.Any | exp.All) or (pattern.is_string and "\\" not in pattern.name)
    if not (is_plain or dialect in ("spark", "mysql") or isinstance(node.parent, exp.Escape)):
        node.set("expression", fill(r"replace(_0, '\', '\\')", pattern))  # a backslash is no escape there
    return node


def _regex(pattern: exp.Expr) -> exp.Expr:
    def convert(escape: re.Match[str]) -> str:
        if escape[1].isalnum() and escape[1] not in _REGEX_ESCAPES:
            raise Unsupported(f"{escape[0]} in a regular expression")
        return _REGEX_ESCAPES.get(escape[1], escape[0])

    return exp.Literal.string(re.sub(r"\\(.)", convert, pattern.name)) if pattern.is_string else pattern


def _regex_test(node: exp.Expr, dialect: str) -> exp.Expr:
    subject, pattern = parts(node, "this expression")
    is_whole = isinstance(node, exp.RegexpFullMatch) or node.args.get("full_match") or dialect == "snowflake"
    return fill("_0 ~ ('^(?:' || _1 || ')$')" if is_whole else "_0 ~ _1", subject, _regex(pattern))


def _regex_extract(node: exp.Expr, dialect: str) -> exp.Expr:
    subject, pattern, group = parts(node, "this expression group")
    found = "(regexp_match(_0, '(' || _1 || ')'))[_2 + 1]"
    template = f"coalesce({found}, left(_0, 0))" if dialect in ("duckdb", "spark") else found
    return fill(template, subject, _regex(pattern), group)


def _regex_replace(node: exp.Expr, dialect: str) -> exp.Expr:
    node.set("expression", _regex(node.expression))
    replacement = node.args.get("replacement") or exp.Literal.string("")
    if dialect in ("trino", "spark", "mysql") and replacement.is_string:
        replacement = exp.Literal.string(re.sub(r"\$([1-9])", r"\\\1", replacement.name).replace("$0", r"\&"))
    node.set("replacement", replacement)
    return node


def _joined(node: exp.Expr, dialect: str) -> exp.Expr:
    """They all join values of any type."""
    value = node.this.this if isinstance(node.this, exp.Order) else node.this
    template = "mysql_text(_0)" if dialect == "mysql" else "_0::text"
    if not isinstance(value, exp.Distinct):
        value.replace(fill(template, value))
    elif not isinstance(node.this, exp.Order):  # with an order, it must be the very expression that is sorted
        value.set("expressions", [fill(template, each) for each in value.expressions])
    return node


def _bytes(node: exp.Expr, dialect: str) -> exp.Expr:
    if node.args.get("is_integer"):
        return node
    return fill("decode(_0, 'hex')", exp.Literal.string(node.name))


def _count(node: exp.Expr, dialect: str) -> exp.Expr:
    return node if node.this else exp.Count(this=exp.Star())


def _pick(node: exp.Expr, dialect: str) -> exp.Expr:
    """The value in the row where another is greatest, or least."""
    order = "_1 DESC" if isinstance(node, exp.ArgMax) else "_1"
    present = "_0 IS NOT NULL AND _1 IS NOT NULL" if dialect == "duckdb" else "_1 IS NOT NULL"
    return fill(f"(array_agg(_0 ORDER BY {order}) FILTER (WHERE {present}))[1]", *parts(node, "this expression"))


_RULES: dict[type, Callable[[exp.Expr, str], exp.Expr]] = {
    exp.Select: clauses.select,
    exp.Table: clauses.table,
    exp.Column: _column,
    exp.Identifier: _identifier,
    exp.Count: _count,
    exp.HexString: _bytes,
    exp.GroupConcat: _joined,
    exp.Round: _round,
    exp.Length: _length,
    exp.Substring: _substring,
    exp.Bracket: _subscript,
    exp.RegexpExtract: _regex_extract,
    exp.RegexpReplace: _regex_replace,
    exp.IgnoreNulls: lambda node, _: node.this if isinstance(node.this, exp.Min) else node,  # any_value()
    exp.Interval: times.interval,
    exp.Extract: times.extract,
    exp.DayOfWeek: times.weekday,
    exp.Week: times.week,
    exp.TsOrDsToDate: times.to_date,
    exp.TimeToStr: times.format_time,
    **dict.fromkeys((exp.StrToTime, exp.StrToDate), times.parse_time),
    **dict.fromkeys((exp.DateDiff, exp.TimestampDiff), times.difference),
    **dict.fromkeys((exp.DateAdd, exp.DateSub, exp.TsOrDsAdd, exp.TimestampAdd), times.shift),
    **dict.fromkeys((exp.DateTrunc, exp.TimestampTrunc), times.truncate),
    **dict.fromkeys((exp.Placeholder, exp.Parameter), _parameter),
    **dict.fromkeys((exp.Cast, exp.TryCast), _cast),
    exp.DecodeCase: _decode,
    **dict.fromkeys((exp.Greatest, exp.Least), _extreme),
    **dict.fromkeys((exp.Like, exp.ILike), _like),
    **dict.fromkeys((exp.RegexpLike, exp.RegexpFullMatch), _regex_test),
    **dict.fromkeys((exp.ArgMax, exp.ArgMin), _pick),
}
