"""Bind an expression: one small method for each kind of node that sqlglot can give."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, ClassVar

from sqlglot import exp

from lakegate.errors import LakegateError, State, Unsupported, did_you_mean
from lakegate.sql.atoms import Literal, Name, Operator, Parameter
from lakegate.sql.binder import predicates
from lakegate.sql.binder.calls import bind_call
from lakegate.sql.binder.coercion import cast, require_boolean, resolve, typed_input, unify
from lakegate.sql.binder.context import MAX_PARAMETERS, Context
from lakegate.sql.binder.draws import drawn_once
from lakegate.sql.binder.layers import with_a_column
from lakegate.sql.binder.operators import (
    all_of,
    any_of,
    apply_operator,
    compare,
    make_row,
    negation,
    or_missing,
    row_members,
)
from lakegate.sql.binder.scope import Column, Scope, Source, find_column, shown
from lakegate.sql.lexer import Kind
from lakegate.sql.tree import Call, Const, Expr, Input, Origin, Query, Subquery, Window
from lakegate.sql.types import BOOL, INT4, NUMERIC, UNKNOWN, Type, decimal
from lakegate.sql.values.numbers import literal_type

_SYMBOLS: dict[type, str] = {
    exp.Add: "+", exp.Sub: "-", exp.Mul: "*", exp.Div: "/", exp.Mod: "%", exp.Pow: "^",
    exp.EQ: "=", exp.NEQ: "<>", exp.LT: "<", exp.LTE: "<=", exp.GT: ">", exp.GTE: ">=",
    exp.Like: "~~", exp.ILike: "~~*", exp.SimilarTo: "similar to",
}  # fmt: skip
QUERY_NODES = (exp.Select, exp.SetOperation, exp.Subquery, exp.Values)


class ExpressionBinder:
    """`clause` names where the expression stands, for the error about what is not allowed there."""

    def __init__(
        self,
        context: Context,
        scope: Scope,
        clause: str,
        *,
        aggregates: bool = False,
        windows: dict[str, Window] | None = None,
    ) -> None:
        self.context = context
        self.scope = scope
        self.clause = clause
        self.aggregates = aggregates
        self.windows = windows
        """The named windows. None where window functions and set-returning functions are not allowed."""

    def bind(self, node: exp.Expr) -> Expr:
        growth = self.context.growth
        growth.depth += 1
        try:
            bound = self._METHODS.get(type(node), ExpressionBinder._unknown)(self, node)
        except LakegateError as error:
            if error.position is None:
                error.position = self.context.position(node)
            raise
        finally:
            growth.depth -= 1
        growth.count_expression(bound)
        return bound

    def value(self, node: exp.Expr) -> Expr:
        """Where nothing tells an untyped literal's type, it is text."""
        return resolve(self.context, self.bind(node))

    def condition(self, node: exp.Expr, construct: str | None = None) -> Expr:
        return require_boolean(self.context, self.bind(node), construct or self.clause)

    def star(self, node: exp.Expr) -> list[Column] | None:
        """The columns that `*`, `t.*` or `(struct).*` stand for; None for any other node."""
        if isinstance(node, exp.Star):
            self.context.require_only(node)
            return shown(self.scope.columns)
        if isinstance(node, exp.Column) and isinstance(node.this, exp.Star):
            return shown(self._starred(node).columns)
        if isinstance(node, exp.Dot) and isinstance(node.expression, exp.Star):
            whole = self.value(node.this)
            return [Column(name, self._field(whole, name)) for name, _ in whole.type.fields] or None
        return None

    def _starred(self, node: exp.Column) -> Source:
        qualifiers = [self.context.name(part).text for part in node.parts[:-1]]
        source = self.scope.source(qualifiers)
        if source is None:
            raise self.scope.undefined_source(qualifiers[-1])
        return source

    def _unknown(self, node: exp.Expr) -> Expr:
        raise Unsupported(f"{node.key.upper()} in an expression")

    def _column(self, node: exp.Column) -> Expr:
        if isinstance(node.this, exp.Star):
            return _whole_row(self._starred(node))
        match self.context.atom(node):
            case Name(""):
                raise Unsupported("a prefix operator after another operator", hint="Put it in parentheses.")
            case Literal() as literal:
                return self._literal(literal)
            case Parameter(number):
                return self._parameter(number)
        names = [self.context.name(part).text for part in node.parts]
        # The longest qualifier that names a table wins. What follows its column are fields of a struct.
        for length in range(len(names) - 1, -1, -1):
            source = self.scope.source(names[:length]) if length else None
            if length and not source:
                continue
            found = find_column(source.columns, names[length]) if source else self.scope.column(names[0])
            if found and (length or len(names) == 1 or found.type.fields):
                for name in names[length + 1 :]:
                    found = self._field(found, name)
                return found
            if source:
                raise self.scope.undefined_column(names[length], source)
        if len(names) > 1:
            raise self.scope.undefined_source(names[-2])
        if source := self.scope.source(names):
            return _whole_row(source)
        raise self.scope.undefined_column(names[0])

    def _literal(self, literal: Literal) -> Expr:
        text = literal.token.text
        kind = literal_type(text) if literal.token.kind is Kind.NUMBER else UNKNOWN
        expr: Expr = Input(Origin.LITERAL, literal.ordinal, kind)
        if self.context.macro_arguments is not None:
            expr = resolve(self.context, Const(text, UNKNOWN), kind) if kind != UNKNOWN else Const(text, UNKNOWN)
        return cast(self.context, expr, literal.type) if literal.type else expr

    def _parameter(self, number: int) -> Expr:
        context = self.context
        if context.macro_arguments:
            return context.macro_arguments[number - 1]
        given = context.arguments.parameters if context.macro_arguments is None else ()
        if not 0 < number <= (MAX_PARAMETERS if given is None else len(given)):
            raise LakegateError(State.UNDEFINED_PARAMETER, f"there is no parameter ${number}")
        kind = context.parameters.setdefault(number - 1, None)
        return typed_input(context, Input(Origin.PARAMETER, number - 1, kind or UNKNOWN))

    def _field(self, whole: Expr, name: str) -> Expr:
        names = [each for each, _ in whole.type.fields] if whole.type.name != "map" else []
        if name not in names:
            message = f'column "{name}" not found in data type {whole.type}'
            raise LakegateError(State.UNDEFINED_COLUMN, message, hint=did_you_mean(name, names))
        at = names.index(name)
        if isinstance(whole, Call) and whole.op == "row":
            return resolve(self.context, whole.args[at])
        return Call("field", (whole, Const(at, INT4)), whole.type.fields[at][1])

    def _dot(self, node: exp.Dot) -> Expr:
        return self._field(self.value(node.this), self.context.name(node.expression).text)

    def _tuple(self, node: exp.Tuple) -> Expr:
        return make_row([Column(f"f{at}", self.bind(item)) for at, item in enumerate(node.expressions, 1)])

    def _connective(self, node: exp.And | exp.Or) -> Expr:
        conditions = [self.condition(term, node.key.upper()) for term in _terms(node)]
        return all_of(conditions) if isinstance(node, exp.And) else any_of(conditions)

    def _negate(self, node: exp.Neg) -> Expr:
        operand = self.bind(node.this)
        if not operand.type.is_number:
            return self.context.call("-", operand)
        negated = Call("negate", (operand,), operand.type.plain())
        atom = self.context.atom(node.this)
        if (
            isinstance(atom, Literal)
            and not atom.type
            and (kind := literal_type(f"-{atom.token.text}")) != operand.type
        ):
            return cast(self.context, negated, kind)  # -2147483648 is an integer
        return negated

    def _binary(self, node: exp.Expr) -> Expr:
        symbol = _SYMBOLS[type(node)]
        return self._operation(f"!{symbol}" if node.args.get("negate") else symbol, node.this, node.expression)

    def _other_operator(self, node: exp.BitwiseOr) -> Expr:
        operator = self.context.atom(node.this.args.get("expression"))
        if not isinstance(operator, Operator):
            raise LakegateError(State.SYNTAX_ERROR, "syntax error: an operator lacks an operand")
        if self._is_omitted(node.this.this):
            return self.context.call(operator.symbol, self.bind(node.expression))
        return self._operation(operator.symbol, node.this.this, node.expression)

    def _is_omitted(self, node: exp.Expr) -> bool:
        atom = self.context.atom(node)
        return isinstance(atom, Name) and not atom.text

    def _operation(self, symbol: str, left: exp.Expr, right: exp.Expr) -> Expr:
        context, operand = self.context, self.bind(left)
        is_all_array = isinstance(right, exp.Anonymous) and right.this == "ALL" and len(right.expressions) == 1
        if not is_all_array and not isinstance(right, exp.Any | exp.All):
            return apply_operator(context, symbol, operand, self.bind(right))
        every, inner = not isinstance(right, exp.Any), right.expressions[0] if is_all_array else right.this
        if isinstance(inner, QUERY_NODES):
            return predicates.quantify_query(context, symbol, operand, self.query(inner), every=every)
        return predicates.quantify_array(context, symbol, operand, self.bind(inner), every=every)

    def _distinct_from(self, node: exp.NullSafeEQ | exp.NullSafeNEQ) -> Expr:
        differs = compare(self.context, "distinct", self.bind(node.this), self.bind(node.expression))
        return differs if isinstance(node, exp.NullSafeNEQ) else negation(differs)

    def _is(self, node: exp.Is) -> Expr:
        negated = bool(node.args.get("negate"))
        if isinstance(node.expression, exp.Null):
            return predicates.is_null(self.context, self.bind(node.this), negated=negated)
        if not isinstance(node.expression, exp.Boolean):
            raise LakegateError(State.SYNTAX_ERROR, "syntax error: IS needs NULL, TRUE, FALSE or DISTINCT FROM")
        differs = Call("distinct", (self.condition(node.this, "IS"), self.bind(node.expression)), BOOL)
        return differs if negated else negation(differs)

    def _in(self, node: exp.In) -> Expr:
        self.context.require_only(node, "this", "expressions", "query")
        operand, items = self.bind(node.this), node.expressions
        if query := node.args.get("query") or (len(items) == 1 and isinstance(items[0], exp.Values) and items[0]):
            return predicates.quantify_query(self.context, "=", operand, self.query(query), every=False)
        if not items:
            raise LakegateError(State.SYNTAX_ERROR, 'syntax error at or near ")"', hint="IN needs at least one value.")
        return predicates.in_list(self.context, operand, [self.bind(item) for item in items])

    def _between(self, node: exp.Between) -> Expr:
        operand, low, high = (self.bind(node.args[part]) for part in ("this", "low", "high"))
        ranges = [(low, high), (high, low)] if node.args.get("symmetric") else [(low, high)]
        return any_of(
            [
                all_of([compare(self.context, ">=", operand, first), compare(self.context, "<=", operand, last)])
                for first, last in ranges
            ]
        )

    def _overlaps(self, node: exp.Overlaps) -> Expr:
        periods = [row_members(self.bind(side)) or () for side in (node.this, node.expression)]
        if any(len(period) != 2 for period in periods):
            raise LakegateError(State.SYNTAX_ERROR, "each side of OVERLAPS needs a start, and an end or a length")
        return self.context.call("overlaps", *periods[0], *periods[1])

    def _exists(self, node: exp.Exists) -> Expr:
        query = self.query(node.this)
        return Subquery("exists", query if query.types else with_a_column(self.context, query), BOOL)

    def _case(self, node: exp.Case) -> Expr:
        if not node.this:
            return self._branches(node, None)
        return drawn_once(self.context, [self.value(node.this)], partial(self._branches, node))

    def _branches(self, node: exp.Case, subject: Expr | None) -> Expr:
        branches = node.args["ifs"]
        tests = [
            compare(self.context, "=", subject, self.bind(branch.this))
            if subject
            else self.condition(branch.this, "CASE/WHEN")
            for branch in branches
        ]
        results = [self.bind(branch.args["true"]) for branch in branches]
        otherwise, *results = unify(self.context, [self.bind(node.args.get("default") or exp.Null()), *results], "CASE")
        pairs = (part for pair in zip(tests, results, strict=True) for part in pair)
        return Call("case", (*pairs, otherwise), otherwise.type.plain())

    def _cast(self, node: exp.Cast) -> Expr:
        self.context.require_only(node, "this", "to")
        target = self.context.atom(node.to.args.get("kind"))
        if not isinstance(target, Type):
            raise Unsupported("this form of cast")
        inner = node.this
        if target == NUMERIC and isinstance(inner, exp.Null):
            return Const(None, decimal(1, 0))  # exact, or it would make the other branches of a CASE approximate
        if target.element and isinstance(inner, exp.Anonymous) and self.context.name(inner.this).text == "array[":
            # The cast gives the items their type, so that ARRAY[]::int[] and ARRAY['1', 2.5]::float8[] work.
            items = [cast(self.context, self.bind(item), target.element) for item in inner.expressions]
            return self.context.call("array[", *items) if items else Call("array", (), target)
        return cast(self.context, self.bind(inner), target)

    def _subscript(self, node: exp.Bracket) -> Expr:
        if len(node.expressions) != 1:
            raise LakegateError(State.SYNTAX_ERROR, "syntax error: a subscript takes one value")
        whole, index = self.value(node.this), node.expressions[0]
        if not isinstance(index, exp.Slice):
            return self.context.call("[]", whole, self.bind(index))
        first = Const(1, INT4) if self._is_omitted(index.this) else self.bind(index.this)
        return self.context.call(
            "[]", whole, first, self.bind(index.expression) if index.expression else Const(2**31 - 1, INT4)
        )

    def query(self, node: exp.Expr) -> Query:
        return self.context.bind_query(node, self.scope).query

    def _scalar_subquery(self, node: exp.Expr) -> Expr:
        if node.args.get("alias"):
            raise LakegateError(State.SYNTAX_ERROR, "syntax error: a subquery in an expression takes no alias")
        query = self.query(node)
        if len(query.types) != 1:
            raise LakegateError(State.SYNTAX_ERROR, "subquery must return only one column")
        return Subquery("scalar", query, query.types[0])

    _METHODS: ClassVar[dict[type, Callable[["ExpressionBinder", Any], Expr]]] = {
        exp.Column: _column,
        exp.Null: lambda self, node: Const(None, UNKNOWN),
        exp.Boolean: lambda self, node: Const(bool(node.this), BOOL),
        exp.Paren: lambda self, node: self.bind(node.this),
        exp.Not: lambda self, node: negation(self.condition(node.this, "NOT")),
        exp.Exists: _exists,
        exp.Overlaps: _overlaps,
        exp.Identifier: lambda self, node: self._column(exp.Column(this=node.copy())),
        exp.AtTimeZone: lambda self, node: self.context.call(
            "timezone", self.value(node.args["zone"]), self.bind(node.this)
        ),
        exp.Dot: _dot,
        exp.Tuple: _tuple,
        exp.And: _connective,
        exp.Or: _connective,
        exp.Neg: _negate,
        exp.BitwiseOr: _other_operator,
        exp.NullSafeEQ: _distinct_from,
        exp.NullSafeNEQ: _distinct_from,
        exp.Is: _is,
        exp.In: _in,
        exp.Between: _between,
        exp.Case: _case,
        exp.Cast: _cast,
        exp.Bracket: _subscript,
        **dict.fromkeys(_SYMBOLS, _binary),
        **dict.fromkeys((exp.Subquery, exp.Select, exp.Union, exp.Intersect, exp.Except), _scalar_subquery),
        **dict.fromkeys((exp.Anonymous, exp.Filter, exp.Window, exp.WithinGroup), bind_call),
    }


def _whole_row(source: Source) -> Expr:
    if source.is_scalar:
        return source.columns[0].expr
    row = make_row(shown(source.columns))
    return or_missing(row) if source.is_optional else row


def _terms(node: exp.Expr) -> Iterator[exp.Expr]:
    """The operands of a chain such as `a OR b OR c`, without recursion, since tools send thousands."""
    waiting = [node]
    while waiting:
        current = waiting.pop()
        if type(current) is type(node):
            waiting += [current.expression, current.this]
        else:
            yield current
