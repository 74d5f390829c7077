"""Draw a random value as often as PostgreSQL does, where our tree would use it in more than one place."""

from collections import Counter
from collections.abc import Callable, Sequence

from lakegate.errors import Unsupported
from lakegate.sql.binder.context import Context
from lakegate.sql.tree import Aggregate, Call, Expr, Node, Subquery, has_volatile, is_volatile, walk


def drawn_once(context: Context, args: Sequence[Expr], build: Callable[..., Expr]) -> Expr:
    """`build(*args)`, with a name in place of each random argument. `once` is that name's lambda."""
    names = [context.new_ref(arg.type) if context.has_volatile and has_volatile(arg) else arg for arg in args]
    result = build(*names)
    for arg, name in zip(args, names, strict=True):
        if name is not arg:
            if any(isinstance(node, Subquery | Aggregate) for node in walk(result)):
                raise _drawn_twice()  # engines do not take these in a lambda
            result = Call("once", (arg, name, result), result.type)
    return result


def without_redrawing(context: Context, args: Sequence[Expr], build: Callable[..., Expr], *beside: Node) -> Expr:
    """For functions and macros, most of which use each argument once. `build` may also use what is `beside` them."""
    result = build(*args)
    if context.has_volatile:
        given, used = _draws(*args), _draws(result) - _draws(*beside)
        if any(used[draw] > count for draw, count in given.items()):
            result = drawn_once(context, args, build)
    context.has_volatile |= is_volatile(result)
    return result


def refuse_random(*repeated: Node) -> None:
    if any(map(has_volatile, repeated)):
        raise _drawn_twice()


def _draws(*roots: Node) -> Counter[Node]:
    return Counter(node for root in roots for node in walk(root) if is_volatile(node))


def _drawn_twice() -> Unsupported:
    return Unsupported("a random value in this place", hint="Compute it in a subquery first.")
