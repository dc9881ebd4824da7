"""Draws docs/report.png from a real pull request: `python docs/report_picture.py`.

It needs PostgreSQL, git and Chromium.
"""

import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "tests"))

from support.browser import chromium  # noqa: E402
from support.repositories import Repo  # noqa: E402

SCHEMA = """
CREATE TABLE customers (id int PRIMARY KEY, email text, region int);
CREATE TABLE orders (id int PRIMARY KEY, customer_id int, day int, total int, state text);
"""
SETUP = """
INSERT INTO customers SELECT n, n || '@example.com', n % 100 FROM generate_series(1, 2000) n;
INSERT INTO orders SELECT n, n % 2000, n / 20, n % 997, 'paid' FROM generate_series(1, 20000) n;
CREATE INDEX customers_email ON customers (email);
CREATE INDEX orders_customer ON orders (customer_id);
"""
CASE = """
--- fixture shop
--- query name: account_page
SELECT o.id, o.total FROM customers c JOIN orders o ON o.customer_id = c.id
WHERE c.email = :email ORDER BY o.day DESC LIMIT 20
--- params
{"email": "7@example.com"}
--- query name: takings
SELECT sum(total) FROM orders o WHERE day = 12
--- query name: by_email
SELECT id FROM customers c WHERE email = '7@example.com'
--- expect plan
no full scan
no sort
"""


def pull_request(root):
    """It moves an index, selects one more column and drops a claim. Gives its report."""
    repo = Repo(root)
    repo.git("init", "-qb", "work")
    repo.write("pyproject.toml", '[tool.gqt]\nengine = "postgres"\nwork = true\n')
    repo.write("fixtures/shop/schema.sql", SCHEMA)
    repo.write("fixtures/shop/setup.sql", SETUP)
    repo.write("cases/orders.gqt", CASE)
    repo.update().passed()
    repo.commit()
    repo.git("branch", "main")
    repo.edit("fixtures/shop/setup.sql", "customer ON orders (customer_id)", "day ON orders (day)")
    repo.edit("cases/orders.gqt", "SELECT id FROM", "SELECT id, region FROM")
    repo.edit("cases/orders.gqt", "no sort\n", "")
    repo.update().passed()
    return repo.write("report.html", repo.diff("html").encode())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        page = pull_request(Path(folder))
        chromium(page, f"--screenshot={HERE / 'report.png'}", size=(1280, 1140))
