"""How a module of Python tests that use the `plans` fixture checks less than it did.

It is read, never run, so a claim is known only where it is a string in a call of `check`.
With `record_claims` and receipts, what really ran replaces these guesses.
"""

import ast
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from gqt import GqtError, Location, Source
from gqt.changes import Edit
from gqt.claims import parse_claim
from gqt_runner.project import mentions_plans
from gqt_runner.review.trees import FileTree

_SWITCHES = {
    *("skip", "skipif", "importorskip", "xfail"),
    *("skipIf", "skipUnless", "skipTest", "SkipTest", "expectedFailure"),
    *("skipIfDBFeature", "skipUnlessDBFeature", "skipUnlessAnyDBFeature"),
}
_MAKES_INDEX = re.compile(r"(?i)\bcreate\s+(?:unique\s+)?index\b")
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


@dataclass(frozen=True, slots=True)
class ClaimCall:
    """A call of `check` that spells out its claims."""

    function: str
    lines: range
    claims: list[str]


@dataclass(slots=True)
class _Checks:
    """What one function checks, and what eases that."""

    line: int
    claims: list[str] = field(default_factory=list)
    calls: list[tuple[range, list[str]]] = field(default_factory=list)
    compares: int = 0
    indexes: int = 0
    eased: set[str] = field(default_factory=set)
    parts: list[tuple[str, frozenset[str]]] = field(default_factory=list)
    """Each claim, with the calls of `matching` that narrow what it is checked on."""

    def eased_since(self, before: "_Checks") -> list[str]:
        """Either way `stable` gives other plans, on which a claim that failed may hold."""
        words = (self.eased - before.eased) | ({"stable"} & (before.eased - self.eased))
        for claim, was in before.parts:
            added = [now - was for same, now in self.parts if same == claim]
            if all(added):
                words.update(*added)
        return sorted(words)


def module_edits(old: FileTree, was: str, new: FileTree, now: str) -> Iterator[Edit]:
    before, after = _functions(old, was), _functions(new, now)
    # A function that is gone may have been renamed, and then a new one has its claims.
    unclaimed = [c for name, one in after.items() if name not in before for c in one.claims]
    for name, checks in before.items():
        twin = after.get(name)
        line, claims = (twin.line, twin.claims) if twin else (0, unclaimed)
        for claim in checks.claims:
            if claim in claims:
                claims.remove(claim)
            else:
                yield Edit("claim", "removed", claim, name, line)
        if twin and twin.compares < checks.compares:
            yield Edit("snapshot", "left uncompared", "", name, line)
        if twin and (checks.claims or checks.compares):
            for word in twin.eased_since(checks):
                yield Edit("test", "eased", word, name, line)


def eased_test(
    old: FileTree, was: str, former: str, new: FileTree, now: str, name: str
) -> Iterator[Edit]:
    """For a test that has another name or module, and so no twin in `module_edits`."""
    functions = former.partition("[")[0], name.partition("[")[0]
    with suppress(GqtError, KeyError):
        before, after = _functions(old, was)[functions[0]], _functions(new, now)[functions[1]]
        if was != now or functions[0] != functions[1]:
            for word in after.eased_since(before):
                yield Edit("test", "eased", word, name, after.line)


def new_indexes(old: FileTree, new: FileTree, path: str) -> Iterator[Edit]:
    """Each index that a test or fixture, which was there before, has begun to make for itself."""
    with suppress(GqtError):
        if not (old.has(path) and new.has(path) and _MAKES_INDEX.search(new.text(path))):
            return
        if mentions_plans(new.text(path)) or path.rpartition("/")[2] == "conftest.py":
            before = _functions(old, path)
            for name, checks in _functions(new, path).items():
                if name in before and checks.indexes > before[name].indexes:
                    yield Edit("index", "made by test code", "", name, checks.line, loosens=False)


def claim_calls(tree: FileTree, source: str) -> list[ClaimCall]:
    return [
        ClaimCall(name, lines, claims)
        for name, checks in _functions(tree, source).items()
        for lines, claims in checks.calls
        if claims
    ]


def _functions(tree: FileTree, source: str) -> dict[str, _Checks]:
    try:
        module = ast.parse(tree.text(source))
    except (SyntaxError, ValueError) as error:
        at = Location(tree.root / source, getattr(error, "lineno", None) or 0)
        raise GqtError(f"not valid Python: {error}", at) from None
    constants: dict[str, ast.AST] = {
        target.id: statement.value
        for statement in module.body
        if isinstance(statement, ast.Assign)
        for target in statement.targets
        if isinstance(target, ast.Name)
    }
    return {
        name: _checks(function, inherited, constants)
        for name, function, inherited in _definitions(module.body, "", [])
    }


