"""The conformance suite, which any engine can run against itself.

class TestMyEngine(EngineConformance):
    engine = "mine"
"""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import pytest

from gqt import Fact, Location, Plan, Result, Source, Statement, StatementError
from gqt.case import parse_case, result_rows
from gqt.claims import Evidence, parse_claim
from gqt.engine import (
    Cataloging,
    Counting,
    Enumerating,
    Indexing,
    IndexSwitching,
    Restarting,
    Saving,
)
from gqt.plan import probed_columns, scans, short_plan, table_name, total_work, unknown_reads
from gqt.text import validate
from gqt_runner.execution import OpenCase, Runner, load_engine

__all__ = ["EngineConformance"]

T = TypeVar("T")

_ROWS = 5000
_SEED = f"""
--- seed generate: v1 seed: 1
tables:
  - name: Item
    rows: {_ROWS}
    columns:
      n: {{kind: ordinal}}
      shelf: {{kind: modulo, modulus: {_ROWS // 2}}}
      label:
        kind: ranges
        ranges: [{{end: 1, value: null}}, {{end: 2, value: "it's \\"\\u00e9\\"; --\\\\ :n %s"}}]
        fallback: plain
"""
_AWKWARD = 'it\'s "\u00e9"; --\\ :n %s'
# Each needs the rows of `item`, by way of operators that an engine may not have been taught.
_ROUNDABOUT = (
    "SELECT n FROM (SELECT n, shelf FROM item) AS s WHERE shelf + 1 = 8",
    "SELECT 1 AS n UNION ALL SELECT n FROM item",
    "SELECT (SELECT max(n + shelf) FROM item) AS n",
    "SELECT 1 AS n WHERE 7 IN (SELECT n + shelf FROM item)",
    "WITH c AS (SELECT n FROM item) SELECT a.n FROM c AS a JOIN c AS b ON a.n = b.n + 1",
    "WITH RECURSIVE r (n) AS (SELECT min(n + shelf) FROM item"
    " UNION ALL SELECT n + 1 FROM r WHERE n < 3) SELECT n FROM r",
    "SELECT rank() OVER (ORDER BY shelf) AS n FROM item",
)


@dataclass(frozen=True)
class _Language:
    table: str
    schema: str
    by_shelf: str
    by_label: str
    insert: str
    delete: str
    broken: str
    inserted: Mapping[str, int]


_LANGUAGES = {
    "sql": _Language(
        table="item",
        schema="CREATE TABLE item (n BIGINT NOT NULL, shelf BIGINT NOT NULL, label TEXT);",
        by_shelf="SELECT n, label FROM item WHERE shelf = :shelf",
        by_label="SELECT n FROM item WHERE label = :label",
        insert="INSERT INTO item (n, shelf, label) VALUES (:n, 7, 'new')",
        delete="DELETE FROM item WHERE shelf = 7",
        broken="SELECT n FROM no_such_table",
        inserted={"rows": 1},
    ),
    "gq": _Language(
        table="Item",
        schema="node Item { n: I64 @key  shelf: I64 @index  label: String? }",
        by_shelf="query q($shelf: I64) { match { $i: Item { shelf: $shelf } }"
        " return { $i.n as n, $i.label as label } }",
        by_label="query q($label: String) { match { $i: Item { label: $label } }"
        " return { $i.n as n } }",
        insert='query q($n: I64) { insert Item { n: $n, shelf: 7, label: "new" } }',
        delete="query q() { delete Item where shelf = 7 }",
        broken="query q() { match { $i: Nothing } return { $i.n } }",
        inserted={"nodes": 1, "edges": 0},
    ),
}


class _Bench:
    """An engine with the suite's one table, in a folder of its own."""

    def __init__(
        self, runner: Runner, folder: Path, name: str, settings: Mapping[str, Any]
    ) -> None:
        self.runner, self.folder, self._name, self._settings = runner, folder, name, settings
        loaded = load_engine(name, settings)
        self._engine, self._indexing = loaded.engine, loaded.can.get(Indexing)
        self.language = _LANGUAGES[self._engine.language]
        self.has_indexes = self._engine.language == "gq" or bool(self._indexing)
        (folder / "pyproject.toml").touch()

    def open(
        self, *, writes: bool = False, indexed: bool = True
    ) -> AbstractContextManager[OpenCase]:
        language = self.language
        text = f"--- runner\nsettings: {json.dumps(dict(self._settings))}\n"
        if self._engine.language == "gq":
            text += f"indexes: {json.dumps(indexed)}\n"
        text += f"--- schema\n{language.schema}\n{_SEED.replace('Item', language.table)}"
        if indexed and self._indexing:
            text += f"--- setup\n{self._indexing.index_statement('by_shelf', 'item', 'shelf')}\n"
        text += f"--- mutate\n{language.insert}" if writes else f"--- query\n{language.by_shelf}"
        return self.runner.open(parse_case(text, self.folder / "conformance.gqt"), self._name)

    def lookup(self, shelf: int = 7, *, execute: bool = True) -> Statement:
        return Statement(self.language.by_shelf, {"shelf": shelf}, execute=execute)

    def insert(self) -> Statement:
        return Statement(self.language.insert, {"n": _ROWS}, writes=True, explain=False)


