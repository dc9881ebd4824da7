"""The projects under examples/ pass as they are, and fail once their index is lost."""

import shutil

from support import REPO, require

DROP_THE_INDEX = """
    from alembic import op

    revision = "0002"
    down_revision = "0001"


    def upgrade():
        op.drop_index("orders_by_customer")
"""


def copy(example, project, engines):
    for engine in engines:
        require(engine)
    shutil.copytree(REPO / "examples" / example, project.root, dirs_exist_ok=True)
    project.pytest().passed(f"{len(engines)} passed")


def assert_lost(project, engines):
    """An update does not cure it."""
    recorded = project.snapshots()
    ran = project.update().failed(f"{len(engines)} failed")
    ran.says(*(f"claim failed on {engine}" for engine in engines))
    assert ran.out.count("orders has no index") >= len(engines)
    assert project.snapshots() == recorded


def test_one_case_holds_on_four_engines_until_its_index_is_dropped(project):
    engines = ["sqlite", "duckdb", "postgres", "lance"]
    copy("engines", project, engines)
    for setup in (project.root / "fixtures/shop").glob("setup*.sql"):
        setup.unlink()
    assert_lost(project, engines)


def test_a_new_migration_that_drops_the_index_fails_the_case(project):
    engines = ["sqlite", "postgres"]
    copy("alembic", project, engines)
    project.write("migrations/versions/0002_drop_index.py", DROP_THE_INDEX)
    assert_lost(project, engines)
