import pytest

from gqt_runner.execution import load_engine
from support.mysql_servers import FLAVOURS, socket_of
from support.sql_engines import fixture_of, opened

SHOP = """
CREATE TABLE customers (
    id INT PRIMARY KEY, email VARCHAR(50), code VARCHAR(20), city INT,
    UNIQUE KEY by_email (email), KEY by_code (code)
);
CREATE TABLE orders (
    id INT PRIMARY KEY, customer_id INT NOT NULL, status INT, day INT, total INT,
    KEY by_customer (customer_id, day), KEY by_status (status), KEY by_day (day),
    FOREIGN KEY (customer_id) REFERENCES customers (id) ON DELETE CASCADE
);
CREATE TABLE legacy (
    id INT PRIMARY KEY, latin VARCHAR(20) CHARACTER SET latin1,
    exact VARCHAR(20) COLLATE utf8mb4_unicode_ci, KEY by_latin (latin)
);
CREATE TABLE visits (week INT, page INT) PARTITION BY HASH (week) PARTITIONS 4;
INSERT INTO customers WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 600)
SELECT i, concat('u', i), i, i % 10 FROM n;
INSERT INTO orders WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3000)
SELECT i, i % 600 + 1, i % 300, i % 700, i FROM n;
INSERT INTO legacy SELECT id, id, id FROM customers;
INSERT INTO visits SELECT id % 4, id FROM customers;
CREATE VIEW totals AS SELECT o.customer_id, sum(o.total) AS total FROM orders o GROUP BY 1;
CREATE FUNCTION orders_of(who INT) RETURNS INT READS SQL DATA
RETURN (SELECT count(*) FROM orders WHERE total = who);
CREATE TRIGGER tidy AFTER UPDATE ON legacy FOR EACH ROW DELETE FROM visits WHERE page = OLD.id;
"""


@pytest.fixture(scope="package", params=FLAVOURS)
def name(request):
    socket_of(request.param)
    return request.param


@pytest.fixture(scope="package")
def engine(name):
    engine = load_engine(name, {}).engine
    yield engine
    engine.stop()


@pytest.fixture
def shop(engine, tmp_path):
    with opened(engine, fixture_of(SHOP), tmp_path) as session:
        yield session
