"""Looking a dotted name up in the project's Python source, which is read and never run."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

_PLAIN_BASES = {"object", "ABC", "Protocol", "Generic", "Enum", "IntEnum", "StrEnum", "NamedTuple"}
_MOST_IMPORTS = 20


@dataclass(frozen=True, slots=True)
class Missing:
    owner: str
    name: str
    known: Sequence[str]


@dataclass(frozen=True, slots=True)
class _Scope:
    """A module, or a class in one."""

    path: Path
    """The module's file; or a folder, for a package that has no `__init__.py`."""
    node: ast.ClassDef | None = None


@dataclass(frozen=True, slots=True)
class _Import:
    scope: _Scope
    level: int
    parts: tuple[str, ...]


_Members = dict[str, _Scope | _Import | None]
"""None stands for a value that the source does not let us see into."""

_ANY = "__getattr__"
"""Among the members of a scope that may have others than those that we can see."""


class Names:
    def __init__(self, root: Path, files: Sequence[Path]) -> None:
        sources = [file for file in files if file.suffix == ".py" and file.is_file()]
        packages = {file.parent for file in sources if file.name == "__init__.py"}
        self._tops: dict[str, list[_Scope]] = {}
        self._sources = []
        self._members: dict[_Scope, _Members] = {}
        for file in sources:
            alone = file.parent in (root, root / "src")
            if alone or file.parent in packages:
                self._sources.append(file)
            if file.name == "__init__.py" and packages.isdisjoint(file.parent.parents):
                self._tops.setdefault(file.parent.name, []).append(_Scope(file))
            elif alone:
                self._tops.setdefault(file.stem, []).append(_Scope(file))

    def has(self, dotted: str) -> bool:
        return dotted.partition(".")[0] in self._tops and not self.missing(dotted)

    def missing(self, dotted: str) -> Missing | None:
        """None if it exists, or does not begin with a package, module or class of the project."""
        first, *rest = dotted.split(".")
        scopes = self._tops.get(first) or self._classes(first)
        found = [self._missing_in(scope, first, rest) for scope in scopes]
        return found[0] if found and all(found) else None

    def _classes(self, name: str) -> list[_Scope]:
        defines = re.compile(rf"^class {name}\b".encode(), re.MULTILINE)
        modules = [_Scope(file) for file in self._sources if defines.search(file.read_bytes())]
        found = (self._of(module).get(name) for module in modules)
        return [scope for scope in found if isinstance(scope, _Scope)]

    def _missing_in(self, start: _Scope, owner: str, names: Sequence[str]) -> Missing | None:
        scope: _Scope | None = start
        for name in names:
            if scope is None:
                break
            members = self._of(scope)
            if name not in members and _ANY not in members and not name.startswith("__"):
                return Missing(owner, name, list(members))
            scope, owner = self._followed(members.get(name)), f"{owner}.{name}"
        return None

    def _followed(self, member: _Scope | _Import | None, depth: int = 0) -> _Scope | None:
        if not isinstance(member, _Import):
            return member
        parts = list(member.parts)
        if member.level:
            above = member.scope.path.parents[member.level - 1 :]
            scope = _package(above[0]) if above else None
        else:
            scope = next(iter(self._tops.get(parts.pop(0), ())), None)
        for part in parts:
            if scope is None or depth > _MOST_IMPORTS:
                return None
            scope = _submodules(scope).get(part) or self._followed(
                self._of(scope).get(part), depth + 1
            )
        return scope

    def _of(self, scope: _Scope) -> _Members:
        if scope not in self._members:
            # Stored before it is filled, since imports may run in a circle.
            members = self._members[scope] = {}
            if scope.node:
                self._inherit(scope, members)
            for name, member in _bound(scope):
                members |= self._all_of(member) if name == "*" else {name: member}
            members |= _submodules(scope)
        return self._members[scope]

    def _all_of(self, member: _Scope | _Import | None) -> _Members:
        scope = self._followed(member)
        return self._of(scope) if scope else {_ANY: None}

    def _inherit(self, scope: _Scope, members: _Members) -> None:
        assert scope.node
        for base in scope.node.bases:
            name = ast.unparse(base).partition("[")[0]
            if name.rpartition(".")[2] not in _PLAIN_BASES:
                members |= self._all_of(self._of(_Scope(scope.path)).get(name))
        for node in ast.walk(scope.node):
            if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
                members |= {node.attr: None} if ast.unparse(node.value) == "self" else {}


def _package(folder: Path) -> _Scope:
    return _Scope(folder / "__init__.py" if (folder / "__init__.py").exists() else folder)


def _submodules(scope: _Scope) -> dict[str, _Scope]:
    if scope.node or not (scope.path.name == "__init__.py" or scope.path.is_dir()):
        return {}
    folder = scope.path if scope.path.is_dir() else scope.path.parent
    # A deleted package leaves its folder behind, for the sake of `__pycache__`.
    packages = [path for path in folder.iterdir() if path.is_dir() and any(path.rglob("*.py"))]
    modules = {path.stem: _Scope(path) for path in folder.glob("*.py") if path.is_file()}
    return modules | {path.name: _package(path) for path in packages}


def _bound(scope: _Scope) -> Iterator[tuple[str, _Scope | _Import | None]]:
    """The names that a scope's own statements bind."""
    try:
        tree = scope.node or ast.parse(b"" if scope.path.is_dir() else scope.path.read_bytes())
    except SyntaxError:
        yield _ANY, None
        return
    waiting: list[ast.AST] = list(tree.body)
    while waiting:
        match node := waiting.pop(0):
            case ast.ClassDef():
                yield node.name, _Scope(scope.path, node)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                yield node.name, None
            case ast.Name(ctx=ast.Store()):
                yield node.id, None
            case ast.Import():
                yield from (
                    ((one.asname or one.name).partition(".")[0], None) for one in node.names
                )
            case ast.ImportFrom():
                module = tuple(node.module.split(".")) if node.module else ()
                for one in node.names:
                    parts = module if one.name == "*" else (*module, one.name)
                    yield one.asname or one.name, _Import(scope, node.level, parts)
            case _:
                waiting += ast.iter_child_nodes(node)
