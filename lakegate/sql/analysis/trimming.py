"""Drop the columns that nothing uses, so that no engine reads them and no estimate counts them.

Every column has an id of its own, so one set of used ids serves the whole tree. The tree is visited from the
result down to the tables, which puts each use before the place that makes the column.
"""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from lakegate.sql.tree import (
    Const,
    Cte,
    CteScan,
    Derived,
    Join,
    Query,
    Ref,
    Relation,
    Scan,
    Select,
    SetOperation,
    Subquery,
    Values,
    has_volatile,
    map_children,
)
from lakegate.sql.types import BOOL


def trim(select: Select) -> Select:
    trimmed = _Trimmer().query(select, range(len(select.outputs)))
    assert isinstance(trimmed, Select)
    return trimmed


class _Trimmer:
    def __init__(self) -> None:
        self._used: set[int] = set()
        self._of_ctes: dict[int, set[int]] = defaultdict(set)

    def query(self, query: Query, wanted: Collection[int]) -> Query:
        """Outputs that are not wanted become NULL, so that the others keep their places."""
        if isinstance(query, Values):
            return self._expression(query, whole=True)  # type: ignore[no-any-return]
        if isinstance(query, SetOperation):
            wanted = wanted if query.operator == "UNION ALL" else range(len(query.types))
            return replace(query, left=self.query(query.left, wanted), right=self.query(query.right, wanted))
        outputs = tuple(
            output if query.distinct or at in wanted or has_volatile(output) else Const(None, output.type)
            for at, output in enumerate(query.outputs)
        )
        own: Select = self._expression(replace(query, outputs=outputs, source=None, ctes=()), whole=True)
        source = query.source and self._relation(query.source)
        ctes = [self._cte(cte) for cte in reversed(query.ctes) if cte.id in self._of_ctes]
        return replace(own, source=source, ctes=tuple(reversed(ctes)))

    def _cte(self, cte: Cte) -> Cte:
        wanted = range(len(cte.query.types)) if cte.recursive else self._of_ctes[cte.id]
        return replace(cte, query=self.query(cte.query, wanted))

    def _expression(self, node: Any, *, whole: bool = False) -> Any:
        if isinstance(node, Ref):
            self._used.add(node.id)
        if isinstance(node, Subquery) and not whole:
            query = self.query(node.query, () if node.kind == "exists" else range(len(node.query.types)))
            return replace(node, query=query, operand=node.operand and self._expression(node.operand))
        return map_children(node, self._expression)

    def _relation(self, relation: Relation) -> Relation:
        if isinstance(relation, Join):
            condition = relation.condition and self._expression(relation.condition)
            right = self._relation(relation.right)  # first, since it may use the left's columns
            return Join(relation.kind, self._relation(relation.left), right, condition)
        if not isinstance(relation, Scan | Derived | CteScan):
            return self._expression(relation)  # type: ignore[no-any-return]
        wanted = [at for at, column in enumerate(relation.columns) if column.id in self._used]
        if isinstance(relation, CteScan):
            self._of_ctes[relation.cte_id].update(wanted)
            return relation
        if isinstance(relation, Scan):
            columns, keys = (tuple(each[at] for at in wanted) for each in (relation.columns, relation.keys))
            return replace(relation, columns=columns, keys=keys)  # type: ignore[arg-type]
        query = self.query(relation.query, set(wanted))
        if not isinstance(query, Select):
            return replace(relation, query=query)
        kept = [pair for pair in zip(relation.columns, query.outputs, strict=True) if self._is_needed(*pair, query)]
        refs, outputs = zip(*kept or [(replace(relation.columns[0], type=BOOL), Const(True, BOOL))], strict=True)
        return replace(relation, query=replace(query, outputs=outputs), columns=refs)

    def _is_needed(self, column: Ref, output: object, query: Select) -> bool:
        return column.id in self._used or query.distinct or not isinstance(output, Const)
