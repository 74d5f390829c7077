"""Parse a query with sqlglot, showing it only the structure.

sqlglot is built to carry text from one dialect to another: it renames functions, rewrites format strings
and JSON paths, and reserves words that PostgreSQL does not. The binder needs what the client wrote. So each
name, literal, type and unusual operator is set aside as a numbered atom, and sqlglot gets an identifier in its place:

    SELECT lower(name) || '!'::text FROM users   ->   SELECT a0(a1) | a2 | a3::a4 FROM a5

It follows that the tree cannot depend on a literal's value, which is what lets one plan serve a shape.
"""

from dataclasses import dataclass

from sqlglot import exp
from sqlglot.dialects.postgres import Postgres
from sqlglot.errors import ParseError
from sqlglot.tokenizer_core import Token as GlotToken
from sqlglot.tokenizer_core import TokenType

from lakegate.errors import LakegateError, State, Unsupported
from lakegate.sql.atoms import Atom, Literal, Name, Operator, Outline, Parameter, release
from lakegate.sql.backtracking import parse_tokens
from lakegate.sql.keywords import RESERVED
from lakegate.sql.lexer import Kind, Token, syntax_error
from lakegate.sql.reader import Reader
from lakegate.sql.type_names import may_start_type, read_interval_fields, read_type
from lakegate.sql.types import INTERVAL

MAX_NESTING = 200
MAX_JOINS = 500

_DIALECT = Postgres()
_TOKEN_TYPES = {**Postgres.tokenizer_class.SINGLE_TOKENS, **Postgres.tokenizer_class.KEYWORDS}
_TOKEN_TYPES |= {"^": TokenType.CARET, "|": TokenType.PIPE}
_PLAIN_OPERATORS = frozenset({"+", "-", "*", "/", "%", "^", "=", "<>", "!=", "<", "<=", ">", ">="})
_NILADIC = frozenset(word for word in RESERVED if word.startswith(("current_", "localtime")) or word.endswith("user"))
_NAMES_WHEN_CALLED = frozenset({"left", "right", "array"})
_ARGUMENT_KEYWORDS = {
    "extract": ("from",),
    "substring": ("from", "for"),
    "position": ("in",),
    "overlay": ("placing", "from", "for"),
    "trim": ("both", "leading", "trailing", "from"),
}
# Unreserved words are keywords only in these phrases. A `/` separates the tokens that sqlglot expects.
_PHRASES = [
    "group by", "order by", "partition by", "grouping sets", "similar to", "nulls/first", "nulls/last",
    "within/group", "at/time/zone", "with/ordinality", "with/recursive", "with/ties", "fetch/first", "fetch/next",
    "row/only", "rows/only", "row/with/ties", "rows/with/ties", "as/materialized/(", "as/not/materialized/(",
    "for/version/as/of", "for/timestamp/as/of", "for/system_time/as/of", "version/as/of", "timestamp/as/of",
    "qualify/true",  # how another dialect's QUALIFY arrives: no statement of PostgreSQL's has these two words
]  # fmt: skip
_FRAME_PHRASES = [
    "unbounded/preceding", "unbounded/following", "current/row", "preceding", "following",
    "exclude/current/row", "exclude/group", "exclude/ties", "exclude/no/others",
]  # fmt: skip
_PHRASE_STARTS = frozenset(phrase.replace("/", " ").split()[0] for phrase in _PHRASES)
_CLAUSES = frozenset(
    {"from", "where", "group", "having", "window", "order", "limit", "offset", "fetch", "union", "intersect", "except"}
)
_JOIN_KINDS = frozenset({"inner", "left", "right", "full", "outer", "cross"})
_OPERAND_ENDS = frozenset({"", ")", "]", "null", "true", "false", "end"})
_RARE_WORDS = frozenset({"operator", "collate", "escape", "unknown", "using", "tablesample", "repeatable"})
_SYNONYMS = {"some": "any", "asymmetric": ""}
_BYTEWISE_COLLATIONS = ("default", "C", "POSIX", "ucs_basic")


