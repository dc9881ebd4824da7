"""`at JSONPATH ...`: a claim on any part of the plan's JSON."""

import json
import re
from typing import TypeGuard

from gqt.claims._evidence import Evidence, Misnamed, Refuted
from gqt.claims._forms import form
from gqt.errors import GqtError, Location, shorten
from gqt.text import compile_path, find, parent_path, parse_json, same, step_text

_OUTSIDE_BRACKETS = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[][]|[=!<>]=""")
_HINT = "write `at $.a.b == 1` (or !=, <=, >=), `at $.a.b exists` or `at $.a.b absent`"


def parse_test(text: str, at: Location) -> tuple[str, str, object]:
    """The path, the operator and the value to compare with."""
    depth = 0
    for token in _OUTSIDE_BRACKETS.finditer(text):
        depth += (token[0] == "[") - (token[0] == "]")
        if not depth and token[0].endswith("="):
            path, operator = text[: token.start()].strip(), token[0]
            value = parse_json(text[token.end() :], at, "the value is not JSON")
            if operator in ("<=", ">=") and not _is_number(value):
                raise GqtError(f"`{operator}` needs a number", at)
            break
    else:
        path, _, operator = text.rpartition(" ")
        value = None
        if operator not in ("exists", "absent"):
            raise GqtError("cannot read this claim", at, _HINT)
    compile_path(path.strip(), at)
    return path.strip(), operator, value


def _is_number(value: object) -> TypeGuard[float]:
    return isinstance(value, (int, float)) and not isinstance(value, bool)


def _complies(found: object, operator: str, value: object) -> bool:
    if operator in ("==", "!="):
        return same(found, value, numbers_by_value=True) == (operator == "==")
    if operator in ("<=", ">=") and _is_number(found) and _is_number(value):
        return found <= value if operator == "<=" else found >= value
    return operator == "exists"


@form("at <test:text>", 'at $.physical_plan.node == "Scan"')
def at_path(evidence: Evidence, test: tuple[str, str, object]) -> None:
    path, operator, value = test
    matches = find(path, evidence.plan.document)
    if not matches and operator != "absent":
        raise Refuted(f"nothing at {path}")
    # A misspelt path matches nothing either, so what it looks inside must be there.
    if not matches and not find(parent := parent_path(path), evidence.plan.document):
        raise Misnamed(f"nothing at {parent}", notes=[f"if that is meant: `at {parent} absent`"])
    for match in matches:
        if not _complies(match.value, operator, value):
            shown = shorten(json.dumps(match.value, ensure_ascii=False))
            raise Refuted(f"${''.join(map(step_text, match.location))} is {shown}")
