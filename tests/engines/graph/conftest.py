from itertools import count

import pytest

from support.graphs import Graph, edge, node

PEOPLE = """
node Person { name: String @key  age: I32? @index  bio: String? @index  tags: [String]? }
node City { code: String @key  size: I64 }
edge Knows: Person -> Person { since: Date? }
edge LivesIn: Person -> City
"""


@pytest.fixture
def make_graph(tmp_path):
    numbers = count()
    return lambda *args, **options: Graph(tmp_path / str(next(numbers)), *args, **options)


@pytest.fixture
def make_people(make_graph):
    """Ann knows Bob, who knows Cy, who knows Dee. Ann and Bob live in Oslo, and Cy in Rome."""
    records = [
        node("Person", name="ann", age=31, bio="Runs with dogs", tags=["a", "b"]),
        node("Person", name="bob", age=25, bio="a dog and a cat", tags=[]),
        node("Person", name="cy", age=40, bio="cats in rome"),
        node("Person", name="dee"),
        node("City", code="oslo", size=7),
        node("City", code="rome", size=28),
        edge("Knows", "ann", "bob", since="2020-02-29"),
        edge("Knows", "bob", "cy"),
        edge("Knows", "cy", "dee"),
        edge("LivesIn", "ann", "oslo"),
        edge("LivesIn", "bob", "oslo"),
        edge("LivesIn", "cy", "rome"),
    ]
    return lambda **options: make_graph(PEOPLE, records, **options)


@pytest.fixture
def people(make_people):
    return make_people()
