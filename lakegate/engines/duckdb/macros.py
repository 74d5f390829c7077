"""Functions of our own in DuckDB's SQL."""

import re
from collections.abc import Sequence
from itertools import starmap
from math import prod

_SETTLED = "round({0}, (14 - floor(log10(least(greatest(abs({0}), 1e-290), 1e290))))::INTEGER)"

MACROS = {
    "span(x)": """((((year(x) * 12 + month(x)) * 30 + day(x)) * 24 + hour(x)) * 60 + minute(x))::HUGEINT * 60000000
                  + microsecond(x)""",
    "settle(x)": _SETTLED.format("x"),
    "remainder(x, y)": f"x - trunc({_SETTLED.format('x / y')}) * y",
    # Going through the count of microseconds is fifteen times quicker than a cast.
    "utc_clock(x)": "coalesce(make_timestamp(epoch_us(x)), x::TIMESTAMP)",
    "utc_instant(x)": "coalesce(make_timestamptz(epoch_us(x)), x::TIMESTAMPTZ)",
    "is_in(x, items)": """CASE WHEN len(items) = 0 THEN false ELSE list_contains(items, x)
                          OR CASE WHEN list_count(items) = len(items) THEN false END END""",
}

_MOST_COPIES = 16


def _most_uses(signature: str, body: str) -> tuple[str, int]:
    """
    >>> _most_uses("f(a, b)", "a * b + b")
    ('f(', 2)
    """
    name, *parameters = re.findall(r"\w+", signature)
    return f"{name}(", max(map(re.findall(r"\w+", body).count, parameters))


_USES = dict(starmap(_most_uses, MACROS.items()))


def call_macro(name: str, arguments: Sequence[str], *, may_copy: bool) -> str:
    """DuckDB copies an argument to each place that uses it. Where that is wrong or slow, a lambda names it once."""
    copies = prod(uses ** text.count(opening) for text in arguments for opening, uses in _USES.items())
    if may_copy and copies <= _MOST_COPIES:
        return f"{name}({', '.join(arguments)})"
    fields = ", ".join(f"f{at} := {argument}" for at, argument in enumerate(arguments))
    uses = ", ".join(f"once.f{at}" for at in range(len(arguments)))
    return f"list_transform([struct_pack({fields})], lambda once: {name}({uses}))[1]"
