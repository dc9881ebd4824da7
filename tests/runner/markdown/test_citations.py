"""What counts as a cited path or Python name."""

import pytest

from gqt_runner.markdown.citations import Repository
from gqt_runner.markdown.page import read_page


@pytest.fixture
def stale(project):
    project.write("src/shop/__init__.py", "from shop._orders import Order\nfrom .extra import *\n")
    project.write(
        "src/shop/extra.py", "import os\ntry:\n    LIMIT = 1\nexcept OSError:\n    pass\n"
    )
    project.write(
        "src/shop/_orders.py",
        """
        from json import JSONEncoder
        open(__file__ + ".ran", "w")

        class Base:
            def save(self):
                self.saved = True

        class Order(Base):
            total: int

        class Encoder(JSONEncoder): ...
        """,
    )
    project.write("tool.py", "def main(): ...\n")
    project.write(".github/workflows/ci.yml", "")
    project.write("docs/img/a.png", "")

    def find(text):
        page = read_page(project.write("docs/page.md", text))
        return [str(error) for error in Repository(project.root).stale_citations(page)]

    return find


@pytest.mark.parametrize(
    "span",
    [
        *("src/shop/_orders.py", "src/shop/", "src/shop", "img/a.png", "../tool.py", "./tool.py"),
        *("tool.py", "ci.yml", "tool.py:3", "src/shop/_orders.py::Order"),
        *("shop.Order", "shop.Order.total", "shop.Order.save()", "shop._orders.Order.saved"),
        *("shop.LIMIT", "shop.extra.os.sep", "tool.main", "Order.total", "Encoder.encode"),
    ],
)
def test_what_exists_passes(stale, span):
    assert stale(f"See `{span}`.") == []


@pytest.mark.parametrize(
    "span",
    [
        *("and/or", "application/json", "1/2.5", "/tmp/gone.py", "../../gone.py", ".gqt/pending/"),
        *("src/*.py", "<table>.csv", "pytest src/gone.py", "os.gone", "orders.total", ".jsonl"),
        "https://example.com/a.md",
    ],
)
def test_what_is_no_citation_is_left_alone(stale, span):
    assert stale(f"See `{span}`.") == []


@pytest.mark.parametrize(
    "span",
    [
        *("src/shop/gone.py", "gone/all.py", "gone/", "src/gone", "./Makefile", "gone.md"),
        *("shop.Gone", "shop.gone.Order", "shop.Order.gone", "tool.gone()", "Order.gone"),
    ],
)
def test_what_is_gone_fails_unless_it_is_marked(stale, span):
    text = f"First line,\nthen `{span}`.\n\n| a |\n|---|\n| `{span}` |\n\n```\n`{span}`\n```\n"
    errors = stale(text)
    assert [error.split(": ")[0][-9:] for error in errors] == ["page.md:2", "page.md:6"]
    assert stale(f"{text}\n<!-- gqt ignore: other {span} -->\n") == []


def test_a_deleted_file_is_caught_and_a_moved_one_is_found(project, stale):
    text = "<!-- gqt ignore: cases/* -->\n`src/shop/extra.py` and `cases/a/b.gqt`"
    assert stale(text) == []
    (project.root / "src/shop/extra.py").rename(project.root / "src/extra.py")
    [error] = stale(text)
    assert (
        "page.md:2: the project has no `src/shop/extra.py`\n  did you mean `src/extra.py`?" in error
    )


def test_checking_a_name_runs_nothing(project, stale):
    [error] = stale("`shop._orders.Ordre`")
    assert "`shop._orders` has no `Ordre`\n  did you mean `Order`?" in error
    assert not list(project.root.rglob("*.ran"))


def test_source_that_cannot_be_followed_is_no_crash(project, stale):
    (project.root / "src/shop/link.py").symlink_to("gone.py")
    project.write("src/shop/far.py", f"from {'.' * 99}other import name\n")
    assert stale("`Order.total`, `shop.far.name.part`") == []
    [error] = stale("`shop.link.name`")
    assert "`shop` has no `link`" in error
