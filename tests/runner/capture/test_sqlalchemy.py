import asyncio
import inspect
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import create_engine, delete, event, insert, select, text, update
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from sqlalchemy.orm import (
    DeclarativeBase,
    Mapped,
    Session,
    mapped_column,
    scoped_session,
    sessionmaker,
)
from sqlalchemy.pool import SingletonThreadPool, StaticPool
from sqlalchemy.types import Integer, TypeDecorator

PROBE = "scan orders: access index_probe customer_id"


class Ticket(TypeDecorator):
    """A type whose values no driver takes until SQLAlchemy has converted them."""

    impl, cache_ok = Integer, True

    def process_bind_param(self, value, dialect):
        return value.real if isinstance(value, int) else int(value.real)


class Base(DeclarativeBase):
    pass


class Order(Base):
    __tablename__ = "orders"

    id: Mapped[int] = mapped_column(primary_key=True)
    customer_id: Mapped[int] = mapped_column(Ticket)
    status: Mapped[str]


OF_CUSTOMER = select(Order).where(Order.customer_id.in_([1 + 0j, 5]))


@pytest.fixture(params=["sqlite", "postgres"])
def url(request, tmp_path):
    if request.param == "sqlite":
        request.getfixturevalue("lite")
        return f"sqlite:///{tmp_path / 'shop.db'}"
    request.getfixturevalue("pg")
    return request.getfixturevalue("server_url").replace(":", "+psycopg:", 1)


@pytest.fixture
def engine(url):
    engine = create_engine(url)
    yield engine
    engine.dispose()


def test_connecting_and_inserting_are_not_kept_and_other_threads_are(plans, engine):
    def work(n):
        with Session(engine) as session:
            return len(session.scalars(OF_CUSTOMER).all())

    with plans.capture(engine, prefer_indexes=True) as seen, ThreadPoolExecutor(3) as pool:
        assert list(pool.map(work, range(6))) == [1] * 6
        with Session(engine) as session:
            rows = [{"id": n, "customer_id": n, "status": "new"} for n in (8, 9)]
            session.execute(insert(Order).returning(Order.id, sort_by_parameter_order=True), rows)
    assert [statement.count for statement in seen.statements] == [6]
    seen.check(PROBE)


def test_executemany_and_streaming(plans, engine):
    with Session(engine) as session, plans.capture(session, prefer_indexes=True) as seen:
        session.execute(update(Order), [{"id": 1, "status": "a"}, {"id": 2, "status": "b"}])
        query = select(Order.status).where(Order.id > 0).execution_options(yield_per=1)
        assert sorted(session.scalars(query)) == ["a", "b"]
    assert [statement.count for statement in seen.statements] == [1, 1]
    seen.check("scan orders: access index_probe id")


def test_a_connection_captures_only_its_own(plans, engine):
    with engine.connect() as one, engine.connect() as other, plans.capture(one) as seen:
        one.exec_driver_sql("SELECT * FROM customers", execution_options={"no_parameters": True})
        other.execute(OF_CUSTOMER)
    assert [statement.sql for statement in seen.statements] == ["SELECT * FROM customers"]


def test_explain_sees_the_transaction_and_neither_flushes_nor_runs(plans, engine, failure):
    with Session(engine) as session:
        plans.explain(session, OF_CUSTOMER, prefer_indexes=True).check(PROBE)
        assert not session.in_transaction()
        session.execute(delete(Order).where(Order.id == 2))
        session.connection().exec_driver_sql("DROP INDEX by_customer")
        session.add(pending := Order(id=7, customer_id=1, status="new"))
        plan = plans.explain(session, delete(Order).where(Order.customer_id == 1))
        assert "has no index on customer_id" in failure(plan.check, PROBE)
        assert "cannot plan" in failure(plans.explain, session, "SELECT nothing FROM orders")
        assert pending in session.new
        assert session.scalars(select(Order.id).order_by(Order.id)).all() == [1, 7]


def test_explain_takes_engines_idle_connections_text_and_legacy_queries(plans, engine):
    plans.explain(engine, OF_CUSTOMER, prefer_indexes=True).check(PROBE)
    with engine.connect() as connection:
        query = "SELECT * FROM orders WHERE customer_id = :c"
        plans.explain(connection, query, {"c": 1}, prefer_indexes=True).check(PROBE)
        assert not connection.in_transaction()
        legacy = Session().query(Order).filter_by(customer_id=1)
        plans.explain(connection, legacy, prefer_indexes=True).check(PROBE)


