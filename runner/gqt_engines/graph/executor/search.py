"""Full-text and vector search."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from gqt import GqtError, StatementError
from gqt_engines.graph.compute.arrays import Table, sorted_rows
from gqt_engines.graph.compute.evaluate import constant
from gqt_engines.graph.executor.run import Run
from gqt_engines.graph.language.expr import ID, SCORES, Expr
from gqt_engines.graph.planner.nodes import Ranked
from gqt_engines.graph.storage.view import View
from gqt_engines.lance import Dataset, failing_as, library

_DISTANCE, _SCORE = SCORES["nearest"], SCORES["bm25"]
_DEFAULT_EDITS = 2


def text_matches(call: Expr, run: Run) -> Table:
    """The `__id` and `_score` of each row that a search, or `bm25`, matches."""
    target, *rest = call.args
    query, *given = (constant(arg, run.values) for arg in rest)
    edits = given[0] if given else _DEFAULT_EDITS if call.op == "fuzzy" else 0
    if query is None or edits is None:
        return pa.schema([(ID, pa.string()), (_SCORE, pa.float32())]).empty_table()
    if edits not in range(2**32):
        raise StatementError(f"fuzzy cannot allow {edits} edits", line=call.line)
    view, table, column = run.view, call.member, target.member
    match = library().query.MatchQuery(query, column, fuzziness=edits)
    if any(fact.column == column and fact.kind == "inverted" for fact in view.facts(table)):
        return view.read(table, [ID, _SCORE], full_text_query=match)
    indexed = view.keep(("text", table, column), lambda: _indexed(view, table, column))
    with failing_as(GqtError, f"cannot search `{target}`"):
        return indexed.to_table(columns=[ID, _SCORE], full_text_query=match)


def _indexed(view: View, table: str, column: str) -> Dataset:
    """A copy of the column in memory, with a full-text index.

    Without an index Lance neither folds case nor stems, so having one would change the rows.
    """
    rows = view.read(table, list(dict.fromkeys([ID, column])))
    copy = library().write_dataset(rows, "memory://text")
    copy.create_scalar_index(column, "INVERTED")
    return copy


def nearest(ranked: Ranked, table: str, columns: Sequence[str], where: str, run: Run) -> Table:
    """The nearest rows that pass the filter, with their `_distance`."""
    view = run.view
    target, query = ranked.call.args
    vector = constant(query, run.values)
    if vector is None:
        raise StatementError(f"nearest has no vector to search for: {query} is null")
    most = view.row_count(table)
    wanted = min((ranked.fetch or 0) * (run.widening or 1), most)
    search = {"column": target.member, "q": pa.array(map(float, vector), pa.float32())}
    search |= {"metric": "l2", "use_index": view.indexes, "minimum_nprobes": 1}
    if ranked.nprobes:
        search["maximum_nprobes"] = min(ranked.nprobes, 2**31)
    # Lance breaks ties by where rows are stored, so ask until the last tie has been seen.
    asked = wanted + 1
    while True:
        rows = view.read(table, [*columns, _DISTANCE], where, nearest={**search, "k": asked})
        rows = rows.take(sorted_rows([(rows[_DISTANCE], False), (rows[ID], False)]))
        best = first_with_ties(rows, wanted, _DISTANCE)
        if len(best) < asked:
            run.cut_short = len(best) < len(rows)
            return best if run.widening else best[:wanted]
        asked *= 4


def first_with_ties(rows: Table, count: int, score: str) -> Table:
    """The first of some sorted rows, and any more that have the score of the last of them."""
    if not 0 < count < len(rows):
        return rows[:count]
    tied = pc.sum(pc.equal(rows[score][count:], rows[score][count - 1])).as_py()
    return rows[: count + tied]