def _definitions(
    body: list[ast.stmt], prefix: str, marks: list[ast.AST]
) -> Iterator[tuple[str, ast.stmt, list[ast.AST]]]:
    """Each function, with the marks that its module and classes give it."""
    marks = [*marks, *filter(_is_for_all, body)]
    for node in body:
        if isinstance(node, ast.ClassDef):
            own = [*marks, *node.decorator_list]
            yield from _definitions(node.body, f"{prefix}{node.name}.", own)
        elif isinstance(node, _FUNCTIONS):
            yield prefix + node.name, node, marks


def _is_for_all(statement: ast.stmt) -> bool:
    """Whether this statement of a module or class can mark or skip all of its tests."""
    if any(isinstance(node, (*_FUNCTIONS, ast.ClassDef)) for node in ast.walk(statement)):
        return False
    # Any other assignment only names a mark, for the tests that use the name.
    named = isinstance(statement, ast.Assign | ast.AnnAssign)
    return bool(_words(statement) & ({"pytestmark", "importorskip"} if named else _SWITCHES))


def _words(tree: ast.AST) -> set[str]:
    return {getattr(node, "id", getattr(node, "attr", "")) for node in ast.walk(tree)}


def _checks(function: ast.stmt, marks: list[ast.AST], constants: Mapping[str, ast.AST]) -> _Checks:
    checks = _Checks(function.lineno)
    for node in (node for top in (function, *marks) for node in ast.walk(top)):
        match node:
            case ast.Call(func=ast.Attribute(attr="check", value=subject), args=arguments):
                claims = [c for one in arguments for c in _claims(one, constants)]
                checks.claims += claims
                narrowing = frozenset(_matchings(subject, _assignments(function), constants))
                checks.parts += [(claim, narrowing) for claim in claims]
                checks.calls.append((range(node.lineno, (node.end_lineno or 0) + 1), claims))
            case ast.Call(func=ast.Attribute(attr="capture" | "explain"), keywords=options):
                checks.eased.update(*(_easing(option, constants) for option in options))
            case ast.Constant(value=str(text)):
                checks.indexes += len(_MAKES_INDEX.findall(text))
            case ast.Attribute(attr="snapshot"):
                checks.compares += 1
            case ast.Attribute(attr=word) | ast.Name(id=word) if word in _SWITCHES:
                checks.eased.add(word)
            case ast.Name(id=name) if name in constants:
                checks.eased |= _words(constants[name]) & _SWITCHES
            case ast.keyword(arg="prefer_indexes", value=value) if ast.unparse(value) != "False":
                checks.eased.add("prefer_indexes")
    return checks


def _easing(option: ast.keyword, constants: Mapping[str, ast.AST]) -> list[str]:
    value = _resolved(option.value, constants)
    if option.arg == "ignore":
        tables = value.elts if isinstance(value, ast.List | ast.Tuple | ast.Set) else [value]
        return [f"ignore={ast.unparse(_resolved(table, constants))}" for table in tables]
    return ["stable"] if option.arg == "stable" and ast.unparse(value) != "False" else []


def _resolved(node: ast.AST, constants: Mapping[str, ast.AST]) -> ast.AST:
    node = node.value if isinstance(node, ast.Starred) else node
    return constants.get(node.id, node) if isinstance(node, ast.Name) else node


def _assignments(function: ast.stmt) -> list[tuple[set[str], ast.AST]]:
    """The names that each assignment or loop binds, and to what."""
    found: list[tuple[set[str], ast.AST]] = []
    for node in ast.walk(function):
        match node:
            case (
                ast.Assign(targets=[target, *_], value=value)
                | ast.AnnAssign(target=target, value=ast.expr() as value)
                | ast.NamedExpr(target=target, value=value)
                | ast.For(target=target, iter=value)
            ):
                found.append((_words(target) - {""}, value))
    return found


def _matchings(
    subject: ast.AST, assigned: list[tuple[set[str], ast.AST]], constants: Mapping[str, ast.AST]
) -> Iterator[str]:
    for node in ast.walk(subject):
        match node:
            case ast.Call(func=ast.Attribute(attr="matching"), keywords=options):
                for option in options:
                    yield f"matching {option.arg}={ast.unparse(_resolved(option.value, constants))}"
            case ast.Name(id=name):
                others = [one for one in assigned if name not in one[0]]
                for value in (value for names, value in assigned if name in names):
                    yield from _matchings(value, others, constants)


def _claims(argument: ast.AST, constants: Mapping[str, ast.AST]) -> Iterator[str]:
    for node in ast.walk(argument):
        match node:
            case ast.Name(id=name) if name in constants:
                others = {key: value for key, value in constants.items() if key != name}
                yield from _claims(constants[name], others)
            case ast.Constant(value=str(text)):
                for line in text.splitlines():
                    with suppress(GqtError):
                        yield parse_claim(Source(" ".join(line.split()), Location(Path()))).text
