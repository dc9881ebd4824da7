"""Flat graphs, whose nodes are numbered by position.

One new node renumbers all that follow it. So a snapshot names each node after what it holds,
leaving out references and costs, and lists the nodes by name.
"""

import hashlib
import json
import re
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from gqt.changes import DocumentPlace, members, outline
from gqt.corpus._manifest import ManifestObject
from gqt.errors import GqtError, Location, shorten
from gqt.text import compile_path, find

if TYPE_CHECKING:
    from jsonpath_rfc9535 import JSONPathNode

_MOST_ROUNDS = 12
_NAMING_KEYS = ("node", "op", "operator", "kind", "type", "name")


@dataclass(eq=False, slots=True)
class _Vertex:
    """A node; or something else that refers to nodes, such as an edge or the list of roots."""

    value: Any
    content: str = ""
    colour: str = ""
    """A digest of its content and of its neighbourhood."""
    links: list[tuple[str, "_Vertex"]] = field(default_factory=list)
    name: str = ""


class Graph:
    """One entry of `graphs`."""

    def __init__(self, part: ManifestObject) -> None:
        self._at, self._id = part.fields.get("at", "$"), part.fields.get("id")
        self._place = part.place()
        self._paths = {
            key: part.strings(key) for key in ("at", "nodes", "references", "keyed", "unordered")
        }
        self.rules: dict[str, Location] = {}
        for key, paths in self._paths.items():
            for path in paths:
                if not compile_path(path.text, path.at).segments and key != "at":
                    raise GqtError(f"`{key}` must lie below `at`", path.at)
                self.rules[self._rule(key, path.text)] = path.at

    def _rule(self, key: str, path: str) -> str:
        return f"the path {path} under `{key}` in `graphs`"

    def rename(self, document: object, top: DocumentPlace, matched: set[str]) -> None:
        """Change the document in place. `top` is the place of its root."""
        # Inner graphs first, since a node's name depends on all that it holds.
        for graph in reversed(find(self._at, document)):
            matched.add(self._rule("at", self._at))
            found: dict[str, list[JSONPathNode]] = {}
            for key in ("nodes", "references", "keyed", "unordered"):
                found[key] = []
                for path in self._paths[key]:
                    if matches := find(path.text, graph.value):
                        matched.add(self._rule(key, path.text))
                        found[key] += matches
            lists = [match for match in found["nodes"] if isinstance(match.value, list)]
            if len(lists) > 1:
                hint = "`at` selects each graph, and `nodes` the one list within it"
                raise GqtError("`nodes` selects several lists", self._place, hint)
            for nodes in lists:
                trail = top
                for step in (*graph.location, *nodes.location):
                    trail = trail.down(step)
                self._rename(nodes, trail, found)

    def _rename(
        self, nodes: "JSONPathNode", trail: DocumentPlace, found: "dict[str, list[JSONPathNode]]"
    ) -> None:
        assert isinstance(nodes.value, list)
        by_id = self._take_ids(nodes.value)
        unordered = [match.value for match in found["unordered"] if isinstance(match.value, list)]
        references = [
            (match, target)
            for match in _single_references(found["references"])
            if (target := by_id.get(_id_text(match.value)))
        ]
        keyed = [match.value for match in found["keyed"] if isinstance(match.value, dict)]
        vertices = list(by_id.values())
        others = _link(references, nodes.location, vertices, set(map(id, unordered)))
        for position, vertex in enumerate(vertices):
            vertex.content = _digest(outline(vertex.value, trail.down(position)))
        _give_names(vertices, others)
        for match, target in references:
            match.value = target.name
        for mapping in keyed:
            items = [(by_id[key].name if key in by_id else key, v) for key, v in mapping.items()]
            mapping.clear()
            mapping.update(sorted(items, key=lambda item: item[0]))
        for elements in unordered:
            elements.sort(key=json.dumps)
        vertices.sort(key=lambda vertex: vertex.name)
        if self._id is None:
            nodes.value = {vertex.name: vertex.value for vertex in vertices}
        else:
            nodes.value = [vertex.value | {self._id: vertex.name} for vertex in vertices]

    def _take_ids(self, nodes: list[Any]) -> dict[str, _Vertex]:
        by_id: dict[str, _Vertex] = {}
        for position, node in enumerate(nodes):
            number = position
            if self._id is not None:
                if not isinstance(node, dict) or self._id not in node:
                    cause = f"a node has no `{self._id}`: {shorten(json.dumps(node))}"
                    raise GqtError(cause, self._place, "without `id`, a node's id is its position")
                number, node[self._id] = node[self._id], None
            if by_id.setdefault(_id_text(number), vertex := _Vertex(node)) is not vertex:
                raise GqtError(f"two nodes have the id {_id_text(number)}", self._place)
        return by_id


