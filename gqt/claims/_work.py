"""The claim about what running a query took."""

from gqt.claims._evidence import CannotJudge, Evidence, Refuted
from gqt.claims._forms import form
from gqt.errors import GqtError
from gqt.plan import node_name, walk


@form("work~<=~<ceiling:number>", "work <= 500")
def work_at_most(evidence: Evidence, ceiling: int) -> None:
    try:
        work = evidence.count_work() if evidence.count_work else None
    except GqtError as error:
        raise CannotJudge(error.cause, notes=[error.hint]) from None
    if work is None:
        raise CannotJudge("this engine does not count the work of this statement")
    if work.count <= ceiling:
        return
    found = f"{work.count:,} {work.unit} of work"
    nodes = [] if evidence.plan.opaque else walk(evidence.plan.physical)
    if busiest := max((n for n in nodes if n.get("work")), key=lambda n: n["work"], default=None):
        note = f"{busiest['work']:,} of them are in {node_name(busiest)}"
        raise Refuted(found, [busiest], [note])
    raise Refuted(found)
