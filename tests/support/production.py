"""A real database that stands for production, and its plans beside those made from statistics."""

import json
import random
import re
import secrets
from collections import Counter
from contextlib import closing, contextmanager
from copy import deepcopy

import psycopg
from psycopg.conninfo import make_conninfo

from gqt import Fixture, GqtError, Location, Source, Statement, Workspace
from gqt.statistics import Statistics, read_statistics
from gqt_engines.postgres import PostgresEngine
from gqt_engines.postgres.address import Address
from gqt_engines.postgres.cluster import throwaway
from gqt_engines.postgres.cursors import configure
from gqt_engines.postgres.production.loading import load_statistics
from gqt_engines.sql import statements


def run_script(url, text):
    with psycopg.connect(url, autocommit=True) as connection:
        for statement in statements([Source(text, Location("script.sql", 1))]):
            connection.execute(statement.text.encode())


@contextmanager
def production(schema, fill):
    """The superuser's URL. `owner` owns the tables, and `reader` has no grant yet."""
    with throwaway(secrets.token_hex(8)) as parameters:
        cluster = make_conninfo(**parameters)
        run_script(cluster, "CREATE ROLE owner LOGIN; CREATE ROLE reader LOGIN")
        run_script(cluster, "CREATE DATABASE shop OWNER owner TEMPLATE template0 LOCALE 'C.UTF-8'")
        url = make_conninfo(cluster, dbname="shop")
        run_script(as_user(url, "owner"), schema)
        run_script(url, fill)
        yield url


def as_user(url, user):
    return make_conninfo(url, user=user)


def pull(url, path, mask):
    pulled = PostgresEngine({}).pull_statistics(url, mask)
    statistics = Statistics("postgres", pulled.engine_version, pulled.tables, pulled.settings)
    path.write_text(statistics.dumps(), encoding="utf-8")
    return pulled


def shape(node):
    """Operators, tables and indexes."""
    own = (node.get(key) for key in ("Node Type", "Strategy", "Relation Name", "Index Name"))
    return (*own, *map(shape, node.get("Plans", ())))


def real_plans(url, queries):
    with psycopg.connect(url) as connection:
        return {
            name: connection.execute(f"EXPLAIN (FORMAT JSON) {sql}".encode()).fetchone()[0][0][
                "Plan"
            ]
            for name, sql in queries.items()
        }


def opened(engine, schema, path=None, scale=None, setup=""):
    """A session on a fixture that is built anew."""
    at = Location("schema.sql", 1)
    statistics = path and read_statistics(path)
    key, scripts = secrets.token_hex(8), [Source(setup, at)]
    fixture = Fixture(key, [Source(schema, at)], setup=scripts, statistics=statistics, scale=scale)
    return closing(engine.open(fixture, Workspace(".")))


def our_plans(session, queries):
    results = {name: session.run(Statement(sql, execute=False)) for name, sql in queries.items()}
    return {name: json.loads(one.plan.native)[0]["Plan"] for name, one in results.items()}


def differing(ours, theirs):
    return sorted(name for name in theirs if shape(ours[name]) != shape(theirs[name]))


_ODD = [
    *(
        None,
        True,
        -1,
        0,
        0.5,
        1,
        2,
        2**31 - 1,
        1e15,
        1e300,
        1e-320,
        "",
        "x",
        "'; --",
        "\0",
        "\ud800",
    ),
    *("NaN", "infinity", "{", "empty", "[1,2)", [], {}, [None], ["1", "1"], [[1]], [0.5] * 300),
]


def outcomes_of_mutations(schema, queries, path, seeds):
    """Each mutated file must give plans, or an error of ours that names it.

    For speed, a file describes one table, and is loaded in a transaction that is rolled back.
    """
    whole, spoiled, outcomes = (
        json.loads(path.read_text()),
        path.with_name("mutated.json"),
        Counter(),
    )
    with production(schema, "") as url, Address.parse(url).connect() as connection:
        for seed in seeds:
            name = random.Random(seed).choice(sorted(whole["tables"]))
            spoiled.write_text(mutated(whole | {"tables": {name: whole["tables"][name]}}, seed))
            with connection.transaction(force_rollback=True):
                try:
                    sizing = load_statistics(connection, read_statistics(spoiled))
                except GqtError as error:
                    if error.at is None or error.at.path != spoiled or connection.closed:
                        raise
                    outcomes["our own errors"] += 1
                    continue
                configure(connection, {**sizing.settings, "search_path": "public"})
                for sql in queries.values():
                    if re.split(r"_\d", name)[0] in sql:
                        connection.execute(f"EXPLAIN {sql}".encode())
                outcomes["plans"] += 1
    return outcomes


def mutated(document, seed):
    """The text of a file of statistics with a few faults."""
    chance, document = random.Random(seed), deepcopy(document)
    places = list(_places(document))
    for holder, key in chance.sample(places, chance.choice([1, 1, 2, 3])):
        if isinstance(holder, list) and key >= len(holder):
            continue
        value = holder[key]
        alike = [other[name] for other, name in places if name == key and isinstance(other, dict)]
        odd = [one for one in _ODD if type(one) is type(value)]
        choices = [_ODD, odd or _ODD, *[alike or odd or _ODD] * 3]
        if isinstance(value, list):
            choices.append([value[::-1], value[:1], value[1:], value * 2])
        holder[key] = deepcopy(chance.choice(chance.choice(choices)))
    text = json.dumps(document)
    return text[: chance.randrange(len(text))] if chance.random() < 0.02 else text


def _places(value):
    members = value.items() if isinstance(value, dict) else enumerate(value[:2])
    for key, member in members:
        yield value, key
        if isinstance(member, dict | list):
            yield from _places(member)