def _id_text(value: object) -> str:
    """As a key, an id is always a string."""
    return value if isinstance(value, str) else json.dumps(value)


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def _single_references(matches: "list[JSONPathNode]") -> "Iterator[JSONPathNode]":
    singles = {}
    for match in matches:
        listed = enumerate(match.value) if isinstance(match.value, list) else None
        for one in [match.new_child(v, n, match) for n, v in listed] if listed else [match]:
            singles[one.location] = one
    return iter(singles.values())


def _link(
    references: "list[tuple[JSONPathNode, _Vertex]]",
    nodes: tuple[str | int, ...],
    vertices: list[_Vertex],
    unordered: set[int],
) -> list[_Vertex]:
    """Turn each reference into a link both ways. Gives the vertices that are not nodes."""
    others: dict[tuple[str | int, ...], _Vertex] = {}
    for match, target in references:
        assert match.parent
        place, container = match.location, match.parent.value
        if place[: len(nodes)] == nodes:
            holder, role = vertices[int(place[len(nodes)])], place[len(nodes) + 1 :]
        else:
            holder, role = others.setdefault(place[:-1], _Vertex(container)), place[-1:]
        spelled = json.dumps(role[:-1] if id(container) in unordered else role)
        holder.links.append((f"to {spelled}", target))
        target.links.append((f"from {spelled}", holder))
        match.value = None
    for place, other in others.items():
        words = {(k if isinstance(k, str) else "", v) for k, v in members(other.value) if _word(v)}
        other.content = _digest([key for key in place if isinstance(key, str)], sorted(words))
    return list(others.values())


def _word(value: object) -> bool:
    return isinstance(value, str)


def _give_names(nodes: list[_Vertex], others: list[_Vertex]) -> None:
    """Nodes that hold the same are numbered in the order in which a walk meets them."""
    everything = [*nodes, *others]
    _colour(everything)
    alike = Counter(vertex.content for vertex in everything)
    used: Counter[str] = Counter()

    def rank(vertex: _Vertex) -> tuple[str, ...]:
        return vertex.content, vertex.colour, json.dumps(vertex.value) if ties[vertex] else ""

    colours = Counter(vertex.colour for vertex in everything)
    ties = {vertex: colours[vertex.colour] > 1 for vertex in everything}
    met: set[_Vertex] = set()
    is_node = set(nodes)
    for start in sorted(everything, key=lambda v: (alike[v.content], ties[v], rank(v))):
        queue = deque([start])
        while queue:
            vertex = queue.popleft()
            if vertex in met:
                continue
            met.add(vertex)
            links = sorted(vertex.links, key=lambda link: (link[0], rank(link[1])))
            queue += [neighbour for _, neighbour in links]
            if vertex in is_node:
                name = f"{_title(vertex.value)}-{vertex.content[:6]}"
                used[name] += 1
                vertex.name = name if used[name] == 1 else f"{name}#{used[name]}"


def _colour(vertices: list[_Vertex]) -> None:
    """Tell like vertices apart by their neighbours, then by those neighbours' neighbours."""
    colours, distinct = [vertex.content for vertex in vertices], 0
    for _ in range(_MOST_ROUNDS):
        for vertex, colour in zip(vertices, colours, strict=True):
            vertex.colour = colour
        if len(set(colours)) in (distinct, len(vertices)):
            return
        distinct = len(set(colours))
        colours = [
            _digest(vertex.colour, sorted((role, to.colour) for role, to in vertex.links))
            for vertex in vertices
        ]


def _title(node: object) -> str:
    """The operator, where a node has it under a usual key, or as a key as serde writes an enum."""
    queue = deque([node])
    title = "node"
    while queue:
        value = queue.popleft()
        if not isinstance(value, dict):
            continue
        if named := [value[key] for key in _NAMING_KEYS if _word(value.get(key))]:
            return re.sub(r"\W+", "_", named[0])[:30] if title == "node" else title
        if len(value) == 1 and (key := next(iter(value)))[:1].isupper():
            title = key[:30]
            queue.clear()
        queue += value.values()
    return title
