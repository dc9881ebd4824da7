import pytest

from gqt_engines.sql.expressions import (
    conjunction,
    predicates,
    sort_key,
    spell,
    spelling,
    split,
    table_aliases,
)


@pytest.mark.parametrize(
    ("dialect", "text", "spelled"),
    [
        ("duckdb", "l_quantity<24.00", "l_quantity < 24.00"),
        ("duckdb", "(l_quantity < 24.00)", "l_quantity < 24.00"),
        ("duckdb", '"day"!=3', "day <> 3"),
        ("duckdb", "((a * (1 - b)) + (c * 2))", "a * (1 - b) + c * 2"),
        ("duckdb", "(a - (b - c))", "a - (b - c)"),
        ("duckdb", "((a - b) - c)", "a - b - c"),
        ("duckdb", "((a OR b) AND (NOT (c AND d)))", "(a OR b) AND NOT (c AND d)"),
        ("spark", "((o.day IS NOT NULL) OR (a IS NULL))", "o.day IS NOT NULL OR a IS NULL"),
        ("postgres", "(NOT (o.day IS NOT NULL))", "NOT (o.day IS NOT NULL)"),
        ("postgres", "((o.total + 1) = 8)", "o.total + 1 = 8"),
        ("postgres", "(o.status = 'open'::text)", "o.status = 'open'"),
        ("postgres", "(a = 'open'::varchar(2))", "a = CAST('open' AS VARCHAR(2))"),
        (
            "postgres",
            "(lower((u.email)::text) ~~ 'a%'::text)",
            "lower(CAST(u.email AS TEXT)) LIKE 'a%'",
        ),
        ("postgres", '("Orders"."Total" = 1.50)', '"Orders"."Total" = 1.50'),
        ("postgres", "(x ~>=~ 'a'::text)", "x ~>=~ 'a'::text"),
        ("postgres", "(hashed SubPlan)", "hashed SubPlan"),
    ],
)
def test_spelling(dialect, text, spelled):
    assert spell(text, dialect) == spelled


@pytest.mark.parametrize("dialect", ["postgres", "duckdb", "spark"])
@pytest.mark.parametrize("literal", ["'Hall#7'", "'a\u2028\f\rb'", "'a AND (b'", "'-- x'", "1.10"])
def test_literals_stay_as_written(dialect, literal):
    assert spell(f"(a={literal})", dialect).endswith(literal)
    assert len(split(f"(a = {literal}) AND b")) == 2


def test_conjuncts_say_what_they_read():
    text = "((a = c.id) AND ((b BETWEEN 1 AND 2) AND (x ~>=~ 'a')))"
    assert predicates(text, "postgres", "o") == [
        {
            "kind": "sql",
            "text": "a = c.id",
            "reads": [{"binding": "o", "property": "a"}, {"binding": "c", "property": "id"}],
        },
        {"kind": "sql", "text": "b BETWEEN 1 AND 2", "reads": [{"binding": "o", "property": "b"}]},
        {"kind": "sql", "text": "x ~>=~ 'a'"},
    ]


@pytest.mark.parametrize(
    "text", ["a AND b OR c", "CASE WHEN a AND b THEN c END", "(a) + (b AND c)", "(a, b)"]
)
def test_an_inner_and_does_not_split(text):
    assert split(text) == [text]


def test_conjunction_keeps_an_or_together():
    assert conjunction(["a OR b", "c"]) == "(a OR b) AND c"


def test_sort_keys():
    assert sort_key("(a+1) DESC NULLS LAST", "postgres") == "a + 1 desc nulls last"
    assert sort_key("a ASC", "duckdb") == "a"


def test_aliases_are_given_only_where_unambiguous():
    sql = """WITH recent AS (SELECT * FROM main.Orders o)
             SELECT * FROM recent r, customers, nation n1, nation n2 WHERE o.id = :id"""
    assert table_aliases(sql, "duckdb") == {"orders": "o", "customers": "customers"}
    assert table_aliases("SELECT FROM WHERE (", "duckdb") == {}


@pytest.mark.parametrize("dialect", ["postgres", "duckdb", "mysql", "spark", ""])
@pytest.mark.parametrize(
    "text",
    [
        "t0.a10 = 100",
        "o.day <= 007",
        "o.note = '0 %s :x $1 -- /* ?'::text",
        "o.id = ANY ('{1,20}'::integer[])",
        "o.at > '2020-01-01 00:00:00+00'::timestamp with time zone",
        "'ab'::character varying(255)",
        "order.select = 'a'::text",
    ],
)
def test_a_value_that_is_put_back_is_spelled_as_if_it_had_been_parsed(dialect, text):
    assert spelling._ONE_PLAIN_VALUE.fullmatch(text)
    assert spelling._read(text, dialect) == spelling._parse(text, dialect)


@pytest.mark.parametrize(
    "text",
    [
        "shop_order.customer_id = u0.id",
        "NOT (u0.day IS NULL) OR ((u0.total + 1) > u1.total)",
        "LOWER(shop_order.note) = ''::text",
        "LOWER(shop_order.note) = 'shop_order.note'::text",
        'shop_order.id = "a_b.c".id',
        "gqt_0.c = shop_order.id",
        "my_schema.f(u0.id)::my_schema.mood = u0.date",
        "current_date.id = u0.id",
    ],
)
def test_columns_that_are_put_back_are_spelled_as_if_they_had_been_parsed(text):
    assert spelling._read(text, "postgres") == spelling._parse(text, "postgres")
