"""PostgreSQL's three drivers: the same plans, and a connection left as it was."""

import asyncio
import json
import os
import subprocess
import sys
from contextlib import closing
from decimal import Decimal
from functools import partial

import asyncpg
import psycopg
import psycopg2
import pytest
from psycopg.types.json import set_json_loads
from sqlalchemy import create_engine, text
from sqlalchemy.ext.asyncio import create_async_engine

PROBE = "scan orders: access index_probe customer_id"
OF_CUSTOMER = text("SELECT id FROM orders WHERE customer_id = :c AND status LIKE '%n'")
DECIMALS = partial(json.loads, parse_float=Decimal)
EVENTS = [
    "CREATE TEMP TABLE events (id int PRIMARY KEY, day int, note text)",
    "INSERT INTO events SELECT i, mod(i * 7919, 100), 'x' FROM generate_series(1, 20000) i",
    "CREATE INDEX ON events (day)",
    "ANALYZE events",
]
# A cursor is planned for its first rows, so it walks the key to save the sort.
EARLY = "SELECT * FROM events WHERE day < 15 ORDER BY id"


@pytest.fixture(params=["psycopg", "psycopg2", "psycopg_async", "asyncpg"])
def driver(request):
    return request.param


@pytest.fixture
def connected(driver, server_url, pg):
    """Calls a function with a `Connection` of SQLAlchemy, on the driver."""
    url = server_url.replace(":", f"+{driver}:", 1)

    async def awaiting(function, options):
        engine = create_async_engine(url, **options)
        try:
            async with engine.connect() as connection:
                await connection.run_sync(function)
        finally:
            await engine.dispose()

    def call(function, **options):
        if "async" in driver:
            asyncio.run(awaiting(function, options))
        else:
            engine = create_engine(url, **options)
            with engine.connect() as connection:
                function(connection)
            engine.dispose()

    return call


@pytest.mark.parametrize("level", ["REPEATABLE READ", "AUTOCOMMIT"])
def test_each_driver_gives_the_same_plan(plans, connected, pg, level):
    wanted = plans.explain(pg, OF_CUSTOMER.text.replace(":c", "1"), prefer_indexes=True)

    def work(connection):
        with plans.capture(connection, prefer_indexes=True) as seen:
            found = [connection.execute(OF_CUSTOMER, {"c": n}).all() for n in (1, 2)]
        assert found == [[(1,)], []]
        [statement] = seen.statements
        assert (statement.count, statement.plan.physical) == (2, wanted.plan.physical)
        assert "customer_id = ?" in statement.sql
        assert statement._recorder.version == wanted._recorder.version
        seen.check(PROBE)
        plans.explain(connection, OF_CUSTOMER, {"c": 1}, stable=True).check(PROBE)
        expected = "read committed" if level == "AUTOCOMMIT" else level.lower()
        assert connection.scalar(text("SHOW transaction_isolation")) == expected
        assert connection.scalar(text("SHOW transaction_read_only")) == "off"

    connected(work, isolation_level=level, json_deserializer=DECIMALS)


def test_open_work_is_seen_and_survives_a_refusal(plans, connected, failure):
    def work(connection):
        connection.execute(text("DROP INDEX by_customer"))
        connection.execute(text("DELETE FROM orders WHERE id = 2"))
        plan = plans.explain(connection, OF_CUSTOMER, {"c": 1}, prefer_indexes=True)
        assert "orders has no index on customer_id" in failure(plan.check, PROBE)
        said = failure(plans.explain, connection, "SELECT statos FROM orders")
        assert 'column "statos" does not exist' in said
        assert "orders.status" in said
        plans.explain(connection, "DELETE FROM orders")
        assert connection.scalar(text("SELECT count(*) FROM orders")) == 1
        assert connection.scalar(text("SHOW enable_seqscan")) == "on"
        connection.rollback()
        assert connection.scalar(text("SELECT count(*) FROM orders")) == 2

    connected(work)


@pytest.mark.parametrize("idle", [False, True])
def test_prepared_statements_are_neither_dropped_nor_left(plans, connected, idle):
    listed = text("SELECT statement FROM pg_prepared_statements ORDER BY 1")

    def work(connection):
        connection.execute(text("PREPARE mine AS SELECT * FROM orders"))
        before = [connection.scalars(listed).all() for _ in range(8)][-1]
        with plans.capture(connection):
            for n in range(8):
                plans.explain(connection, OF_CUSTOMER, {"c": n})
        assert connection.scalars(listed).all() == before
        assert "PREPARE mine AS SELECT * FROM orders" in before

    connected(work, isolation_level="AUTOCOMMIT" if idle else "READ COMMITTED")


def test_a_streamed_query_has_the_plan_that_runs(plans, connected, driver):
    def work(connection):
        for statement in EVENTS:
            connection.execute(text(statement))
        connection.commit()
        with plans.capture(connection) as seen:
            for streams in (True, False):
                rows = connection.execute(
                    text(EARLY), execution_options={"yield_per": 500 * streams}
                )
                assert len(rows.all()) == 3000
        accesses = ["index_walk" in str(statement) for statement in seen.statements]
        # asyncpg streams through a portal, which is planned as any query is.
        assert accesses == ([False] if driver == "asyncpg" else [True, False])
        assert {statement.sql.split()[0] for statement in seen.statements} == {"SELECT"}

    connected(work)


