"""A suite that was recorded on one major version, and is checked on a later one."""

import os

import pytest

from support import IN_CI, require
from support.sql_engines import SHOP

CASE = """
    --- runner
    engine: postgres
    --- fixture shop
    --- query name: lookup
    SELECT total FROM orders o WHERE customer_id = 42
    --- expect plan
    scan orders as o: access index_probe customer_id
    io requests <= 20
    --- query name: joined
    SELECT o.total FROM customers c JOIN orders o ON o.customer_id = c.id WHERE c.email = 'u7'
    --- expect plan
    no full scan
"""


def test_claims_and_snapshots_outlast_an_upgrade(project):
    require("postgres")
    if not (newer := os.environ.get("NEWER_POSTGRES")):
        (pytest.fail if IN_CI else pytest.skip)("NEWER_POSTGRES names no folder with an initdb")
    upgraded = {"PATH": newer + os.pathsep + os.environ["PATH"], "GQT_POSTGRES_URL": ""}
    project.write("fixtures/shop/schema.sql", SHOP)
    project.write("cases/a.gqt", CASE)
    project.update().passed("1 written")
    recorded = project.json("snapshots/a.postgres.json")["engine_version"]

    project.update(env=upgraded).passed("1 checked, 0 written")

    project.edit("cases/a.gqt", "= 42", "= 42 ORDER BY total")
    project.pytest(env=upgraded).failed(f"the engine version changed: {recorded} -> ")
