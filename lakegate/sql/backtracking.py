"""sqlglot's parser, with a limit on its work.

It tries one reading after another of `date(date(...))`, or of joins that lack an ON, which doubles the work at each
level. Being compiled, it keeps the interpreter all the while, so no other statement would be served.
"""

from itertools import pairwise

from sqlglot import Dialect, exp
from sqlglot.errors import ParseError
from sqlglot.tokenizer_core import Token, TokenType

from lakegate.errors import LakegateError, State, too_deeply_nested

_SPARE_NODES, _NODES_FOR_EACH_TOKEN = 50_000, 10
_MOST_DOUBLINGS = 8
# sqlglot reads or copies an argument of these twice, in ways that its count of nodes misses.
_DOUBLING = frozenset(
    {"struct", "div0", "div0null", "nullifzero", "zeroifnull", "concat_ws", "array_agg", "arrayagg", "collect_list"}
    | {"charindex", "instr", "locate", "position", "strpos", "str_position"}
)


def parse_tokens(dialect: Dialect, tokens: list[Token], sql: str) -> list[exp.Expr | None]:
    parser = dialect.parser(max_nodes=_SPARE_NODES + _NODES_FOR_EACH_TOKEN * len(tokens))
    try:
        return parser.parse(tokens, sql)
    finally:
        try:
            # At the limit it may have settled for another reading, or blamed the syntax. One more node tells.
            parser.validate_expression(exp.Null())
        except ParseError:
            hint = "Give each JOIN its ON, and nest fewer calls or subqueries in one another."
            raise LakegateError(State.STATEMENT_TOO_COMPLEX, "the statement is too hard to parse", hint=hint) from None


def check_doublings(tokens: list[Token]) -> None:
    """For other dialects. In PostgreSQL's, sqlglot is not shown the names of functions."""
    depths = [0]
    for before, token in pairwise(tokens):
        if token.token_type is TokenType.L_PAREN:
            depths.append(depths[-1] + (before.text.lower() in _DOUBLING))
            if depths[-1] > _MOST_DOUBLINGS:
                raise too_deeply_nested()
        elif token.token_type is TokenType.R_PAREN and len(depths) > 1:
            depths.pop()
