"""Seeds, written out or generated. Rows are made only when a fixture has to be built."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gqt.case import _yaml
from gqt.case._generators import I64, Generator, generator
from gqt.case._sections import content_lines
from gqt.engine import Record
from gqt.errors import GqtError, suggest
from gqt.text import Source, parse_json

_MOST_ROWS = 10**7
_MOST_BATCH_ROWS = 10**6
_MOST_COMMITS = 10**5
_MOST_BYTES = 2**32
_FORM = 'write a row as {"type": "<table>", "data": {...}}'


@dataclass(frozen=True, slots=True)
class SeedLines:
    """One JSON record a line, all in one batch."""

    source: Source

    def __iter__(self) -> Iterator[Sequence[Record]]:
        if records := [_record(line) for line in content_lines(self.source)]:
            yield records


def _record(line: Source) -> Record:
    row = parse_json(line.text, line.at, exact=True)
    if not isinstance(row, dict):
        raise GqtError("a seed row must be a JSON object", line.at, _FORM)
    names = ("edge", "from", "to") if "edge" in row else ("type",)
    known = (*names, "data", "id")
    for key in row:
        if key not in known:
            raise GqtError(f"unknown key `{key}` in a seed row", line.at, suggest(key, known))
    for name in names:
        if name not in row:
            cause = (
                "expected 'type' or 'edge' field" if name == "type" else f"edge missing '{name}'"
            )
            raise GqtError(cause, line.at, _FORM if name == "type" else "")
    for name in (*names, "id"):
        if not isinstance(row.get(name, ""), str):
            raise GqtError(f"`{name}` must be a string", line.at)
    if not isinstance(row.get("data", {}), dict):
        raise GqtError("`data` must be a JSON object", line.at, _FORM)
    ends = (row["from"], row["to"]) if "edge" in row else None
    return Record(row[names[0]], row.get("data", {}), line.at, row.get("id"), ends)


class Recipe:
    """Generated tables. In a fixture's `generate.yaml` the seed is a key of the recipe."""

    def __init__(self, source: Source, seed: int | None = None) -> None:
        fields = _yaml.load(source)
        fields.only(("tables", "seed") if seed is None else ("tables",))
        chosen = fields.number("seed", 0, 2 * I64 + 1, 0) if seed is None else seed
        self._tables = [_Table(spec, chosen) for spec in fields.mappings("tables", 256)]
        self.rows = sum(table.rows for table in self._tables)
        for used, most, what in (
            (self.rows, _MOST_ROWS, "rows"),
            (sum(len(table.sizes) for table in self._tables), _MOST_COMMITS, "commits"),
            (sum(table.bytes for table in self._tables), _MOST_BYTES, "bytes"),
        ):
            if used > most:
                cause = f"the recipe makes {used:,} {what}, and the limit is {most:,}"
                raise GqtError(cause, source.at)

    def __iter__(self) -> Iterator[Sequence[Record]]:
        for table in self._tables:
            yield from table.batches()


class _Table:
    def __init__(self, spec: _yaml.YamlMapping, seed: int) -> None:
        ends = ("from", "to") if spec.get("kind") == "edge" else ()
        spec.choice("kind", ("node", "edge", "table"), None)
        rest = ("rows", "commits", "columns", "start", "wrap", "id", "batch_rows")
        spec.only(["kind", "name", *rest, *ends])
        self._spec = spec
        self._name: str = spec.take("name", str)
        self._start: int = spec.number("start", 0, I64, 0)
        self._wrap: int | None = spec.number("wrap", 1, I64, None)
        self.rows: int = spec.number("rows", 0, _MOST_ROWS)
        self.sizes = _batch_sizes(spec, self.rows)
        self._columns = _generators(spec.take("columns", dict, {}), seed, self._name, "data")
        self._identity = {
            key: generator(spec.take(key, dict), seed, self._name, f"row.{key}")
            for key in (*ends, *({"id"} & spec.keys()))
        }
        self.bytes = self.rows * sum(made.size for made in self._columns.values())

    def batches(self) -> Iterator[list[Record]]:
        first = self._start
        for size in self.sizes:
            ordinals = range(first, first + size)
            yield [self._record(i % self._wrap if self._wrap else i) for i in ordinals]
            first += size

    def _record(self, ordinal: int) -> Record:
        data = {name: made.value(ordinal) for name, made in self._columns.items()}
        identity = {}
        for key, made in self._identity.items():
            if not isinstance(value := made.value(ordinal), str):
                raise GqtError(f"`{key}` must generate strings", self._spec.place(key))
            identity[key] = value
        ends = (identity["from"], identity["to"]) if "from" in identity else None
        return Record(self._name, data, self._spec.at, identity.get("id"), ends)


def _batch_sizes(spec: _yaml.YamlMapping, rows: int) -> list[int]:
    fixed = spec.number("batch_rows", 1, _MOST_BATCH_ROWS, None)
    fewest = -(-rows // (fixed or _MOST_BATCH_ROWS))
    if fewest > _MOST_COMMITS:
        cause = f"the table takes {fewest:,} commits, and the limit is {_MOST_COMMITS:,}"
        raise GqtError(cause, spec.place("batch_rows"))
    commits = spec.number("commits", fewest, fewest if fixed else min(rows, _MOST_COMMITS), fewest)
    if fixed:
        return [min(fixed, rows - done) for done in range(0, rows, fixed)]
    return [rows // commits + (batch < rows % commits) for batch in range(commits)]


def _generators(
    specs: _yaml.YamlMapping, seed: int, table: str, prefix: str
) -> dict[str, Generator]:
    if len(specs) > 256:
        raise GqtError("a recipe may name at most 256 columns", specs.at)
    return {n: generator(specs.take(n, dict), seed, table, f"{prefix}.{n}") for n in specs}


def generated_params(source: Source, seed: int) -> dict[str, object]:
    fields = _yaml.load(source)
    fields.only(("params",))
    made = _generators(fields.take("params", dict), seed, "params", "param")
    return {name: one.value(0) for name, one in made.items()}
