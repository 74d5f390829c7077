"""Keep a bound tree in proportion to its statement.

`nullif(x, y)`, BETWEEN and many functions use an argument twice, so nesting them doubles the tree at each level. The
copies are one object, and cost nothing here. Every later pass would visit each of them, and cannot be cancelled.
"""

from lakegate.errors import LakegateError, State, too_deeply_nested
from lakegate.sql.tree import LEAVES, Call, Expr, Node, children

_SPARE_NODES, _NODES_FOR_EACH_WRITTEN = 50_000, 50
_MAX_VIEWS = 2000


class Growth:
    def __init__(self) -> None:
        self.depth = 0
        """How many expressions are being bound, one inside the other."""
        self._room, self._views = _SPARE_NODES, 0
        self._sizes: dict[int, int] = {}
        self._measured: list[Node] = []  # so that no id comes again

    def count_expression(self, bound: Expr) -> None:
        self._room += _NODES_FOR_EACH_WRITTEN
        if (size := self._size(bound)) > self._room:
            raise too_deeply_nested()
        if not self.depth:
            self._room -= size

    def count_view(self) -> None:
        """Views that each read another twice double as well."""
        self._views += 1
        if self._views > _MAX_VIEWS:
            message = f"the statement reads views more than {_MAX_VIEWS} times, with the views inside views"
            raise LakegateError(State.STATEMENT_TOO_COMPLEX, message)

    def _size(self, node: Node) -> int:
        if isinstance(node, LEAVES):
            return 1
        if (size := self._sizes.get(id(node))) is None:
            size = 1
            for part in node.args if isinstance(node, Call) else children(node):
                size += self._size(part)
            self._sizes[id(node)] = size
            self._measured.append(node)
        return size
