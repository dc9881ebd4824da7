"""Which of a capture's statements count: those that `ignore` leaves, and `matching` picks."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from gqt import GqtError
from gqt.changes import Change
from gqt.observation import Observation
from gqt.plan import scans, unknown_reads, walk
from gqt.sql import tokens
from gqt_runner.capture.recorder import CapturedStatement


@dataclass(frozen=True, slots=True)
class Selection:
    ignored: Sequence[str] = ()
    """Tables, as globs."""
    tables: Sequence[str] = ()
    texts: Sequence[str | re.Pattern[str]] = ()

    @classmethod
    def ignoring(cls, tables: Iterable[str]) -> "Selection":
        names = list(tables) if isinstance(tables, Iterable) else [None]
        if isinstance(tables, str) or not all(isinstance(name, str) for name in names):
            raise GqtError("`ignore` is a list of tables", hint='write `ignore=["a_table"]`')
        return cls(sorted(set(map(str, names))))

    def matching(self, table: object, sql: object) -> "Selection":
        if not (table or sql):
            raise GqtError("nothing to match", hint="give `table=`, `sql=` or both")
        if not (isinstance(table, str | None) and isinstance(sql, str | re.Pattern | None)):
            hint = "`table` is one name, and `sql` a text or what `re.compile` gives"
            raise GqtError("cannot match by a value of this type", hint=hint)
        tables, texts = [table] if table else [], [sql] if sql else []
        return replace(self, tables=[*self.tables, *tables], texts=[*self.texts, *texts])

    def keeps(self, captured: CapturedStatement) -> bool:
        """A statement whose tables are not known is never left out for its tables."""
        if not all(_holds(captured, text) for text in self.texts):
            return False
        if not (self.ignored or self.tables) or (used := _tables(captured)) is None:
            return True
        if used and all(map(self._ignores, used)):
            return False
        # A value such as NULL leaves no table in the plan.
        return set(self.tables) <= set().union(*used or [set(_names(captured))])

    def words(self) -> list[str]:
        """As the test might spell it."""
        texts = (text if isinstance(text, str) else text.pattern for text in self.texts)
        return [
            *(f"ignore={name!r}" for name in self.ignored),
            *(f"matching table={name!r}" for name in self.tables),
            *(f"matching sql={text!r}" for text in texts),
        ]

    def _ignores(self, names: set[str]) -> bool:
        return any(fnmatchcase(name, glob) for name in names for glob in self.ignored)


def _holds(captured: CapturedStatement, text: str | re.Pattern[str]) -> bool:
    sql = " ".join(" ".join(captured.outline.lines).split())
    if isinstance(text, str):
        return " ".join(text.split()).casefold() in sql.casefold()
    return bool(text.search(sql))


def _tables(captured: CapturedStatement) -> list[set[str]] | None:
    """Each table that it reads or writes, by all of its names. None if that is not known."""
    written = [{name} for name in _inserted_into(captured)]
    if captured.plan is None:
        return None if captured.outline.may_read else written
    root = captured.plan.physical
    if unknown_reads(root) or not all(scan.get("table") for scan in scans(root)):
        return None
    written += [{str(target)} for node in walk(root) if (target := node.get("target"))]
    return written + [
        {str(scan["table"]), str(scan.get("partition", scan["table"])), *scan.get("inherits", ())}
        for scan in scans(root)
    ]


def _names(captured: CapturedStatement) -> Iterator[str]:
    for token in tokens(" ".join(captured.outline.lines)):
        yield token[0][1:-1] if token.lastgroup == "quoted" else token[0].lower()


def _inserted_into(captured: CapturedStatement) -> list[str]:
    """From the text, since an insert of values is not planned."""
    names = list(_names(captured)) if captured.only_inserts() else []
    after = names[names.index("into") + 1 :] if "into" in names else []
    return after[2:3] if after[1:2] == ["."] else after[:1]


def advice_on_caches(changes: Sequence[Change], seen: Iterable[Observation]) -> list[str]:
    """If all that differs is whether some tables are looked up at all, a cache may be why."""
    lookups: set[str] = set()
    for change in changes:
        entry = change.new or change.old
        verb, _, tables = change.query.partition("#")[0].partition(" ")
        if (change.old and change.new) or not entry or entry.get("count") != 1 or verb != "select":
            return []
        lookups.update(tables.split(", "))
    read = [{s.get("table") for s in scans(one.plan.physical)} for one in seen if one.plan]
    new = sum(change.new is not None for change in changes)
    if len(read) == new or sum(tables <= lookups for tables in read) != new:
        return []
    ignore = ", ".join(f'"{table}"' for table in sorted(lookups))
    return [
        "if the application caches this lookup, only the first test to need it sends it:",
        f"leave it out of each capture with `ignore=[{ignore}]`",
    ]
