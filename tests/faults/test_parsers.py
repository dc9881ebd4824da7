"""Only our own errors come out of our parsers. benchmarks/fuzz.py looks for longer."""

import random
from contextlib import suppress

import pytest

from gqt import GqtError
from support.fuzzing import PARSERS, spoil


@pytest.mark.parametrize("name", PARSERS)
def test_spoilt_text_is_read_or_refused(name):
    parser, choices = PARSERS[name], random.Random(name)
    seeds, read = parser.seeds(), 0
    for _ in range(200):
        with suppress(GqtError):
            parser.parse(spoil(choices.choice(seeds), seeds, choices))
            read += 1
    assert read, "no text got past the first check"


LONG = 300_000
STEP = "--- query\nSELECT 1"
# A pattern that is tried afresh from each place would take hours over these.
AWKWARD = {
    "comments": ("case", STEP + "\n\n#" * LONG + "\nx", None),
    "blank lines": ("case", STEP + "\n" * LONG + "x\n--- expect ordered\n", "sets an order"),
    "wrong claims": ("case", f"{STEP}\n--- expect plan\n" + "x\n" * LONG, "cannot read the claim"),
    "keys": (
        "case",
        f"{STEP}\n--- params\n{{" + "".join(f'"{n}": 0,' for n in range(LONG)) + '"299999": 0}',
        "`299999` is given twice",
    ),
    "open comments": ("gq", "query q() { " + "/* " * LONG, "unexpected `/`"),
    "open strings": ("gq", 'query q() { "' + '\\"' * LONG, 'unexpected `"`'),
    "almost alter": ("gq", "ALTER$table t", "unexpected `ALTER`"),
    "open SQL comments": ("sqlite", "SELECT 1 " + "/* " * LONG, None),
    "operators": ("sqlite", "t\n1 0 SEARCH t USING INDEX t_a (a" + "<" * LONG + ")", None),
    "a subquery named )": ("sqlite", "SELECT 1\n1 0 CO-ROUTINE )", None),
    "depth": ("sqlite", "SELECT 1" + "\n1 1 LIST SUBQUERY 1" * 30_000, "nested too deeply"),
    "no name": ("sqlite", "SELECT 1 FROM VALUES ()(1)\n1 0 SCAN x", None),
    "no search": ("sqlite", "DELETE\n1 0 MULTI-INDEX OR\n2 1 INDEX 1", None),
}


@pytest.mark.parametrize(("name", "text", "says"), AWKWARD.values(), ids=AWKWARD)
def test_awkward_text(name, text, says):
    if says is None:
        PARSERS[name].parse(text)
    else:
        with pytest.raises(GqtError, match=says):
            PARSERS[name].parse(text)
