"""The example of SQLAlchemy on asyncpg, whose tables no other connection can ever see."""

import re
import shutil

import pytest

from support import REPO
from support.pull_requests import Application

GOLDEN = "gqt-guard.postgres.json"
ORDER = """
import random

def pytest_collection_modifyitems(items):
    {}
"""
GIFTS = """

class Gift(Base):
    __tablename__ = "gifts"

    id: Mapped[int] = mapped_column(primary_key=True)
    order_id: Mapped[int] = mapped_column(ForeignKey("orders.id", ondelete="CASCADE"))
"""


@pytest.fixture
def shop(tmp_path, server_url, monkeypatch):
    pytest.importorskip("asyncpg")
    monkeypatch.setenv("SHOP_DATABASE_URL", server_url)
    project = Application(tmp_path / "project")
    ignored = shutil.ignore_patterns("__pycache__", ".*")
    shutil.copytree(REPO / "examples/asyncpg", project.root, dirs_exist_ok=True, ignore=ignored)
    return project


@pytest.mark.parametrize("order", ["pass", "items.reverse()", "random.Random(1).shuffle(items)"])
def test_any_order_is_green(shop, order):
    shop.write("conftest.py", ORDER.format(order))
    shop.run_here().passed("1 known, 0 new, 0 gone")


def test_analyze_a_new_column_and_a_renamed_test_are_green(shop):
    shop.edit("shop/models.py", "    day:", "    remark: Mapped[str | None]\n    day:")
    analyze = 'await connection.exec_driver_sql("ANALYZE orders, items")'
    shop.edit(
        "tests/test_pages.py",
        "self.session.expunge_all()",
        f"{analyze}; self.session.expunge_all()",
    )
    shop.edit("tests/test_pages.py", "test_search", "test_renamed")
    shop.run_here().passed("1 known, 0 new, 0 gone")


def test_xdist_records_the_committed_file(shop):
    committed = shop.read(GOLDEN)
    (shop.root / GOLDEN).unlink()
    shop.update("-n2").passed("recorded 1 finding")
    assert shop.read(GOLDEN) == committed


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        (
            ("shop/models.py", "mapped_column(index=True)", "mapped_column()"),
            re.findall(r"(?s)```text\n(.*?)```", (REPO / "docs/guard.md").read_text("utf-8")),
        ),
        (
            ("shop/pages.py", "Order.note.contains(word)", "Order.note == 'n' + word"),
            ["shop/pages.py:15: full scan of orders, by note ="],
        ),
        (
            ("shop/pages.py", ".options(selectinload(Order.items))", ""),
            ["shop/pages.py:10: repeat on items, by order_id =", "sent 3 times in one call"],
        ),
        (
            ("shop/models.py", "    price: Mapped[int]\n", "    price: Mapped[int]\n" + GIFTS),
            [
                "shop/pages.py:19: unindexed foreign key of gifts, by order_id =",
                "ON gifts (order_id)",
            ],
        ),
    ],
)
def test_a_regression_fails_even_an_update(shop, edit, said):
    committed = shop.read(GOLDEN)
    shop.edit(*edit)
    shop.run_here(update="1").failed(*said, "1 new", "3 passed")
    assert shop.read(GOLDEN) == committed


def test_a_delete_is_the_application_s_though_the_test_flushes_it(shop):
    shop.edit("shop/models.py", "    price: Mapped[int]\n", "    price: Mapped[int]\n" + GIFTS)
    shop.edit("shop/models.py", "relationship()", "relationship(passive_deletes=True)")
    by_statement = "execute(delete(Order).where(Order.id == order_id))"
    shop.edit("shop/pages.py", by_statement, "delete(await session.get(Order, order_id))")
    cancel = "await pages.cancel(self.session, 1)"
    shop.edit("tests/test_pages.py", cancel, f"{cancel}; await self.session.flush()")
    shop.run_here().failed("shop/pages.py:19: unindexed foreign key of gifts", "3 passed")
