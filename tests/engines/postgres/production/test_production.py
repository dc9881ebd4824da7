"""Pulling from a real database and planning from the file. benchmarks/production.py is larger."""

import json
import re
import shutil
from pathlib import Path

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from gqt import GqtError, Statement
from gqt.statistics import Mask
from gqt_engines.postgres.production import files, pulling
from support.clinic import QUERIES, SCHEMA
from support.production import (
    as_user,
    differing,
    opened,
    our_plans,
    outcomes_of_mutations,
    pull,
    real_plans,
    run_script,
)

PRIVATE = re.compile("secret|7777")


def texts_in(path):
    return re.findall(r'"(?:[^"\\]|\\.)*"', path.read_text())


def tables(path):
    return json.loads(path.read_text())["tables"]


def at_size(session, sql):
    return session.run(Statement(sql)).at_size


def test_plans_and_estimates_are_those_of_production(url, whole, planner):
    # The columns have other numbers than in production, and the enum other ids.
    schema = SCHEMA.replace("gone int, ", "").replace("ALTER TABLE visits DROP COLUMN gone;", "")
    with opened(planner, schema, whole) as session:
        ours, real = our_plans(session, QUERIES), real_plans(url, QUERIES)
        assert session.size_notes() == []
    assert differing(ours, real) == []
    for name, plan in real.items():
        assert ours[name]["Plan Rows"] == pytest.approx(plan["Plan Rows"], rel=0.02), name
        assert ours[name]["Total Cost"] == pytest.approx(plan["Total Cost"], rel=0.1), name


def test_the_mask_lets_no_private_value_through(url, whole, tmp_path):
    path = tmp_path / "masked.json"
    pulled = pull(url, path, Mask())
    assert any(map(PRIVATE.search, texts_in(whole)))
    texts = [text for text in texts_in(path) if not re.fullmatch(r'"\d+\.\d+"', text)]
    assert list(filter(PRIVATE.search, texts)) == []
    patients = tables(path)["patients"]
    assert sorted(patients["columns"]["ward"]["most_common_vals"]) == ["east", "west"]
    assert "most_common_vals" in patients["expressions"]["upper((ward)::text)"]
    assert {"patients.age", "patients.ward", "visits.state", "visits.day"} <= set(pulled.revealed)
    assert "patients.email" not in pulled.revealed
    before = path.read_bytes()
    pull(url, path, Mask())
    assert path.read_bytes() == before


def test_keep_and_hide_decide_for_a_column_and_what_is_made_of_it(url, tmp_path):
    path, hidden = tmp_path / "masked.json", ["patients.age", "visits.state"]
    pulled = pull(url, path, Mask(keep=["patients.nick"], hide=hidden))
    assert "patients.nick" in pulled.revealed
    assert not [
        one for one in pulled.revealed if re.search(r"\b(age /|state)", one) or one in hidden
    ]
    assert '"booked"' not in texts_in(path)
    assert "patients.age" not in pull(url, path, Mask(hide=hidden, keep_values=True)).revealed
    with pytest.raises(GqtError, match=r"did you mean `patients\.email`"):
        pull(url, path, Mask(hide=["patients.emial"]))


def test_a_pull_says_which_grants_would_help(url, tmp_path):
    notes = "\n".join(pull(as_user(url, "reader"), tmp_path / "a.json", Mask()).notes)
    assert "GRANT SELECT ON ALL TABLES IN SCHEMA public TO reader" in notes
    assert "GRANT owner TO reader" in notes
    assert "The oldest statistics were gathered on 2" in notes
    assert tables(tmp_path / "a.json")["patients"]["rows"] == 6000


def test_a_pull_does_not_wait_behind_a_lock(url, tmp_path, monkeypatch):
    monkeypatch.setitem(pulling._TIME_OUTS, "lock_timeout", "50ms")
    with psycopg.connect(url) as migration:
        migration.execute("LOCK patients")
        with pytest.raises(GqtError, match="a migration may hold a lock"):
            pull(url, tmp_path / "a.json", Mask())


