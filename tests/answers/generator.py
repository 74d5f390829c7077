"""Random, well-typed statements over the shop tables. The same seed always gives the same statements.

A form's `{kind}` is filled with an expression of that kind. Two things are left out, because PostgreSQL does not
fix them either, or lakegate does not promise them: which of two errors comes first (all errors that data can cause
are of one class), and digits lost when approximate numerics cancel (a quotient is rounded before it is used further).
"""

import random
import re

_CONSTANTS = {
    "int": "0; 1; 2; 3; 7; 10; (-1); (-4); 100; 2147483647; 5000000000; 3::smallint",
    "small": "0; 1; 2; 3; 5; (-1); (-2)",
    "numeric": "0.0; 0.5; 1.50; (-2.5); 0.001; 99.99; 1e3; 12345.678",
    "float": "0::float8; 0.5::float8; (-2.5)::float8; 1e10::float8; 'nan'::float8; 'infinity'::float8; 1.5::real",
    "text": "''::text; 'a'::text; ' '::text; 'ß'::text; 'a b'::text; '%'::text; 'paid'::text; 'É😀'::text; '12'::text",
    "bool": "true; false",
    "date": "DATE '2024-02-29'; DATE '1970-01-01'; DATE '2024-12-31'; DATE '2024-03-10'; DATE '2021-01-03'",
    "timestamp": "TIMESTAMP '2024-01-31 12:30:45.5'; TIMESTAMP '2024-03-10 02:30'; TIMESTAMP '1969-12-31 23:59:59'",
    "instant": "TIMESTAMPTZ '2024-06-01 00:00+02'; TIMESTAMPTZ '2024-11-03 05:30+00'",
    "time": "TIME '00:00'; TIME '12:30:45.25'; TIME '23:59:59'",
    "interval": "INTERVAL '1 day'; INTERVAL '1 month'; INTERVAL '-36 hours'; INTERVAL '14 mons -3 days 04:05:06.5'",
    "ints": "ARRAY[1, 2]; '{}'::int[]; ARRAY[3, NULL]; ARRAY[7]",
}
_COLUMNS = {
    "edges": {
        "int": "i big id", "numeric": "n wide", "float": "f r", "text": "s", "bool": "b", "date": "d",
        "timestamp": "ts", "instant": "tz", "time": "t", "ints": "ints",
    },
    "orders": {"int": "id user_id", "numeric": "total", "text": "status", "instant": "placed_at"},
}  # fmt: skip
_SEPARATOR = r"; |\n\s*"
_TYPES = {"small": "int", "float": "float8", "instant": "timestamptz", "ints": "int[]"}
_WORDS = {
    "compare": "=; <>; <; <=; >; >=; IS DISTINCT FROM; IS NOT DISTINCT FROM",
    "unit": "year; quarter; month; week; day; hour; minute; second; decade; century",
    "field": "year; quarter; month; week; day; dow; isodow; doy; isoyear; epoch; century; decade",
    "clock": "hour; minute; second; milliseconds; microseconds; epoch",
    "zone": "UTC; America/New_York; Asia/Kolkata",
    "like": "%a%; _; %; p%; %\\%%; %b_",
    "regex": "^[a-z]+$; \\s; (a|e).; \\d+; ^$",
    "template": "YYYY-MM-DD; HH24:MI:SS.MS; Dy Mon FMDD; IYYY-IW; FMMonth YY Q; HH12 AM",
    "places": "0; 1; 2; 4; -1",
}
_FORMS = {
    "int": """({int} + {int}); ({int} - {int}); ({int} * {small}); ({int} / {int}); ({int} % {int}); (- {int})
        abs({int}); length({text}); strpos({text}, {text}); ascii({text}); octet_length({text})
        ({date} - {date}); {bool}::int; {numeric}::bigint; {float}::bigint; cardinality({ints})
        ({ints})[{small}]; array_length({ints}, 1)
        array_position({ints}, {small}); ({int} & {int})""",
    "small": "({int} % 5)::int",
    "numeric": """({numeric} + {numeric}); ({numeric} - {int}); ({numeric} * {small}); ({numeric} * 1.25)
        abs({numeric})
        round({numeric} / 7, 2); ({numeric} % 3); round({numeric}, {places}); trunc({numeric}, {places}); (- {numeric})
        ceil({numeric}); floor({numeric}); sign({numeric}); {int}::numeric; {numeric}::numeric(12, 2)
        extract({field} FROM {date}); extract({field} FROM {instant}); extract({clock} FROM {timestamp})
        extract({clock} FROM {interval}); extract({clock} FROM {time})""",
    "float": """({float} + {float}); ({float} * {small}); ({float} / {int}); abs({float}); round({float})
        floor({float}); ceil({float}); trunc({float}); sign({float}); sqrt(abs({float})); {int}::float8; (- {float})
        date_part('{field}', {timestamp})""",
    "text": """({text} || {text}); ({text} || {int}); upper({text}); lower({text}); initcap({text}); reverse({text})
        btrim({text}); ltrim({text}, {text}); left({text}, {small}); right({text}, {small}); substr({text}, {small})
        substr({text}, {small}, {small}); replace({text}, {text}, {text}); lpad({text}, {small}, {text})
        md5({text})
        rpad({text}, {small}); repeat({text}, {small}); split_part({text}, {text}, {small})
        concat({text}, {bool}, {int})
        concat_ws({text}, {text}, {date}); translate({text}, {text}, {text})
        regexp_replace({text}, '{regex}', '-', 'g')
        substring({text} FROM '{regex}'); to_char({timestamp}, '{template}'); array_to_string({ints}, {text})
        {int}::text; {bool}::text; {date}::text; {timestamp}::text; {instant}::text; {interval}::text; {time}::text
        {ints}::text; round({numeric}, 2)::text; {text}::varchar(2)::text""",
    "bool": """({bool} AND {bool}); ({bool} OR {bool}); (NOT {bool}); ({bool} IS NOT TRUE); ({bool} IS FALSE)
        ({int} {compare} {numeric}); ({int} {compare} {float}); ({date} {compare} {instant}); ({text} LIKE '{like}')
        ({text} NOT ILIKE '{like}'); ({text} ~ '{regex}'); starts_with({text}, {text}); ({int} = ANY ({ints}))
        ({int} <> ALL ({ints})); ({int} > ANY ({ints})); ({ints} @> {ints}); ({ints} && {ints})""",
    "date": "({date} + {small}); ({date} - {small}); {timestamp}::date; {instant}::date",
    "timestamp": """({timestamp} + {interval}); ({date} - {interval}); ({date} + {time}); {date}::timestamp
        date_trunc('{unit}', {timestamp}); ({instant} AT TIME ZONE '{zone}')""",
    "instant": """({instant} + {interval}); ({instant} - {interval}); date_trunc('{unit}', {instant})
        ({timestamp} AT TIME ZONE '{zone}'); {date}::timestamptz""",
    "time": "{timestamp}::time; ({time} + {interval})",
    "interval": """({timestamp} - {timestamp}); ({instant} - {instant}); ({interval} + {interval}); (- {interval})
        ({interval} * {small}); ({interval} / 4); age({timestamp}, {timestamp}); ({time} - {time})
        justify_hours({interval}); justify_interval({interval}); make_interval(days => {small})""",
    "ints": """({ints} || {ints}); array_append({ints}, {small}); array_remove({ints}, {small}); ARRAY[{small}, {small}]
        ({ints})[{small}:{small}]""",
}
_OF_ANY_KIND = """coalesce({same}, {same}); nullif({same}, {same}); greatest({same}, {same}); least({same}, {same})
    CASE WHEN {bool} THEN {same} ELSE {same} END; CASE WHEN {bool} THEN {same} END"""