def parse(reader: Reader) -> Outline:
    atoms: list[Atom] = []
    return Outline(_Outliner(reader, atoms, _ordinals(reader)).parse(), atoms)


class Parts:
    """Parses the queries and expressions in a statement whose own grammar is read elsewhere. They share `atoms`."""

    def __init__(self, statement: Reader) -> None:
        self.atoms: list[Atom] = []
        self._sql = statement.sql
        self.ordinals = _ordinals(statement)

    def query(self, tokens: list[Token], after: Token) -> exp.Expr:
        """`after` is the token that follows them, which gets the blame if they end too soon."""
        reader = Reader(self._sql, [*tokens, after._replace(kind=Kind.END)])
        return _Outliner(reader, self.atoms, self.ordinals).parse()

    def expression(self, tokens: list[Token], after: Token) -> exp.Expr:
        if len(tokens) == 1 and _is_value(tokens[0]):
            # Most of a long VALUES list, for which starting a parser would take ten times as long.
            return _leaf(self.atoms, _value(tokens[0], self.ordinals))
        opening = [tokens[0]._replace(kind=kind, text=text) for kind, text in _OPENING]
        select = self.query([*opening, *tokens, after._replace(kind=Kind.PUNCTUATION, text=")")], after)
        found: exp.Expr = select.expressions[0]
        if isinstance(found.this, exp.Alias):
            raise syntax_error(self._sql, tokens[-1])
        return found


_OPENING = ((Kind.WORD, "select"), (Kind.PUNCTUATION, "("))


def _ordinals(reader: Reader) -> dict[int, int]:
    return {token.start: at for at, token in enumerate(each for each in reader.tokens if each.is_literal)}


def _is_value(token: Token) -> bool:
    return token.is_literal or token.kind is Kind.PARAMETER


def _end_of_plain_item(tokens: list[Token], at: int, *, is_row: bool) -> int | None:
    """Where the comma stands that follows a value, or a row of values, if another item comes after it."""
    if is_row:
        opening = "("
        while tokens[at].syntax == opening and _is_value(tokens[at + 1]):
            at, opening = at + 2, ","
        is_whole = opening == "," and tokens[at].syntax == ")"
    else:
        is_whole = _is_value(tokens[at])
    goes_on = is_whole and tokens[at + 1].syntax == "," and (_is_value(tokens[at + 2]) or tokens[at + 2].syntax == "(")
    return at + 1 if goes_on else None


def _value(token: Token, ordinals: dict[int, int]) -> Literal | Parameter:
    if token.is_literal:
        return Literal(ordinals[token.start], token)
    return Parameter(int(token.text[1:20]), token.start)


def _leaf(atoms: list[Atom], atom: Atom) -> exp.Expr:
    """As sqlglot would give it, but with no link to its parent, so that it is freed without the cycle collector."""
    atoms.append(atom)
    column = exp.Column()
    column.args["this"] = exp.Identifier(this=f"a{len(atoms) - 1}", quoted=True)
    return column


def _parse(reader: Reader, tokens: list[GlotToken]) -> exp.Expr:
    try:
        (root,) = parse_tokens(_DIALECT, tokens, reader.sql or " ")
    except ParseError as error:
        # Each token's `line` is its place among the reader's. sqlglot blames the last token for an early end.
        at = error.errors[0]["line"]
        ended_early = at == tokens[-1].line and "Unexpected token" not in error.errors[0]["description"]
        raise syntax_error(reader.sql, reader.tokens[-1 if ended_early else at]) from None
    assert root is not None
    return root


@dataclass(slots=True)
class _Bracket:
    """What an open bracket belongs to: a function's name, a word such as "over" or "in list", or nothing.

    Each of the "items" gets brackets of its own, where sqlglot would not read a whole expression.
    """

    owner: str
    name: Name | None = None