def _numbers(result: Result) -> list[int]:
    return sorted(row["n"] for row in result_rows(result, ordered=False))


def _plan(result: Result) -> Plan:
    assert result.plan is not None, "a read must give a plan"
    return result.plan


def _accesses(result: Result) -> set[tuple[str, ...]]:
    return {(scan["access"], *probed_columns(scan)) for scan in scans(_plan(result).physical)}


def _having(run: OpenCase, capability: Callable[..., T]) -> T:
    if (session := run.can.get(capability)) is None:
        pytest.skip(f"the engine lacks the optional capability {capability.__name__}")
    return session


_ON_SHELF = [7, 7 + _ROWS // 2]


class EngineConformance:
    """Subclass it under a name that pytest collects, and set `engine`."""

    engine: ClassVar[str]
    """The engine's name in the entry-point group `gqt.engines`."""
    settings: ClassVar[Mapping[str, Any]] = {}
    writes: ClassVar[bool] = True
    """False for an engine that refuses every write."""

    @pytest.fixture(scope="class", name="bench")
    @classmethod
    def _bench(cls, tmp_path_factory: pytest.TempPathFactory) -> Iterator[_Bench]:
        with closing(Runner()) as runner:
            yield _Bench(runner, tmp_path_factory.mktemp("conformance"), cls.engine, cls.settings)

    def test_rows_come_back_with_nulls_and_text_intact(self, bench: _Bench) -> None:
        with bench.open() as run:
            assert run.started.version
            first, second = (run.session.run(bench.lookup(shelf)) for shelf in (0, 1))
        assert [column.name for column in first.columns] == ["n", "label"]
        assert {"n": 0} in result_rows(first, ordered=False)
        assert {"n": 1, "label": _AWKWARD} in result_rows(second, ordered=False)

    def test_parameters_are_bound_and_not_spliced(self, bench: _Bench) -> None:
        with bench.open() as run:
            for label, expected in ((_AWKWARD, [1]), ("x' OR 'a' = 'a", []), ("", [])):
                result = run.session.run(Statement(bench.language.by_label, {"label": label}))
                assert _numbers(result) == expected

    def test_a_plan_fits_the_model_and_names_its_table(self, bench: _Bench) -> None:
        with bench.open() as run:
            plan = _plan(run.session.run(bench.lookup(execute=False)))
        validate(json.loads(json.dumps(plan.document)), "plan/plan.schema.json", "plan")
        assert {table_name(s["table"] or "") for s in scans(plan.physical)} == {
            bench.language.table
        }

    def test_a_table_that_is_read_is_never_taken_for_absent(self, bench: _Bench) -> None:
        language = bench.language
        absent = parse_claim(Source(f"no scan {language.table}", Location(bench.folder)))
        with bench.open() as run:
            plans = {language.by_shelf: _plan(run.session.run(bench.lookup(execute=False)))}
            for text in _ROUNDABOUT if language is _LANGUAGES["sql"] else ():
                # Whatever an engine raises fails its case, so only a plan can be a false pass.
                with suppress(Exception):
                    plans[text] = _plan(run.session.run(Statement(text, execute=False)))
        for text, plan in plans.items():
            assert absent.judge(Evidence(plan, text)), f"`{absent.text}` holds of: {text}"
        assert not unknown_reads(plans[language.by_shelf].physical)

    def test_a_plan_is_the_same_when_run_and_when_rebuilt_elsewhere(
        self, bench: _Bench, tmp_path: Path
    ) -> None:
        shorts = []
        for place in (bench, _Bench(bench.runner, tmp_path, self.engine, self.settings)):
            with place.open() as run:
                for execute in (False, True):
                    plan = _plan(run.session.run(place.lookup(execute=execute)))
                    shorts.append(json.dumps(short_plan(plan, estimates=plan.estimates)))
        assert len(set(shorts)) == 1
        assert bench.folder.name not in shorts[0]

    def test_a_lost_index_shows_in_the_plan_and_not_in_the_rows(self, bench: _Bench) -> None:
        with bench.open(indexed=False) as run:
            without = run.session.run(bench.lookup())
        assert _numbers(without) == _ON_SHELF
        if Fact.INDEXES not in _plan(without).shows:
            pytest.skip("the engine's plans show no indexes")
        assert bench.has_indexes, "an engine whose plans show indexes needs `index_statement`"
        with bench.open() as run:
            indexed = run.session.run(bench.lookup())
        assert _numbers(indexed) == _ON_SHELF
        assert _accesses(indexed) == {("index_probe", "shelf")}
        assert _accesses(without) == {("sequential",)}

    def test_a_refused_statement_is_an_error_and_the_session_goes_on(self, bench: _Bench) -> None:
        with bench.open() as run:
            for execute in (False, True):
                with pytest.raises(StatementError):
                    run.session.run(Statement(bench.language.broken, execute=execute))
            with pytest.raises(StatementError):
                run.session.run(Statement(bench.language.by_shelf))
            assert _numbers(run.session.run(bench.lookup())) == _ON_SHELF

    def test_a_query_step_cannot_change_the_fixture(self, bench: _Bench) -> None:
        with bench.open() as run, pytest.raises(StatementError):
            run.session.run(Statement(bench.language.delete))
        with bench.open() as run:
            assert _numbers(run.session.run(bench.lookup())) == _ON_SHELF

    def test_a_write_is_counted_and_stays_in_its_own_case(self, bench: _Bench) -> None:
        with bench.open(writes=True) as run:
            if self.writes:
                assert run.session.run(bench.insert()).affected == bench.language.inserted
                assert _numbers(run.session.run(bench.lookup())) == [*_ON_SHELF, _ROWS]
            else:
                with pytest.raises(StatementError):
                    run.session.run(bench.insert())
        for writes in (False, True):
            with bench.open(writes=writes) as run:
                assert _numbers(run.session.run(bench.lookup())) == _ON_SHELF

    def test_work_is_the_same_on_every_run_and_grows_when_an_index_is_lost(
        self, bench: _Bench
    ) -> None:
        counts = []
        for indexed in (True, True, False):
            with bench.open(indexed=indexed) as run:
                _having(run, Counting)
                plain = _plan(run.session.run(bench.lookup()))
                for execute in (False, True):
                    statement = replace(bench.lookup(execute=execute), count_work=True)
                    result = run.session.run(statement)
                    plan, work = _plan(result), result.work
                    assert work is not None
                    assert short_plan(plan, estimates=False) == short_plan(plain, estimates=False)
                    assert total_work(plan.physical) in (0, work.count)
                    assert work.table_rows == {s["table"]: _ROWS for s in scans(plan.physical)}
                    counts.append(work.count)
                assert _numbers(result) == _ON_SHELF
        assert len(set(counts[:4])) == 1
        assert counts[0] > 0
        if bench.has_indexes:
            assert counts[4] == counts[5] >= max(_ROWS, 10 * counts[0])

    def test_a_write_whose_work_is_counted_happens_once(self, bench: _Bench) -> None:
        if not self.writes:
            pytest.skip("the engine refuses every write")
        with bench.open(writes=True) as run:
            _having(run, Counting)
            result = run.session.run(replace(bench.insert(), explain=True, count_work=True))
            assert result.affected == bench.language.inserted
            assert _numbers(run.session.run(bench.lookup())) == [*_ON_SHELF, _ROWS]
        for writes in (False, True):
            with bench.open(writes=writes) as run:
                with suppress(StatementError):
                    run.session.run(
                        Statement(bench.language.delete, execute=False, count_work=True)
                    )
                assert _numbers(run.session.run(bench.lookup())) == _ON_SHELF

    def test_a_restart_keeps_what_was_written(self, bench: _Bench) -> None:
        with bench.open(writes=True) as run:
            session, restarting = run.session, _having(run, Restarting)
            if self.writes:
                session.run(bench.insert())
            restarting.restart()
            assert _numbers(session.run(bench.lookup())) == _ON_SHELF + [_ROWS] * self.writes

    def test_the_catalog_lists_columns_and_indexes(self, bench: _Bench) -> None:
        with bench.open() as run:
            catalog = _having(run, Cataloging).catalog()
            (name,) = {
                scan["table"] or ""
                for scan in scans(_plan(run.session.run(bench.lookup())).physical)
            }
        assert {"n", "shelf", "label"} <= set(catalog[name].columns)
        assert any("shelf" in index.columns for index in catalog[name].indexes) == bench.has_indexes

    def test_indexes_can_be_switched_off_for_one_statement(self, bench: _Bench) -> None:
        with bench.open() as run:
            result = _having(run, IndexSwitching).run_without_indexes(bench.lookup())
            assert (_numbers(result), _accesses(result)) == (_ON_SHELF, {("sequential",)})
            assert _accesses(run.session.run(bench.lookup())) == {("index_probe", "shelf")}

    def test_every_candidate_gives_the_same_rows(self, bench: _Bench) -> None:
        with bench.open() as run:
            candidates, _ = _having(run, Enumerating).candidates(bench.lookup(), 100)
            assert {tuple(_numbers(one.run())) for one in candidates} == {tuple(_ON_SHELF)}

    def test_a_saved_plan_runs_with_its_own_values(self, bench: _Bench) -> None:
        with bench.open() as run:
            saved = _having(run, Saving).save_plan(bench.lookup())
        with bench.open() as run:
            assert _numbers(_having(run, Saving).run_saved(Statement(saved))) == _ON_SHELF
