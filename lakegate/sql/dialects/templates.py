"""Build PostgreSQL's form of an expression from a template."""

from functools import lru_cache
from itertools import islice

import sqlglot
from sqlglot import exp

from lakegate.errors import too_deeply_nested

_MAX_NODES = 20_000
_parse = lru_cache(512)(sqlglot.parse_one)


def fill(template: str, *parts: exp.Expr) -> exp.Expr:
    """The template, with the parts for `_0`, `_1` and so on."""

    def place(node: exp.Expr) -> exp.Expr:
        is_hole = isinstance(node, exp.Column) and node.name.startswith("_")
        return _enclosed(parts[int(node.name[1:])].copy()) if is_hole else node

    filled = _enclosed(_parse(template, "postgres").transform(place))
    if next(islice(filled.walk(), _MAX_NODES, None), None):  # a part that is used twice doubles at each level
        raise too_deeply_nested()
    return filled


def call(function: str, *arguments: exp.Expr) -> exp.Expr:
    return exp.Anonymous(this=function, expressions=list(arguments))


def wrap(node: exp.Expr, name: str, function: str) -> None:
    """Pass the node's part of this name through a function."""
    part = node.args.get(name)
    if isinstance(part, exp.Distinct):
        wrap(part, "expressions", function)
    elif isinstance(part, list):
        node.set(name, [call(function, each) for each in part])
    elif part:
        node.set(name, call(function, part))


def _enclosed(node: exp.Expr) -> exp.Expr:
    is_operation = isinstance(node, exp.Binary | exp.Unary | exp.Predicate | exp.Concat)
    return exp.Paren(this=node) if is_operation and not isinstance(node, exp.Paren) else node
