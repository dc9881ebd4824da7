"""The example projects, on each database."""

import re
import shutil

import pytest

from support import REPO
from support.mysql_servers import FLAVOURS, driver_named, url_of

INDEX = {
    "sqlalchemy": ("shop/models.py", "mapped_column(index=True)", "mapped_column()"),
    "django": ("shop/models.py", "IntegerField(db_index=True)", "IntegerField()"),
}
EAGER_LOAD = {
    "sqlalchemy": ("shop/pages.py", ".options(selectinload(Order.items))", ""),
    "django": ("shop/views.py", '.prefetch_related("items")', ""),
}


@pytest.fixture(params=list(INDEX))
def orm(request, project):
    ignored = shutil.ignore_patterns("__pycache__", ".*")
    source = REPO / "examples" / request.param
    shutil.copytree(source, project.root, dirs_exist_ok=True, ignore=ignored)
    return request.param


@pytest.fixture(params=["sqlite", "postgres"])
def env(request):
    url = request.getfixturevalue("server_url") if request.param == "postgres" else ""
    return {"SHOP_DATABASE_URL": url}


def snapshots(project):
    return {path: path.read_bytes() for path in (project.root / "tests").rglob("*.json")}


def line_of(project, file, fragment):
    lines = project.read(file).split("\n")
    return f"{file}:{next(n for n, line in enumerate(lines, 1) if fragment in line)}"


def test_the_snapshots_are_the_same_in_each_run_and_under_xdist(project, orm, env):
    project.pytest(env=env).passed("2 checked, 0 written, 0 orphaned")
    recorded = []
    for options in ([], ["-n", "2"]):
        shutil.rmtree(project.root / "tests/__plans__")
        project.update(*options, env=env).passed("2 checked, 2 written")
        recorded.append(snapshots(project))
    assert recorded[0] == recorded[1]


def test_a_removed_index_fails_a_claim_that_no_update_cures(project, orm, env):
    before = snapshots(project)
    project.edit(*INDEX[orm])
    file = EAGER_LOAD[orm][0]
    sender = line_of(project, file, "for order in")
    ran = project.update("--snapshot-update", env=env)
    ran.failed("claim failed", "has no index on customer_id", f"sent by {sender}", "2 failed")
    assert snapshots(project) == before


def test_a_removed_eager_load_fails_the_snapshot_as_a_count(project, orm, env):
    project.edit(*EAGER_LOAD[orm])
    sender = line_of(project, EAGER_LOAD[orm][0], "item.price")
    project.pytest(env=env).failed(
        "sent 3 times, was once: an N+1", f"sent by {sender}, 3 times", "1 failed, 1 passed"
    )


@pytest.mark.parametrize("orm", ["django"], indirect=True)
@pytest.mark.parametrize("engine", FLAVOURS)
def test_django_on_mysql_under_the_guard(project, orm, engine):
    driver_named("MySQLdb")
    env = {"SHOP_DATABASE_URL": url_of(engine)}
    project.pytest("--gqt-guard", env=env | {"UPDATE_SNAPSHOTS": "new"}).passed(
        "2 checked, 0 written"
    )
    assert project.json(f"gqt-guard.{engine}.json")["findings"] == []
    project.edit("shop/models.py", "    price =", "    note = models.TextField()\n    price =")
    project.edit("tests/test_views.py", "42", "987654")
    # The new column is a harmless change to a snapshot, and none at all to the guard.
    project.pytest("--gqt-guard", env=env | {"UPDATE_SNAPSHOTS": "safe"}).passed("0 known, 0 new")
    project.edit(*INDEX[orm])
    project.edit(*EAGER_LOAD[orm])
    project.pytest("--gqt-guard", env=env).failed(
        "has no index on customer_id",
        "full scan of shop_order, by customer_id =",
        "CREATE INDEX `shop_order_customer_id",
        "repeat on shop_item, by order_id =",
    )


@pytest.mark.parametrize("orm", ["django"], indirect=True)
def test_the_first_screen_of_the_manual(project, orm):
    page = (REPO / "docs/python.md").read_text(encoding="utf-8")
    test, failure = re.findall(r"(?s)```\w+\n(.*?)```", page)[:2]
    project.write("tests/test_orders.py", test)
    run = {"env": {"SHOP_DATABASE_URL": ""}}
    project.update("tests/test_orders.py", **run).passed("1 written")
    project.edit(*INDEX[orm])
    project.update("tests/test_orders.py", **run).failed(failure)


@pytest.mark.parametrize("orm", ["django"], indirect=True)
def test_the_rest_of_django(project, orm, env):
    project.write(
        "tests/test_rest.py",
        """
        import threading

        import pytest
        from django.db import connection, connections
        from django.test import TestCase

        from shop.models import Item, Order

        PROBE = "scan shop_order: access index_probe customer_id"


        class OrdersTest(TestCase):
            @pytest.fixture(autouse=True)
            def _plans(self, plans):
                self.plans = plans

            def test_batches_cursors_and_query_counts(self):
                with self.plans.capture(connection, prefer_indexes=True) as seen:
                    with self.assertNumQueries(3):
                        Order.objects.bulk_create(Order(customer_id=n) for n in range(3))
                        with connection.cursor() as cursor:
                            cursor.executemany(
                                "UPDATE shop_order SET status = '5%%' WHERE customer_id = %(c)s",
                                ({"c": n} for n in range(2)),
                            )
                        found = Order.objects.filter(customer_id__in=[0, 1, 2]).iterator(1)
                        assert sorted(order.status for order in found) == ["", "5%", "5%"]
                seen.check(PROBE)
                assert [one.count for one in seen.statements] == [1, 1]
                self.assertEqual(seen, self.plans.snapshot)


        def test_explain(plans, db):
            query = "SELECT * FROM shop_order WHERE customer_id = %s"
            plans.explain(connection, query, [1], prefer_indexes=True).check(PROBE)
            with pytest.raises(pytest.fail.Exception, match="cannot plan"):
                plans.explain(connection, "SELECT nothing FROM shop_order")
            with pytest.raises(pytest.fail.Exception, match="sends nothing"):
                plans.explain(connection, Item.objects.none())
            assert Order.objects.count() == 0


        def test_another_thread(plans, db):
            def work():
                Order.objects.filter(customer_id=1).exists()
                connections.close_all()

            with plans.capture(connection, prefer_indexes=True) as seen:
                thread = threading.Thread(target=work)
                thread.start()
                thread.join()
            seen.check(PROBE)
        """,
    )
    project.update("tests/test_rest.py", env=env).passed("3 passed", "1 written")
