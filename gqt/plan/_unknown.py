"""Where a plan may read a table without saying so. Every engine's plans are held to this rule."""

import re
from functools import lru_cache

from gqt.plan._model import SCANS, walk
from gqt.plan._shapes import Node

_HARMLESS = re.compile(
    # Rows that the statement itself spells out, or none.
    r"values?|(?:scan)?(?:constant|const|literal|dummy|empty|single|one|placeholder)"
    r"(?:rows?|result|relation|values?|set)*|result|dual|localrelation|localtable"
    # Rows that are worked out.
    r"|range|generateseries|series|unnest|projection|project|insert"
    # The rows of another part of the same plan.
    r"|cte|cteref|reccte|recursivecte|worktable|outerreference"
    # A count that is kept beside the table.
    r"|metadatacount"
)


def unknown_reads(root: Node) -> list[Node]:
    """The nodes that may read any table in any way, so that nothing can be said to be absent.

    A node's `may_read` decides. Without one it is so of every leaf that is neither a scan nor
    known by its name to be harmless: an operator that nobody thought of is unknown by default.
    """
    return [
        node
        for node in walk(root)
        if node.get("may_read", not (node.get("inputs") or _is_known_leaf(node["node"])))
    ]


@lru_cache(maxsize=256)
def _is_known_leaf(name: str) -> bool:
    """`Values`, `VALUES_SCAN` and `ValuesExec` are one name."""
    letters = re.sub(r"[\W_]", "", name.lower()).removesuffix("exec").removesuffix("scan")
    return name in SCANS or bool(_HARMLESS.fullmatch(letters))
