"""The filters and joins of a statement that Trino has run. Nothing here is ever executed, so a part will do."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TypeVar

import sqlglot
from sqlglot import exp
from sqlglot.optimizer.normalize_identifiers import normalize_identifiers
from sqlglot.tokenizer_core import Token, TokenType

from lakegate.errors import LakegateError
from lakegate.sql.dialects import parse_tree, reading, to_postgres

T = TypeVar("T")

_MAX_LENGTH = 100_000  # the parser holds the interpreter
_MAX_TRIES = 64
_DEPTHS = {TokenType.L_PAREN: 1, TokenType.L_BRACKET: 1, TokenType.R_PAREN: -1, TokenType.R_BRACKET: -1}


def understand(sql: str, prepared: str | None, bind: Callable[[str], T]) -> list[T]:
    """What `bind` makes of the whole statement in PostgreSQL's dialect, or else of as much as it takes of each part."""

    def attempt(query: exp.Expr) -> T | None:
        with suppress(LakegateError):
            with reading("trino"):
                text = query.sql("trino", comments=False)
            return bind(to_postgres(text, "trino"))
        return None

    if len(sql) + len(prepared or "") > _MAX_LENGTH:
        return []
    try:
        with reading("trino"):
            root = normalize_identifiers(parse_tree(with_values(sql, prepared), "trino"), "trino")
    except LakegateError:
        return []
    if isinstance(root, exp.Query) and (whole := attempt(root)) is not None:
        return [whole]
    found, tries = [], _MAX_TRIES
    for pieces in _parts(root):
        query, best = exp.select("1"), None
        for piece in pieces[:tries]:
            if (bound := attempt(longer := _extended(query, piece))) is not None:
                query, best = longer, bound
        found += [] if best is None else [best]
        tries = max(tries - len(pieces), 0)
    return found


def _parts(root: exp.Expr) -> Iterator[list[exp.Expr]]:
    """For each FROM, its tables and then the conditions on them."""
    named = {cte.alias for cte in root.find_all(exp.CTE)}
    for node in root.find_all(exp.Select, exp.Delete, exp.Update):
        joins, start, where = node.args.get("joins") or [], node.args.get("from_") or node, node.args.get("where")
        sources = [start.this, *(join.this for join in joins)]
        tables = [each for each in sources if isinstance(each, exp.Table) and (each.db or each.name not in named)]
        clauses = [where and where.this, *(join.args.get("on") for join in joins)]
        if tables:
            yield [*tables, *(term for clause in clauses if clause for term in _conjuncts(clause))]


def _extended(query: exp.Select, piece: exp.Expr) -> exp.Select:
    if not isinstance(piece, exp.Table):
        return query.where(piece.copy())
    return query.join(piece.copy(), join_type="cross") if query.args.get("from_") else query.from_(piece.copy())


def _conjuncts(condition: exp.Expr) -> list[exp.Expr]:
    kept = (exp.And, exp.Paren)
    return [node for node in condition.dfs(lambda node: not isinstance(node, kept)) if not isinstance(node, kept)]


def with_values(sql: str, prepared: str | None) -> str:
    """
    >>> with_values("EXECUTE s USING 'a,?', f(1, 2)", "SELECT '?' WHERE a = ? AND b > ?")
    "SELECT '?' WHERE a = ('a,?') AND b > (f(1, 2))"
    >>> with_values("EXECUTE IMMEDIATE 'SELECT ''x'' LIMIT ?' USING 5", None)
    "SELECT 'x' LIMIT (5)"
    """
    word, *rest = sql.split(None, 1) or [""]
    if word.upper() != "EXECUTE" or not rest:
        return sql
    text, tokens = rest[0], sqlglot.tokenize(rest[0], "trino")
    if len(tokens) > 1 and tokens[1].token_type is TokenType.STRING:
        prepared, tokens = tokens[1].text, tokens[1:]
    if prepared is None:
        return sql
    holes = [token for token in sqlglot.tokenize(prepared, "trino") if token.token_type is TokenType.PLACEHOLDER]
    pieces, done = [], 0
    for hole, value in zip(holes, _split(tokens[2:]), strict=False):
        pieces += [prepared[done : hole.start], f"({text[value[0].start : value[-1].end + 1]})"]
        done = hole.end + 1
    return "".join([*pieces, prepared[done:]])


def _split(tokens: list[Token]) -> Iterator[list[Token]]:
    depth = start = 0
    for at, token in enumerate([*tokens, None]):
        depth += _DEPTHS.get(token.token_type, 0) if token else 0
        if (token is None or (token.token_type is TokenType.COMMA and not depth)) and at > start:
            yield tokens[start:at]
            start = at + 1
