"""How a scan reaches its rows, decided by asking Lance's own scanner to plan it.

Lance gives its plan only as text, and prints strings raw, so a value can imitate any part of that
text. We therefore read the plan of a twin filter, in whose strings a mark follows each piece of
punctuation. That keeps their order, equality, prefixes and wildcards, and so the plan. The twin
is trusted only if its text, without the marks, is the text of the real plan.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from gqt import PlanningError
from gqt.plan import Node, index_names, probe_leaves
from gqt_engines.lance.facts import IndexFact
from gqt_engines.lance.plan_text import read_probe
from gqt_engines.lance.tables import Dataset, failing_as, quote_column, quote_string, scanner

__all__ = ["Access", "Quote", "Render", "decide_access", "quote_column", "quote_string"]

Quote = Callable[[str], str]
Render = Callable[[Quote], str]
"""Gives a filter in Lance's SQL, with every string value passed through its argument.

The filter must not compute from a string constant, as `length('a,b')` does, nor pass the text of
a date or a time through `Quote`. `render(quote_string)` is the filter to run.
"""

_PUNCTUATION = re.compile(r"""[][(){}@,:="' \n]""")
_PRIVATE_USE = range(0xF0000, 0xFFFFE)


@dataclass(frozen=True, slots=True)
class Access:
    fields: Node = field(default_factory=lambda: Node(access="sequential"))
    """For the Scan node: `access` and, on a probe, `index`, `index_query` and `residual`."""
    native: str = ""
    """Lance's text, if it was asked. It holds paths, so keep it out of the plan's document."""

    @property
    def probes(self) -> bool:
        """The value of `indexes` for the `scanner` that runs the scan."""
        return self.fields["access"] == "index_probe"


def decide_access(
    dataset: Dataset, facts: Sequence[IndexFact], columns: Sequence[str], render: Render | None
) -> Access:
    """`index_probe` if Lance would use an index for the filter, else `sequential`.

    Lance is not asked if there is no filter or no index. No rows are read. Raises `PlanningError`.
    """
    if render is None or not facts:
        return Access()
    doing = f"cannot plan the scan of `{Path(dataset.uri).stem}`"

    def explain(where: str) -> str:
        with failing_as(PlanningError, doing):
            return str(scanner(dataset, columns, where, indexes=True).explain_plan())

    where = render(quote_string)
    native = explain(where)
    if "query=" not in native:
        return Access(native=native)
    mark = next(chr(code) for code in _PRIVATE_USE if chr(code) not in where + native)
    # An n-gram index needs a needle of three characters, which marks must not make up. So the
    # second twin spares the first two characters: too few to imitate anything.
    for spared in (0, 2):
        twin_where = render(_marking(mark, spared))
        twin = native if twin_where == where else explain(twin_where)
        if twin.replace(mark, "") == native:
            return _from_probe(read_probe(twin, facts, mark), native)
    raise PlanningError(f"{doing}: its strings cannot be told from the rest of Lance's plan")


def _marking(mark: str, spared: int) -> Quote:
    def quote(value: str) -> str:
        return quote_string(value[:spared] + _PUNCTUATION.sub(rf"\g<0>{mark}", value[spared:]))

    return quote


def _from_probe(probe: Node | None, native: str) -> Access:
    if probe is None:
        return Access(native=native)
    names = sorted({name for leaf in probe_leaves(probe) for name in index_names(leaf)})
    return Access({"access": "index_probe", "index": names, **probe}, native)
