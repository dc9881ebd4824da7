"""What the operators of one run share."""

from collections import Counter
from dataclasses import dataclass, field

from gqt import StatementError
from gqt_engines.graph.compute.arrays import Table
from gqt_engines.graph.language.values import Values
from gqt_engines.graph.storage.view import View


@dataclass
class Run:
    view: View
    values: Values
    work_limit: int | None = None
    work: int = 0
    sides: dict[int, str] = field(default_factory=dict)
    """By `id()` of the node, the side that each switch ended on."""
    warm: bool = False
    """Whether some Expand has used an adjacency of a whole edge table."""
    outer: list[Table] = field(default_factory=list)
    """The outer rows of the blocks that are running, innermost last."""
    scanned: dict[int, Table] = field(default_factory=dict)
    """By `id()` of the node, the rows of table scans, which several parents may share."""
    widening: int | None = None
    """Under a Sort, how many times its `fetch` a `nearest` scan takes. Ties are then kept too."""
    cut_short: bool = False
    """Whether that scan left rows behind."""
    shares: Counter[int] = field(default_factory=Counter)
    """By `id()` of the node, its share of the measured work."""
    _shared_out: int = 0

    def finished(self, node: object, rows: int) -> None:
        """A node's share is the rows that it handled or, if more, those that Lance read for it."""
        scanned = self.view.meter.rows_scanned if self.view.meter else 0
        self.shares[id(node)] += max(rows, scanned - self._shared_out)
        self._shared_out = scanned

    def charge(self, rows: int) -> None:
        """Count rows that a traversal handles against the query's budget, if it has one."""
        self.work += rows
        if self.work_limit is not None and self.work > self.work_limit:
            cause = f"resource limit exceeded for traversal_work_limit: limit {self.work_limit}"
            raise StatementError(cause, hint="raise it with `set traversal_work_limit = N;`")