def test_no_error_has_the_password(url, tmp_path):
    with pytest.raises(GqtError, match="cannot reach") as raised:
        pull(make_conninfo(url, password="hunter2", dbname="hunter2"), tmp_path / "a.json", Mask())
    assert "hunter2" not in str(raised.value)


def test_a_migration_is_judged_at_size_and_what_differs_is_reported(whole, planner):
    migration = """
        INSERT INTO doctors VALUES (1, 'a');
        CREATE INDEX by_day ON visits_2 (day);
        ALTER INDEX patients_pkey RENAME TO renamed;
        CREATE TABLE gifts (id int PRIMARY KEY);
        DROP TABLE "Billing".old_bills;
        ALTER TABLE patients DROP COLUMN photo, ALTER "odd 'name%" TYPE int USING 0"""
    with opened(planner, SCHEMA, whole, setup=migration) as session:
        assert session.size_notes() == [
            "sizes are estimated for what the statistics lack: by_day, gifts",
            "statistics are ignored for what the schema lacks: Billing.old_bills, patients.photo",
            "values are ignored that do not fit the schema's type: patients.odd 'name%",
        ]
        queries = {
            "day": "SELECT * FROM visits_2 WHERE day = '2024-10-01'",
            "gift": "SELECT * FROM gifts WHERE id = 1",
        }
        plans = our_plans(session, queries)
        assert [plan["Index Name"] for plan in plans.values()] == ["by_day", "gifts_pkey"]
        assert at_size(session, "SELECT 1 FROM visits, gifts").table_rows == {"visits": 18000}
        with pytest.raises(GqtError, match="nothing is run"):
            session.run(Statement("ANALYZE"))


def test_a_billion_rows_take_no_disk(whole, planner, tmp_path):
    document = json.loads(whole.read_text())
    document["tables"]["patients"] |= {"rows": 10**9, "pages": 20_000_000}
    (path := tmp_path / "large.json").write_text(json.dumps(document))
    with opened(planner, SCHEMA, path) as session:
        assert our_plans(session, {"all": "SELECT * FROM patients"})["all"]["Plan Rows"] == 10**9
        data = Path(planner._server_at_size._admin.info.host)
        [folder] = [segment.parent for segment in data.glob("base/*/*.150")]
        assert sum(file.stat().st_blocks * 512 for file in folder.iterdir()) < 15e6

    for table in document["tables"].values():
        table["pages"] = 2**31 - 1
    path.write_text(json.dumps(document))
    with pytest.raises(GqtError, match=r"large\.json: .* more than 32 TB"):
        opened(planner, SCHEMA, path)


def test_without_sparse_files_it_refuses(whole, planner, monkeypatch):
    monkeypatch.setattr(files, "_has_holes", lambda folder: False)
    with pytest.raises(GqtError, match="no sparse files"):
        opened(planner, SCHEMA, whole)


def test_a_users_server_is_left_alone(url, whole, project, judge, monkeypatch):
    project.write("fixtures/clinic/schema.sql", SCHEMA)
    shutil.copy(whole, project.root / "fixtures/clinic/statistics.json")
    run_script(url, "ALTER ROLE reader CREATEDB CONNECTION LIMIT 1")
    # One connection is enough to ask its version, and too few to build anything.
    monkeypatch.setenv("GQT_POSTGRES_URL", as_user(url, "reader"))
    case = f"--- fixture clinic\n--- query\n{QUERIES['missed']}\n--- expect plan\nno full scan\n"
    verdict = judge(case, "postgres")
    assert verdict.outcome == "passed", verdict.message()


def test_mutated_files_give_plans_or_our_own_errors(whole):
    outcomes = outcomes_of_mutations(SCHEMA, QUERIES, whole, range(25))
    assert min(outcomes["plans"], outcomes["our own errors"]) >= 3
