"""SQL in another dialect, turned into PostgreSQL's. From there it takes the same path as any statement."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import sqlglot
from sqlglot import exp
from sqlglot.errors import ErrorLevel, ParseError, SqlglotError, UnsupportedError
from sqlglot.tokenizer_core import Token, TokenType

from lakegate.errors import LakegateError, State, Unsupported
from lakegate.sql.backtracking import check_doublings, parse_tokens
from lakegate.sql.commands import Statement
from lakegate.sql.dialects import native
from lakegate.sql.dialects.labels import find_labels
from lakegate.sql.dialects.meanings import keep_meaning
from lakegate.sql.dialects.mysql import SYNONYMS, keep_mysql_meaning
from lakegate.sql.dialects.trino import keep_trino_meaning
from lakegate.sql.keywords import quote_name, quote_text
from lakegate.sql.shapes import Labels, Query
from lakegate.sql.statements import parse_message

log = logging.getLogger(__name__)

_FAMILIES = {"presto": "trino", "athena": "trino", "hive": "spark"}
_OWN_RULES = {"mysql": keep_mysql_meaning, "trino": keep_trino_meaning}
_QUERY = re.compile(
    r"(?P<explain>explain\s*(?:\((?!\s*select)[^()]*\)\s*|analyze\s+)?)?"
    r"(?=(?:select|with|values|from|insert|update|delete|merge)\b|\()",
    re.I,
)
# Drivers send their own catalog queries in PostgreSQL's dialect, whatever their user writes in.
_FROM_A_DRIVER = re.compile(r"\bpg_\w+|\b(?:set_config|current_setting|current_schemas?|version)\s*\(", re.I)
_QUOTED = (TokenType.STRING, TokenType.IDENTIFIER)
_RESPELLED = ("call", "create", "alter", "drop", "comment", "truncate", "savepoint", "release", "rollback")
_WITH_DATA = re.compile(r"(\s+with\s+(no\s+)?data)?\Z", re.I)


class Dialect(NamedTuple):
    name: str
    is_native: bool = False
    """Whether the client takes us for that database, and so expects its system tables and its names for columns."""
    constants: tuple[tuple[str, str | int | None], ...] = ()
    """What the front end knows of the session, such as `@@version` and `database()`."""


def parse_in_dialect(sql: str, dialect: Dialect) -> list[Statement]:
    try:
        pieces = list(_split(sqlglot.tokenize(sql, dialect.name)))
    except SqlglotError:
        if not dialect.is_native and (_FROM_A_DRIVER.search(sql) or not _QUERY.match(sql.lstrip())):
            return parse_message(sql)
        raise _unreadable(dialect.name) from None
    statements = []
    for tokens in pieces:
        text, labels = _translated(sql, tokens, dialect)
        comments = " ".join(" ".join(comment for token in tokens for comment in token.comments).split())
        for statement in parse_message(f"{text}\n-- {comments}" if comments else text):
            statements.append(replace(statement, labels=labels) if isinstance(statement, Query) else statement)
    return statements


def _translated(sql: str, tokens: list[Token], dialect: Dialect) -> tuple[str, Labels | None]:
    text = sql[tokens[0].start : tokens[-1].end + 1]
    code = " ".join(token.text for token in tokens if token.token_type not in _QUOTED)
    if (start := _QUERY.match(text)) and (dialect.is_native or not _FROM_A_DRIVER.search(code)):
        with reading(dialect.name):
            root = parse_tree(source := text[start.end() :], dialect.name)
            labels = find_labels(root, source, dialect.name) if dialect.is_native else None
            return start[0] + _written(root, dialect), labels
    if at := _start_of_source(tokens):
        head, source = _respelled(sql[tokens[0].start : at], dialect.name), sql[at : tokens[-1].end + 1]
        ending = next(_WITH_DATA.finditer(source))
        return f"{head} {to_postgres(source[: ending.start()], dialect.name)}{ending[0]}", None
    return _respelled(text, dialect.name) if tokens[0].text.lower() in _RESPELLED else text, None


def _split(tokens: list[Token]) -> Iterator[list[Token]]:
    start = 0
    for at, token in enumerate([*tokens, None]):
        if token is None or token.token_type is TokenType.SEMICOLON:
            if at > start:
                yield tokens[start:at]
            start = at + 1


def _start_of_source(tokens: list[Token]) -> int | None:
    """Where the query of CREATE TABLE AS or CREATE VIEW begins."""
    depth = 0
    for token, after in pairwise(tokens) if tokens[0].token_type is TokenType.CREATE else ():
        depth += (token.token_type is TokenType.L_PAREN) - (token.token_type is TokenType.R_PAREN)
        if token.token_type is TokenType.ALIAS and not depth and _QUERY.match(after.text):
            return after.start
    return None


def _respelled(sql: str, dialect: str) -> str:
    r"""With strings and names quoted in PostgreSQL's way, for a statement that a parser of our own reads.

    >>> print(_respelled(r"CALL `a b`.system.p('it\'s', 7L)", "spark"))
    CALL "a b".system.p('it''s', 7)
    """
    sql, pieces, done = f"({sql}", [], 1  # after a bracket, sqlglot does not take all that follows CALL for one string
    for token in sqlglot.tokenize(sql, dialect):
        if token.token_type in (*_QUOTED, TokenType.NUMBER):
            quote = {TokenType.STRING: quote_text, TokenType.IDENTIFIER: quote_name}.get(token.token_type, str)
            pieces += [sql[done : token.start], quote(token.text)]
            done = token.end + 1
    return "".join(pieces) + sql[done:]


def to_postgres(sql: str, dialect: str) -> str:
    """
    >>> to_postgres("SELECT `a b`, 7 / 2 FROM t", "spark")
    'SELECT "a b", CAST(7 AS DOUBLE PRECISION) / NULLIF(2, 0) FROM t'
    """
    with reading(dialect):
        return _written(parse_tree(sql, dialect), Dialect(dialect))


def parse_tree(sql: str, dialect: str) -> exp.Expr:
    grammar = sqlglot.Dialect.get_or_raise(dialect)
    tokens = grammar.tokenize(sql)
    for token, after in pairwise(tokens) if dialect == "mysql" else ():
        if token.token_type is TokenType.VAR and after.token_type is TokenType.L_PAREN:
            token.text = SYNONYMS.get(token.text.lower(), token.text)
    check_doublings(tokens)
    found = [each for each in parse_tokens(grammar, tokens, sql) if each and not isinstance(each, exp.Semicolon)]
    if len(found) != 1:
        raise _unreadable(dialect)
    return found[0]


def _written(statement: exp.Expr, dialect: Dialect) -> str:
    root, family = exp.Paren(this=statement), _FAMILIES.get(dialect.name, dialect.name)
    keep = _OWN_RULES.get(family) or partial(keep_meaning, dialect=family)
    if dialect.is_native:
        native.settle(root, dialect.name, dict(dialect.constants))
    for node in reversed(list(root.this.walk())):  # so that a node's parts are done before it
        if (kept := keep(node)) is not node:
            node.replace(kept)
    return str(root.this.sql("postgres", unsupported_level=ErrorLevel.RAISE, comments=False))


@contextmanager
def reading(dialect: str) -> Iterator[None]:
    """Turns what sqlglot raises into errors for the client."""
    try:
        yield
    except ParseError as error:
        near = error.errors[0]["highlight"] if error.errors else ""
        raise LakegateError(State.SYNTAX_ERROR, f'syntax error at or near "{near}", reading {dialect} SQL') from None
    except UnsupportedError as error:
        raise Unsupported(f"this {dialect} SQL ({str(error).partition(chr(10))[0]})") from None
    except (SqlglotError, RecursionError):
        raise _unreadable(dialect) from None
    except (TypeError, LookupError, AttributeError, ValueError) as error:
        # sqlglot lets many calls through that lack an argument. This may also be a fault in a rule, hence the log.
        log.info("a statement could not be read as %s SQL", dialect, exc_info=error)
        raise _unreadable(dialect, "Check the arguments of each function.") from None


def _unreadable(dialect: str, hint: str | None = None) -> LakegateError:
    return LakegateError(State.SYNTAX_ERROR, f"the statement cannot be read as {dialect} SQL", hint=hint)
