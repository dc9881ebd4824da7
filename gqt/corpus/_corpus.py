"""A manifest with its query files, and the case that each id stands for."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from gqt.case import Case, Options, Step
from gqt.corpus._files import FilesOnDisk, beside
from gqt.corpus._input import check_input, command_input
from gqt.corpus._manifest import Manifest, ManifestObject, check_id
from gqt.corpus._rules import AppliedRules, ManifestRules
from gqt.errors import ErrorList, GqtError, Location, suggest
from gqt.text import Source, file_name_key


@dataclass(frozen=True, slots=True)
class _Member:
    """A query or a workload."""

    name: str
    at: Location
    entry: ManifestObject | None = None
    """None for a query that only `query_files` names."""
    file: Path | None = None

    @property
    def is_workload(self) -> bool:
        return self.entry is not None and "queries" in self.entry.fields


class Corpus:
    """A mistake in one query's own file or claims shows only when its case is asked for."""

    def __init__(self, manifest: Manifest, files: FilesOnDisk) -> None:
        self.manifest, self._top, self._files = manifest, manifest.top, files
        self._path = manifest.options.at.path
        self._claims = self._top.claims()
        self.rules = ManifestRules(self._top)
        check_input(self._top)
        members = list(self._listed())
        self._members = {member.name: member for member in members}
        if errors := [*self._id_errors(members), *self._workload_errors()]:
            raise ErrorList(errors)
        if not members:
            hint = 'add "queries", or "query_files": "queries/*.sql"'
            raise GqtError("the corpus has no query", self._top.place(), hint)

    @property
    def names(self) -> Collection[str]:
        return self._members.keys()

    def options(self, name: str) -> Options:
        return self.manifest.options_of(self._members[name].entry)

    def skip_reason(self, name: str) -> str | None:
        entry = self._members[name].entry
        return entry.fields.get("skip_reason") if entry else None

    def place(self, name: str) -> Location | None:
        """Where the manifest names the id, if it does."""
        entry = self._members[name].entry
        return entry.place("id") if entry else None

    @property
    def query_files(self) -> list[Path]:
        return [member.file for member in self._members.values() if member.file]

    def case(self, name: str) -> Case:
        if reason := self.skip_reason(name):
            return Case(self._path, self.options(name), skip=reason)
        return self.unskipped(name)

    def unskipped(self, name: str) -> Case:
        """Its case, whether or not it has a `skip_reason`."""
        member, top = self._members[name], self._top
        case = Case(self._path, self.options(name))
        own = member.entry.claims() if member.entry else []
        if "fixture" in top.fields:
            case.fixture = Source(top.fields["fixture"], top.place("fixture"))
        queries = [member]
        if member.entry and member.is_workload:
            queries = [self._members[one] for one in member.entry.fields["queries"]]
        case.files = [query.file for query in queries if query.file]
        elsewhere = set(self.manifest.options.engines) - set(case.options.engines)
        claims = [*(claim for claim in self._claims if claim.engine not in elsewhere), *own]
        steps = [replace(self._step(query), claims=claims) for query in queries]
        if self.manifest.has_command:
            texts = [{"id": step.label, "query": step.body.text} for step in steps]
            body = Source("\n".join(step.body.text for step in steps), steps[0].body.at)
            sent = command_input(top, name, texts)
            steps = [Step("query", member.at, body, name, claims=claims, sent=sent)]
            case.rules = AppliedRules(self.rules)
        case.items += steps
        return case

    def _step(self, query: _Member) -> Step:
        fields = query.entry.fields if query.entry else {}
        if query.file:
            if not self._files.has(query.file):
                others = (other.name for other in query.file.parent.glob("*"))
                cause = f"there is no file {Location(query.file)}"
                raise GqtError(cause, query.at, suggest(query.file.name, others))
            body = Source(self._files.text(query.file).rstrip(), Location(query.file, 1))
        else:
            assert query.entry
            lines = query.entry.strings("query")
            body = Source(
                "\n".join(line.text for line in lines), lines[0].at if lines else query.at
            )
        if not body.text.strip():
            raise GqtError(f"the query `{query.name}` is empty", body.at)
        return Step("query", query.at, body, query.name, params=fields.get("params"))

    def _listed(self) -> Iterator[_Member]:
        found = [_Member(file.stem, Location(file, 1), file=file) for file in self._query_files()]
        by_name = {member.name: member for member in found}
        described: set[Path | None] = set()
        for entry in self._top.parts("queries"):
            name, at, fields = entry.fields["id"], entry.place("id"), entry.fields
            if "query" in fields and "file" in fields:
                raise GqtError("give `query` or `file`, not both", entry.place("file"))
            if "query" in fields:
                yield _Member(name, at, entry)
            elif "file" in fields:
                described.add(file := beside(self._path.parent, fields["file"]))
                yield _Member(name, at, entry, file)
            elif name in by_name:
                described.add(by_name[name].file)
                yield replace(by_name[name], entry=entry)
            else:
                cause = f"`{name}` has no `query` or `file`, and is not among `query_files`"
                raise GqtError(cause, at, suggest(name, by_name))
        yield from (member for member in found if member.file not in described)
        for entry in self._top.parts("workloads"):
            yield _Member(entry.fields["id"], entry.place("id"), entry)

    def _query_files(self) -> list[Path]:
        files: set[Path] = set()
        for pattern in self._top.strings("query_files"):
            matches = set(self._files.matching(self._path.parent, pattern.text))
            if not matches - {self._path}:
                hint = "the pattern is relative to the manifest, as in `queries/*.sql`"
                raise GqtError(f"no file matches `{pattern.text}`", pattern.at, hint)
            files |= matches
        return sorted(files - {self._path}, key=Path.as_posix)

    def _id_errors(self, members: list[_Member]) -> Iterator[GqtError]:
        taken = {
            file_name_key(case.stem): (case.stem, Location(case))
            for case in self._files.matching(self._path.parent, "*.gqt")
        }
        for member in members:
            key = file_name_key(member.name)
            try:
                check_id(member.name, member.at)
            except GqtError as error:
                yield error
            if key in taken:
                other, there = taken[key]
                cause = f"the id `{member.name}` is taken by {there}"
                if other != member.name:
                    cause += f", since some systems take it and `{other}` for one file name"
                yield GqtError(cause, member.at, "each needs a snapshot of its own: rename one")
            taken.setdefault(key, (member.name, member.at))

    def _workload_errors(self) -> Iterator[GqtError]:
        queries = {name: None for name, member in self._members.items() if not member.is_workload}
        for workload in self._top.parts("workloads"):
            for name in workload.strings("queries"):
                if name.text not in queries:
                    cause = f"the corpus has no query `{name.text}`"
                    yield GqtError(cause, name.at, suggest(name.text, queries))