def test_a_bare_server_cursor_has_the_plan_that_runs(plans, pg, failure):
    pg.execute(";".join(EVENTS))
    with plans.capture(pg) as seen, pg.cursor("early") as cursor:
        cursor.execute(EARLY.replace("15", "%s"), [15])
    assert "index_walk" in failure(seen.check, "no full scan")


def test_the_loaders_of_the_application_are_not_ours(plans, pg):
    class Backwards(psycopg.adapt.Loader):
        def load(self, data):
            return bytes(data).decode()[::-1]

    set_json_loads(lambda data: "mine", pg)
    pg.adapters.register_loader("text", Backwards)
    plans.explain(pg, "SELECT * FROM orders WHERE customer_id = 1", prefer_indexes=True).check(
        PROBE
    )
    assert pg.execute("SELECT '1'::json, 'ab'::text").fetchone() == ("mine", "ba")


@pytest.mark.skipif(sys.version_info < (3, 14), reason="t-strings came in Python 3.14")
def test_a_template_is_planned_with_its_values_bound(plans, pg):
    written = (
        """t"SELECT id FROM {'orders':i} WHERE {t'customer_id = {n}':q} AND status LIKE '%n'" """
    )
    with plans.capture(pg, prefer_indexes=True) as seen:
        found = [pg.execute(eval(written, {"n": n})).fetchall() for n in (1, 2)]
    assert found == [[(1,)], []]
    [statement] = seen.statements
    assert statement.count == 2
    assert "customer_id = ?" in statement.sql
    seen.check(PROBE)
    plans.explain(pg, eval(written, {"n": 1}), prefer_indexes=True).check(PROBE)


@pytest.mark.parametrize("autocommit", [False, True])
def test_bare_psycopg2_explains_and_stays_idle(plans, pg, server_url, failure, autocommit):
    from psycopg2 import extras, sql

    query = sql.SQL("SELECT * FROM {} WHERE customer_id IN %s").format(sql.Identifier("orders"))
    with closing(psycopg2.connect(server_url, cursor_factory=extras.RealDictCursor)) as connection:
        connection.autocommit = autocommit
        extras.register_default_json(connection, loads=lambda data: "mine")
        explain = partial(plans.explain, connection, query, [(1, 2)], prefer_indexes=True)
        explain().check(PROBE)
        with connection:
            explain().check(PROBE)
            assert (connection.info.transaction_status, connection.autocommit) == (0, autocommit)
        assert connection.notices == []
        said = failure(plans.capture(connection).__enter__)
        assert "psycopg2 does not tell what is sent" in said
        assert "through SQLAlchemy or Django" in said


def test_bare_asyncpg_is_told_what_to_do(plans, server_url, failure):
    async def main():
        async with asyncpg.create_pool(server_url, min_size=1) as pool, pool.acquire() as one:
            return [failure(plans.capture(target).__enter__) for target in (pool, one)]

    for said in asyncio.run(main()):
        assert "of asyncpg" in said
        assert "through SQLAlchemy" in said


DJANGO = """
import os, sys
sys.modules["psycopg"] = None

import django
from django.conf import settings
from django.db import connection, models, transaction

options = {"dsn": os.environ["SHOP"]}
database = {"ENGINE": "django.db.backends.postgresql", "NAME": "postgres", "OPTIONS": options}
settings.configure(DATABASES={"default": database})
django.setup()

class Order(models.Model):
    customer_id = models.IntegerField()

    class Meta:
        app_label, db_table = "shop", "orders"

def test_it(plans):
    assert connection.Database.__name__ == "psycopg2"
    mine = Order.objects.filter(customer_id=1)
    with plans.capture(connection, prefer_indexes=True) as seen:
        with transaction.atomic():
            assert [order.id for order in mine.iterator()] == [1]
        assert mine.count() == 1
    assert len(seen.statements) == 2
    for planned in (seen, plans.explain(mine, prefer_indexes=True)):
        planned.check("scan orders: access index_probe customer_id")
"""


def test_django_on_psycopg2_needs_no_other_driver(pg, server_url, tmp_path):
    (tmp_path / "test_it.py").write_text(DJANGO)
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:django", "-p", "no:hypothesispytest"]
    environment = os.environ | {"SHOP": server_url}
    run = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert "1 passed" in run.stdout, run.stdout


def test_a_connection_that_forces_generic_plans_is_judged_on_them(
    plans, connected, driver, failure
):
    query = text("SELECT id FROM orders WHERE paid = :p AND status = :s AND 'z%' > :s AND id <> :n")

    def work(connection):
        def captured():
            with plans.capture(connection, prefer_indexes=True) as seen:
                assert connection.execute(query, {"p": True, "s": "it's", "n": 5}).all() == []
            return seen

        query_of = partial(plans.explain, connection, prefer_indexes=True)
        connection.execute(text("CREATE INDEX ON orders (status) WHERE paid"))
        captured().check("scan orders: access index_probe status")
        connection.execute(text("SET LOCAL plan_cache_mode = force_generic_plan"))
        # psycopg2 writes the values into the text, which leaves nothing to be generic about.
        assert ("index_probe" in str(captured())) == (driver == "psycopg2")
        assert "cannot plan" in failure(
            query_of, "SELECT 1 / 0 FROM orders WHERE id = :n", {"n": 1}
        )
        assert (
            connection.scalars(text("SELECT name FROM pg_prepared_statements WHERE from_sql")).all()
            == []
        )

    connected(work)