@pytest.mark.parametrize("pool", [StaticPool, SingletonThreadPool])
def test_explain_keeps_the_open_work_on_a_shared_connection(plans, url, pool):
    engine = create_engine(url, poolclass=pool)
    with Session(engine) as busy, engine.connect() as idle:
        busy.execute(delete(Order).where(Order.id == 2))
        for target in (Session(engine), idle, engine):
            plans.explain(target, OF_CUSTOMER, prefer_indexes=True).check(PROBE)
            assert busy.scalars(select(Order.id)).all() == [1]
        busy.rollback()
        assert len(busy.scalars(select(Order.id)).all()) == 2
    engine.dispose()


def test_what_a_listener_sends_at_the_start_of_a_transaction_is_not_the_query(plans, engine):
    event.listen(engine, "begin", lambda one: one.exec_driver_sql("SELECT * FROM customers"))
    with engine.connect() as connection:
        for target in (engine, Session(engine), connection):
            plans.explain(target, OF_CUSTOMER, prefer_indexes=True).check(PROBE)
        assert not connection.in_transaction()


@pytest.mark.parametrize("params", [None, [1], 1])
def test_mistaken_parameters_fail_without_a_traceback(plans, engine, failure, params):
    said = failure(plans.explain, engine, "SELECT * FROM orders WHERE id = :id", params)
    assert "cannot plan the statement" in said


def test_another_driver_is_refused_by_name(plans, engine, failure, monkeypatch):
    monkeypatch.setattr(engine.dialect, "driver", "pg8000")
    monkeypatch.setattr(engine.dialect, "loaded_dbapi", object())
    assert "the driver `pg8000`" in failure(plans.capture(engine).__enter__)


def test_asyncio(plans, url, failure):
    async def read(engine):
        async with AsyncSession(engine) as session:
            orders = await session.scalars(OF_CUSTOMER)
            return len(orders.all()), inspect.currentframe().f_lineno - 1

    async def main():
        engine = create_async_engine(url.replace("sqlite:", "sqlite+aiosqlite:"))
        try:
            with plans.capture(engine, prefer_indexes=True) as seen:
                results = await asyncio.gather(*(read(engine) for _ in range(3)))
            async with AsyncSession(engine) as session:
                await session.execute(delete(Order).where(Order.id == 2))
                plan = await plans.explain(session, delete(Order).where(Order.status == "open"))
                with pytest.raises(pytest.fail.Exception, match="cannot plan"):
                    await plans.explain(session, "SELECT nothing FROM orders")
                assert (await session.scalars(select(Order.id))).all() == [1]
        finally:
            await engine.dispose()
        return seen, results, plan

    seen, results, plan = asyncio.run(main())
    seen.check(PROBE)
    [statement] = seen.statements
    assert statement.count == 3
    assert results == [(1, statement.senders[0].line)] * 3
    assert "access sequential" in failure(plan.check, "no full scan")
    assert [at.path.name for at in plan.senders] == ["test_sqlalchemy.py"]


def test_an_old_sqlalchemy_is_named(plans, monkeypatch):
    monkeypatch.setattr("sqlalchemy.__version__", "1.4.54")
    with pytest.raises(pytest.fail.Exception, match=r"SQLAlchemy 2\.0 or later, and this is 1\.4"):
        plans.explain(create_engine("sqlite://"), "SELECT 1")


@pytest.fixture
def archive():
    """Another database, whose `orders` has no index."""
    engine = create_engine("sqlite://")
    Base.metadata.create_all(engine)
    yield engine
    engine.dispose()


@pytest.mark.parametrize("url", ["sqlite"], indirect=True)
@pytest.mark.parametrize("how", ["binds", "binds alone", "routed", "routed before", "scoped"])
def test_every_engine_of_a_session_is_watched(plans, engine, archive, failure, how):
    class Routed(Session):
        def get_bind(self, mapper=None, **rest):
            return archive if mapper else engine

    target = {
        "binds": Session(engine, binds={Order: archive}),
        "binds alone": Session(binds={Order: archive}),
        "scoped": scoped_session(sessionmaker(class_=Routed)),
    }.get(how, Routed())
    if how == "routed before":
        target.get(Order, 1)
    with plans.capture(target) as seen:
        if how == "scoped":
            target.remove()
        # The same text, where it has an index.
        with engine.connect() as connection:
            connection.execute(OF_CUSTOMER)
        target.scalars(OF_CUSTOMER).all()
    for checked in (seen, plans.explain(target, OF_CUSTOMER)):
        assert "orders has no index on customer_id" in failure(checked.check, PROBE)
    target.close()


@pytest.mark.parametrize("url", ["postgres"], indirect=True)
def test_a_session_that_uses_two_kinds_of_database_fails(plans, engine, archive, failure):
    def work(query):
        with Session(engine, binds={Order: archive}) as session, plans.capture(session):
            session.execute(query)

    work(text("SELECT * FROM customers"))
    assert "also sent statements through pysqlite" in failure(work, OF_CUSTOMER)