_TESTS = """({same} {compare} {same}); ({same} IS NULL); ({same} IS NOT NULL); ({same} IN ({same}, {same}))
    ({same} NOT IN ({same}, {same})); ({same} BETWEEN {same} AND {same}); ({same} NOT BETWEEN {same} AND {same})"""
_REPEATING = """CASE {same} WHEN {same} THEN 1 WHEN {same} THEN 2 END; (({same}, {int}) < ({same}, {int}))
    ({int} < ALL (ARRAY[{int}, {int}]))"""
_AGGREGATES = """count({text}); count(DISTINCT {int}); sum({int}); sum({numeric}); avg({small}); avg(abs({numeric}))
    min({text}); max({date}); min({instant}); max({numeric}); min({float}); bool_and({bool}); bool_or({bool})
    sum({int}) FILTER (WHERE {bool}); array_agg({int} ORDER BY id); string_agg({text}, ',' ORDER BY id); sum({interval})
    percentile_disc(0.5) WITHIN GROUP (ORDER BY {int}); percentile_cont(0.25) WITHIN GROUP (ORDER BY {small})"""
_STATEMENTS = """SELECT id, {same} AS x FROM {table} WHERE id < 40 ORDER BY id
    SELECT id, {same} AS x FROM {table} WHERE id < 40 ORDER BY id
    SELECT count(*), sum(id) FROM {table} WHERE {bool}
    SELECT {bool} AS k, {aggregate} AS x FROM {table} GROUP BY 1 ORDER BY 1"""


