"""A query's shape is its text without the literals. Queries of one shape share a plan.

Finding the shape is on the path of every new query, so one regular expression does it. That expression
knows only the plainest ways to quote and comment; at any doubt it gives up, and the lexer decides.
"""

import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from urllib.parse import unquote

from lakegate.sql.keywords import quote_name
from lakegate.sql.lexer import LINE_COMMENT, NAME_CHARACTERS, NUMBER, QUOTED, STRING, Kind, Token
from lakegate.sql.values.numbers import literal_type

_PIECE = re.compile(
    rf"""(?=['"/.0-9-])(
      (?<![{NAME_CHARACTERS}&])(?:{STRING}|{QUOTED})
    | (?<![{NAME_CHARACTERS}.]){NUMBER}(?![{NAME_CHARACTERS}.])
    | {LINE_COMMENT}
    | /\*(?:[^*/]++|\*(?!/)|/(?!\*))*+\*/
    )""",
    re.VERBOSE,
)
_STRING, _NUMBER = "\0s", "\0n"  # a statement cannot hold a zero byte, so these stand for nothing else
# In what is left: a quote, a statement's end, a comment's start, a `$` that is no parameter, part of a number,
# or two strings in a row.
_DOUBT = re.compile(
    rf"""(?=['";/$.0-9\0])(?:
      ['";] | /\* | \$(?![0-9]) | (?<=[{NAME_CHARACTERS}])\$ | (?<![{NAME_CHARACTERS}])[0-9] | \.[0-9] | \0s\s*\0s
    )""",
    re.VERBOSE,
)
_STARTS_A_QUERY = re.compile(
    r"[ \t\n\r(]*(?:select|with|values|insert|update|delete|merge)[ \t\n\r(*]", re.IGNORECASE | re.ASCII
)
_STARTS_WITH_INTO = re.compile(r"\s*(?:insert|merge)\s+into\b", re.IGNORECASE)
_INTO = re.compile(rf"(?:{_STRING}|\b)into\b", re.IGNORECASE)
_TAG = re.compile(r"([\w%.-]++)\s*=\s*'((?:[^'\\]|\\.)*+)'")
_MAX_TAGGED_COMMENT = 4096
_SMALL_INTEGER_DIGITS = 9
_TWO_ROWS = list("(?),(?)")

Labels = tuple[str | None, ...]
"""A name for each item of a select list, and None for a star."""


@dataclass(eq=False, slots=True)
class Query:
    """A statement for the binder. `offset` is where it starts in the client's message."""

    text: str
    shape: Hashable
    literals: tuple[str, ...]
    tags: dict[str, str] = field(default_factory=dict)
    offset: int = 0
    labels: Labels | None = None
    """For a client of another database, which names columns in its own way."""


def split_quickly(sql: str) -> Query | None:
    """The one query in `sql`, or None if only the lexer can tell.

    >>> query = split_quickly("select 'it''s', 42 /* step_index='3' */;")
    >>> query.literals, query.tags
    (("it's", '42'), {'step_index': '3'})
    """
    text = sql.rstrip(" \t\n\r;")
    parts = _PIECE.split(text)
    literals, details, comments = [], [], []
    for at in range(1, len(parts), 2):
        piece = parts[at]
        first = piece[0]
        if first == "'":
            literals.append(piece[1:-1].replace("''", "'"))
            parts[at] = _STRING
        elif first == '"':
            details.append(piece)
            parts[at] = "\0q "
        elif first in "-/":
            comments.append(piece)
            parts[at] = " "
        else:
            literals.append(piece)
            details.append(_number_class(piece))
            parts[at] = _NUMBER
    rest = "".join(parts)
    if _DOUBT.search(rest) or not _STARTS_A_QUERY.match(rest):
        return None
    if "into" in rest.lower() and len(_INTO.findall(rest)) > bool(_STARTS_WITH_INTO.match(rest)):
        return None  # SELECT ... INTO is a definition
    return Query(text, (rest, *details), tuple(literals), read_tags(comments) if comments else {})


def query_from_tokens(sql: str, tokens: list[Token], tags: dict[str, str]) -> Query:
    """`tokens` are one statement's, without comments or END."""
    # One string, whose hash Python keeps: the event loop looks it up, however long the statement.
    shape = "\0".join([_shape_of(token) for token in tokens])
    literals = tuple(token.text for token in tokens if token.is_literal)
    return Query(sql[tokens[0].start : tokens[-1].end], shape, literals, tags, tokens[0].start)


def _shape_of(token: Token) -> str:
    """No other token's text starts with a quote or with `0`, so kinds cannot be mistaken for each other."""
    if token.kind is Kind.NUMBER:
        return f"0{_number_class(token.text)}"
    if token.kind is Kind.QUOTED:
        return f'"{token.text}'
    return "'" if token.kind is Kind.STRING else token.text


def _number_class(text: str) -> str:
    """Numbers of one class have one type, with or without a minus sign before them."""
    if len(text) <= _SMALL_INTEGER_DIGITS and text.isdecimal():
        return "int4"
    kind = literal_type(text)
    return f"{kind.name} {kind.precision} {kind.scale} {literal_type('-' + text).name}"


def read_tags(comments: Iterable[str]) -> dict[str, str]:
    """The `key='value'` pairs of sqlcommenter comments."""
    return {
        unquote(key): unquote(value.replace("\\'", "'"))
        for comment in comments
        for key, value in _TAG.findall(comment[:_MAX_TAGGED_COMMENT])
    }


def describe_shape(tokens: Iterable[Token]) -> str:
    """The shape for people and routers: the same whatever the spacing, case, comments, or length of a list.

    >>> from lakegate.sql.lexer import tokenize
    >>> describe_shape(tokenize("SELECT t.a, count(*) FROM t -- why\\n WHERE a IN (1, 2) AND b = $1"))
    'select t.a, count(*) from t where a in(?) and b = ?'
    >>> describe_shape(tokenize("VALUES (1, 'a'), (-2, 'b'), (3, 'c')"))
    'values(?)'
    """
    words: list[str] = []
    for token in tokens:
        if token.is_literal or token.kind is Kind.PARAMETER:
            words.append("?")
        elif token.kind not in (Kind.COMMENT, Kind.END):
            words.append(quote_name(token.text) if token.kind is Kind.QUOTED else token.text)
            if token.syntax in (")", "]"):
                _shorten_list(words)
    return "".join([" " + word if _is_spaced(before, word) else word for before, word in pairwise(["(", *words])])


def _shorten_list(words: list[str]) -> None:
    """If the bracket that has just closed holds only values, one stands for them all. So does one row for many."""
    at, count = len(words) - 1, 0
    while at > 1 and words[at - 1] == "?" and (count == 0 or words[at] == ","):
        at, count = at - (3 if words[at - 2] == "-" else 2), count + 1
    if count > 1 and words[at] in ("(", "["):
        words[at + 1 : -1] = ["?"]
    if words[-7:] == _TWO_ROWS and words[-8:-7] in (["values"], ["("]):
        del words[-4:]


def _is_spaced(before: str, word: str) -> bool:
    if word == "(" and (before[-1].isalnum() or before[-1] == "_"):
        return False
    return before not in ("(", "[", ".", "::") and word not in (")", "]", ".", ",", "[", "::")