class _Outliner:
    def __init__(self, reader: Reader, atoms: list[Atom], ordinals: dict[int, int]) -> None:
        self.atoms = atoms
        self._reader = reader
        self._out: list[GlotToken] = []
        self._open: list[_Bracket] = []
        self._opener = _Bracket("")
        self._source = 0
        self._ordinals = ordinals
        self._open_cases = self._prefix_run = self._joins = 0
        self._row_ended_at = -2
        self._runs: dict[str, list[exp.Expr]] = {}
        """What sqlglot is spared, by the identifier that stands in for it."""

    def parse(self) -> exp.Expr:
        root = _parse(self._reader, self._outline())
        stand_ins = (each for each in root.find_all(exp.Identifier) if each.name in self._runs) if self._runs else ()
        runs: dict[int, list[exp.Expr]] = {}
        lists: dict[int, exp.Expr] = {}
        for identifier in stand_ins:
            run, item = self._runs[identifier.name], identifier.parent
            item = item and item.parent if isinstance(run[0], exp.Tuple) else item
            assert item and item.parent
            runs[id(item)], lists[id(item.parent)] = run, item.parent
            release(item)
        for node in lists.values():
            node.args["expressions"] = [each for item in node.expressions for each in runs.get(id(item), (item,))]
        return root

    def _set_run_aside(self, *, of_rows: bool) -> None:
        """The plain values that come next in a list. sqlglot would keep the interpreter for as long as it read them."""
        reader, tokens, run = self._reader, self._reader.tokens, list[exp.Expr]()
        at = reader.at - 1
        while tokens[at].syntax == "," and (end := _end_of_plain_item(tokens, at + 1, is_row=of_rows)):
            values = [
                _leaf(self.atoms, _value(each, self._ordinals)) for each in tokens[at + 1 + of_rows : end - of_rows : 2]
            ]
            run.append(row := exp.Tuple() if of_rows else values[0])
            if of_rows:
                row.args["expressions"] = values
            at = end
        if run:
            self._runs[name := f"r{len(self._runs)}"], reader.at = run, at + 1
            self._emit(*"(" * of_rows)
            self._push(TokenType.IDENTIFIER, name)
            self._emit(*")" * of_rows, ",")
            self._row_ended_at = at - 1 if of_rows else self._row_ended_at

    def _outline(self) -> list[GlotToken]:
        reader = self._reader
        while not reader.done:
            self._source, token = reader.at, reader.peek()
            self._prefix_run = self._prefix_run + 1 if token.syntax in ("not", "-", "+") else 0
            if len(self._open) + self._open_cases + self._prefix_run > MAX_NESTING or self._joins > MAX_JOINS:
                message = f"the statement nests more than {MAX_NESTING} deep, or has more than {MAX_JOINS} joins"
                raise LakegateError(State.STATEMENT_TOO_COMPLEX, message)
            if _is_value(token):
                self._atom(_value(reader.next(), self._ordinals))
            elif token.kind is Kind.OPERATOR:
                self._operator(reader.next().text, token)
            elif token.kind is Kind.PUNCTUATION:
                self._punctuation(reader.next().text)
            elif token.kind is Kind.QUOTED or self._previous == "." or not self._keyword(token.text):
                self._name()
        if self._open:
            raise reader.error()
        return self._out

    @property
    def _previous(self) -> str:
        """The last token given to sqlglot, or nothing if that was an atom."""
        last = self._out[-1] if self._out else None
        return "" if last is None or last.token_type is TokenType.IDENTIFIER else last.text.lower()

    @property
    def _inside(self) -> str:
        return self._open[-1].owner if self._open else ""

    def _emit(self, *words: str) -> None:
        for word in words:
            self._push(_TOKEN_TYPES.get(word.upper(), TokenType.VAR), word.upper())

    def _atom(self, atom: Atom) -> None:
        self._push(TokenType.IDENTIFIER, f"a{len(self.atoms)}")
        self.atoms.append(atom)

    def _push(self, kind: TokenType, text: str) -> None:
        self._out.append(GlotToken(kind, text, line=self._source))

    def _operator(self, symbol: str, token: Token) -> None:
        if symbol in _PLAIN_OPERATORS:
            self._emit(symbol)
            return
        if self._previous not in _OPERAND_ENDS:
            self._atom(Name("", token.start))  # a prefix operator has no left operand
        self._emit("|")
        self._atom(Operator(symbol, token.start))
        self._emit("|")

    def _punctuation(self, mark: str) -> None:
        reader = self._reader
        if mark in ("(", "["):
            if self._previous == "values" or (self._previous == "," and self._row_ended_at == self._source - 2):
                self._opener = _Bracket("values row")
            self._open.append(self._opener)
            self._opener = _Bracket("")
            self._emit(*{"array[": "(", "items": "(("}.get(self._inside, mark))
        elif mark in (")", "]"):
            if not self._open or (self._inside == "array[" and mark != "]"):
                raise syntax_error(reader.sql, reader.peek(-1))
            if self._inside == "values row":
                self._row_ended_at = self._source
            self._emit(*{"array[": ")", "items": "))"}.get(self._open.pop().owner, mark))
        elif mark == "::":
            self._emit(mark)
            self._atom(read_type(reader))
        elif mark == "," and (reader.done or reader.peek().syntax in (",", ")", "]", *_CLAUSES)):
            raise reader.error()  # sqlglot would let it pass
        elif mark == "," and reader.peek(-3).syntax == "limit":
            raise syntax_error(reader.sql, reader.peek(-1), "Use separate LIMIT and OFFSET clauses.")
        elif mark == "," and self._inside == "items":
            self._emit(")", ",", "(")
        elif mark == ":" and self._previous == "[":
            self._atom(Name("", reader.peek().start))  # a slice with no lower bound
            self._emit(mark)
        else:
            self._emit(mark)
            is_after_row = self._row_ended_at == self._source - 1
            if mark == "," and (is_after_row or self._inside in ("in list", "array[")):
                self._set_run_aside(of_rows=is_after_row)

    def _name(self) -> None:
        reader = self._reader
        position = reader.peek().start
        name = Name(reader.name(), position)
        if reader.sees(".") and reader.peek(1).is_name and reader.peek(2).syntax == "(":
            reader.next()
            name = Name(reader.name(), position, schema=name.text)
        self._atom(name)
        if reader.sees("("):
            self._opener = _Bracket(name.text, name)

    def _keyword(self, word: str) -> bool:
        """Handle the next word if it is syntax, and say whether it was."""
        reader, previous = self._reader, self._previous
        following = reader.peek(1).syntax
        if previous == "as":
            return False
        if self._typed_literal(word) or self._argument_keyword(word) or self._phrase(word):
            return True
        if word in _NILADIC or (word == "array" and following == "["):
            name = Name("array[" if word == "array" else word, reader.next().start)
            self._atom(name)
            if following in ("(", "["):
                self._opener = _Bracket(name.text, name)
            else:
                self._emit("(", ")")
            return True
        if word in _NAMES_WHEN_CALLED and following == "(":
            return False
        if word in _RARE_WORDS and self._rare_word(word):
            return True
        if word not in RESERVED and not self._is_keyword_here(word, previous, following):
            return False
        self._plain_keyword(reader.next().text, previous, following)
        return True

    def _is_keyword_here(self, word: str, previous: str, following: str) -> bool:
        after = self._reader.peek(1)
        match word:
            case "between":
                return True
            case "exists" | "rollup" | "cube" | "values":
                return following == "("
            case "filter":
                return previous == ")" and following == "("
            case "over":
                return previous == ")" and (following == "(" or (after.is_name and following not in RESERVED))
            case "rows" | "range" | "groups" if self._inside == "over":
                return following in ("between", "unbounded", "current", "interval") or not following
            case "row" | "rows":
                return self._reader.peek(-2).syntax == "offset"
        return False

    def _plain_keyword(self, word: str, previous: str, following: str) -> None:
        if word == "join":
            self._joins += 1
            if previous not in _JOIN_KINDS:
                self._emit("inner")  # or the tree would not tell it from a comma
        self._open_cases += {"case": 1, "end": -1}.get(word, 0)
        if spelling := _SYNONYMS.get(word, word):
            self._emit(spelling)
        if word == "as" and self._inside == "cast":
            self._atom(read_type(self._reader))
        elif following == "(" and word in ("cast", "over"):
            self._opener = _Bracket(word)
        elif word == "in" and following == "(" and _is_value(self._reader.peek(1)):
            self._opener = _Bracket("in list")
        elif word in ("rollup", "cube"):
            self._opener = _Bracket("items")
        elif following == "(" and word == "as" and self._reader.peek(1).syntax not in ("select", "with", "values", "("):
            self._opener = _Bracket("over")  # the definition of a named window

    def _phrase(self, word: str) -> bool:
        in_frame = self._inside == "over" and word in ("unbounded", "current", "preceding", "following", "exclude")
        for phrase in _FRAME_PHRASES if in_frame else _PHRASES if word in _PHRASE_STARTS else ():
            spelled = phrase.removesuffix("/(")
            if self._reader.sees(phrase.replace("/", " ")):
                self._reader.take(spelled.replace("/", " "))
                self._emit(*spelled.split("/"))
                if phrase == "grouping sets" and not self._has_nested_sets():
                    self._opener = _Bracket("items")
                return True
        return False

    def _has_nested_sets(self) -> bool:
        """Whether the brackets that come next hold a ROLLUP or the like, which cannot take brackets of its own."""
        depth = 0
        for token in self._reader.tokens[self._reader.at :]:
            depth += (token.syntax == "(") - (token.syntax == ")")
            if depth == 0 or token.syntax in ("rollup", "cube", "sets"):
                break
        return depth > 0

    def _typed_literal(self, word: str) -> bool:
        """`DATE '2024-01-01'`, `INTERVAL '90' DAY` and the like."""
        reader, start = self._reader, self._reader.at
        if not may_start_type(word):
            return False
        try:
            kind = read_type(reader)
        except LakegateError:
            kind = None
        if kind is None or reader.peek().kind is not Kind.STRING:
            reader.at = start
            return False
        token = reader.next()
        self._atom(
            Literal(self._ordinals[token.start], token, read_interval_fields(reader) if kind == INTERVAL else kind)
        )
        return True

    def _argument_keyword(self, word: str) -> bool:
        name = self._open[-1].name if self._open else None
        if name is None or word not in _ARGUMENT_KEYWORDS.get(name.text, ()):
            return False
        name.keywords.append(self._reader.next().text)
        if self._previous != "(":
            self._emit(",")
        return True

    def _rare_word(self, word: str) -> bool:
        reader, token = self._reader, self._reader.peek()
        if word == "collate":
            reader.next()
            if (collation := reader.dotted_name()[-1]) not in _BYTEWISE_COLLATIONS:
                raise Unsupported(f'the collation "{collation}"', hint="Text sorts by bytes.", position=token.start)
        elif reader.take("operator ( pg_catalog .", "operator ("):
            self._operator(reader.next().text, token)
            reader.expect(")")
        elif word == "escape" and reader.peek(1).kind in (Kind.STRING, Kind.PARAMETER):
            self._operator(reader.next().text, token)
        elif word == "unknown" and (reader.peek(-1).syntax == "is" or reader.peek(-2).syntax == "is"):
            reader.next()
            self._emit("null")
        elif direction := reader.take("using <", "using >"):
            self._emit("asc" if direction == "using <" else "desc")
        elif reader.take("tablesample bernoulli", "tablesample system"):
            self._emit("tablesample")
            self._opener = _Bracket("items")
        elif self._previous == ")" and reader.sees("repeatable ("):
            raise Unsupported("TABLESAMPLE with REPEATABLE", position=token.start)
        else:
            return False
        return True