def expressions(seed, count):
    chance = random.Random(seed)
    grammars = [_Grammar(chance, table) for table in ("edges", "edges", "orders")]
    return [chance.choice(grammars).statement() for _ in range(count)]


def tosses(seed):
    """Each form with constants, but for one argument at a time, which is one of two by whether # is true."""
    grammar, general = _Grammar(random.Random(seed), "orders"), f"{_OF_ANY_KIND}; {_TESTS}; {_REPEATING}"
    for kind, forms in _FORMS.items():
        for form in re.split(_SEPARATOR, f"{forms}; {general}"):
            pieces = re.split(r"\{(\w+)\}", form.replace("{same}", f"{{{kind}}}"))
            for tossed in range(1, len(pieces), 2):
                if pieces[tossed] in _CONSTANTS and "BETWEEN" not in form:  # PostgreSQL draws its operand twice
                    yield "".join(
                        grammar.constant(piece, is_tossed=at == tossed) if at % 2 else piece
                        for at, piece in enumerate(pieces)
                    )


class _Grammar:
    def __init__(self, chance, table):
        self._chance = chance
        self._table = table

    def statement(self):
        return self._fill(_STATEMENTS, self._any_kind(), self._chance.randint(1, 3))

    def constant(self, kind, is_tossed):
        if not is_tossed:
            return self._one_of(_WORDS.get(kind) or _CONSTANTS[kind])
        heads, tails = self._chance.sample(_CONSTANTS[kind].split("; "), 2)
        return f"(CASE WHEN # THEN {heads} ELSE {self._chance.choice([tails, tails, 'NULL'])} END)"

    def _any_kind(self):
        return self._chance.choice(list(_FORMS))

    def _one_of(self, choices):
        return self._chance.choice(re.split(_SEPARATOR, choices))

    def _fill(self, forms, same, depth):
        def part(hole):
            if hole[1] in _WORDS:
                return self._one_of(_WORDS[hole[1]])
            if hole[1] == "table":
                return f"shop.{self._table}"
            if hole[1] == "aggregate":
                return self._fill(_AGGREGATES, same, depth - 1)
            return self._expression(same if hole[1] == "same" else hole[1], depth)

        return re.sub(r"\{(\w+)\}", part, self._one_of(forms))

    def _expression(self, kind, depth):
        roll = self._chance.random()
        if depth <= 0 or roll < 0.1:
            return self._leaf(kind)
        if roll < 0.25:
            return self._fill(_OF_ANY_KIND, kind, depth - 1)
        if kind == "bool" and roll < 0.65:
            return self._fill(_TESTS, self._any_kind(), depth - 1)
        return self._fill(_FORMS[kind], kind, depth - 1)

    def _leaf(self, kind):
        roll, columns = self._chance.random(), _COLUMNS[self._table].get(kind)
        if roll < 0.05:
            return f"NULL::{_TYPES.get(kind, kind)}"
        return self._chance.choice(columns.split()) if columns and roll < 0.6 else self._one_of(_CONSTANTS[kind])


def nested(form, innermost, depth):
    """`form` around itself, where it has a #."""
    for _ in range(depth):
        innermost = form.replace("#", innermost)
    return innermost
