"""The entries of a test's snapshot."""

from collections import Counter
from collections.abc import Mapping, Sequence

from gqt.plan import scans, walk
from gqt.snapshot import Entry
from gqt_runner.capture.recorder import CapturedStatement


def keyed(statements: Sequence[CapturedStatement]) -> dict[str, CapturedStatement]:
    """By verb and tables, as in `select customers, orders#2`.

    A new column changes the text of every query of its model. Were the key a hash of the text, a
    plan that changed along with it would show only as one entry gone and another new.
    """
    found, met = {}, Counter[str]()
    for captured in sorted(statements, key=lambda captured: captured.text):
        assert captured.plan
        tables = {scan.get("table") for scan in scans(captured.plan.physical)}
        tables |= {node.get("target") for node in walk(captured.plan.physical)}
        name = f"{captured.outline.verb} {', '.join(sorted(filter(None, tables)))}".strip()
        met[name] += 1
        found[name + f"#{met[name]}" * (met[name] > 1)] = captured
    return found


def entries_of(statements: Mapping[str, CapturedStatement]) -> dict[str, Entry]:
    entries = {}
    for key, captured in statements.items():
        entry = captured.entry()
        entries[key] = {"query": entry["query"], "count": captured.senders.total()} | entry
    return entries
