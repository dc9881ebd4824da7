"""Checks the clauses of `match` in written order."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count

from gqt.errors import suggest
from gqt_engines.graph.language import syntax
from gqt_engines.graph.language.check_constant import check_constant, check_fit
from gqt_engines.graph.language.check_expr import Scope, compared, member_of, refuse_blob
from gqt_engines.graph.language.checked import Block, Edges, Member, Pattern, Step
from gqt_engines.graph.language.errors import type_error
from gqt_engines.graph.language.expr import RANKS, SEARCHES, Expr
from gqt_engines.graph.language.schema import Entity, Schema
from gqt_engines.graph.language.types import Type, comparable


def check_pattern(clauses: Sequence[syntax.Clause], schema: Schema, scope: Scope) -> Pattern:
    """The pattern's variables are added to `scope`."""
    return _Checker(schema, scope, count(1)).check(clauses)


class _Checker:
    def __init__(self, schema: Schema, scope: Scope, anonymous: Iterator[int]) -> None:
        self.schema = schema
        self.scope = scope
        self.anonymous = anonymous
        self.pattern = Pattern()
        self.declared: dict[str, str] = {}

    def check(self, clauses: Sequence[syntax.Clause]) -> Pattern:
        self.declared = {c.variable: c.type for c in clauses if isinstance(c, syntax.Binding)}
        for clause in clauses:
            if isinstance(clause, syntax.Binding):
                self._binding(clause)
            elif isinstance(clause, syntax.Traversal):
                self._traversal(clause)
            elif isinstance(clause, syntax.Block):
                self._block(clause)
            else:
                self.pattern.filters += self.scope.condition(clause)
        variables = self.scope.variables.items()
        self.pattern.types = {name: entity.name for name, entity in variables if not entity.ends}
        return self.pattern

    def _named(self, variable: str, line: int) -> str:
        if variable.startswith("__"):
            raise type_error(49, f"variable name `${variable}` is reserved", line)
        if variable in self.scope.params:
            raise type_error(50, f"`${variable}` is already bound to a parameter", line)
        return f"__anon_{next(self.anonymous)}" if variable == "_" else variable

    def _node_type(self, name: str, line: int) -> Entity:
        if name not in self.schema.nodes:
            raise type_error(
                1, f"unknown node type `{name}`", line, suggest(name, self.schema.nodes)
            )
        return self.schema.nodes[name]

    def _known(self, variable: str, line: int) -> str | None:
        """The type of a node variable that an earlier clause introduced."""
        entity = self.scope.variables.get(variable)
        if entity and entity.ends:
            cause = f"edge binding `${variable}` cannot be used as a node; it needs a fresh name"
            raise type_error(23, cause, line)
        return entity.name if entity else None

    def _binding(self, binding: syntax.Binding) -> None:
        variable = self._named(binding.variable, binding.line)
        entity = self._node_type(binding.type, binding.line)
        conditions = [self._condition(variable, entity, pair) for pair in binding.pairs]
        if (known := self._known(variable, binding.line)) not in (None, entity.name):
            cause = f"variable `${variable}` already bound to type `{known}`"
            raise type_error(50, f"{cause}, cannot rebind to `{entity.name}`", binding.line)
        self.scope.variables[variable] = entity
        self.pattern.bindings.append((variable, conditions))

    def _condition(self, variable: str, entity: Entity, pair: syntax.Pair) -> Expr:
        name, kind = member_of(entity, pair.name, 2, pair.line)
        refuse_blob(kind, name, pair.line)
        value = check_constant(pair.value, self.scope, "a binding match", 3)
        if kind.is_list and value.type.is_list:
            cause = "list equality is not supported"
            if value.op != "literal":
                raise type_error(7, f"{cause}: cannot compare {kind} with {value.type}", pair.line)
            cause += f" for property `{name}`; use a scalar value to match list membership"
            raise type_error(3, cause, pair.line)
        check_fit(value, name, kind.element if kind.is_list else kind)
        test = Expr("compare", name="contains" if kind.is_list else "=", line=pair.line)
        return compared(test, Expr("property", name=variable, member=name, type=kind), value)

    def _traversal(self, written: syntax.Traversal) -> None:
        line = written.line
        edges = {edge.name: edge for edge in (self._edge(label, line) for label in written.labels)}
        left, right = self._named(written.left, line), self._named(written.right, line)
        written = replace(written, left=left, right=right)
        kind = ("wildcard", "named", "alternation")[min(len(written.labels), 2)]
        if kind != "named":
            for end in (left, right):
                if end in self.declared and end not in self.scope.variables:
                    self.scope.variables[end] = self._node_type(self.declared[end], line)
        selected = [edge for _, edge in sorted((edges or self._connecting(written)).items())]
        hops = _hops(written)
        members = tuple(self._oriented(edge, written) for edge in selected)
        if hops[1] > 1 and self._known(left, line) != self._known(right, line):
            cause = "multi-hop traversal requires the same node type at both ends"
            raise type_error(5, cause, line, "write one traversal for each hop")
        edge_variable = self._edge_variable(written, selected)
        self.pattern.steps.append(
            Step(left, right, Edges(kind, members), hops, edge_variable, line)
        )

    def _edge(self, label: str, line: int) -> Entity:
        if edge := self.schema.edge(label):
            return edge
        hint = suggest(label, [name[0].lower() + name[1:] for name in self.schema.edges])
        if label in ("contains", "starts_with"):
            hint = "a word between two bare variables is an edge; put the test in parentheses"
        raise type_error(4, f"unknown edge type `{label}`", line, hint)

    def _connecting(self, written: syntax.Traversal) -> dict[str, Entity]:
        """The edge types that `*` stands for."""
        line = written.line
        ends = {self._known(written.left, line), self._known(written.right, line)}
        if None in ends:
            cause = "wildcard traversal requires both endpoint types to be declared"
            raise type_error(5, cause, line)
        if written.undirected and len(ends) > 1:
            raise type_error(22, "undirected `*` requires a same-endpoint-type edge", line)
        return {name: edge for name, edge in self.schema.edges.items() if set(edge.ends) == ends}

    def _oriented(self, edge: Entity, written: syntax.Traversal) -> Member:
        line = written.line
        source, target = edge.ends
        if written.undirected and source != target:
            cause = f"undirected traversal `<{edge.name}>` requires a same-endpoint-type edge"
            raise type_error(22, f"{cause}, but it is `{source} -> {target}`", line)
        left, right = self._known(written.left, line), self._known(written.right, line)
        variable, known = (written.left, left) if left else (written.right, right)
        if known not in (None, source, target):
            cause = f"variable `${variable}` has type `{known}`, which is not an endpoint of edge"
            raise type_error(5, f"{cause} `{edge.name}: {source} -> {target}`", line)
        forward = left == source if left else right in (None, target)
        wanted = (source, target) if forward else (target, source)
        for variable, name in zip((written.left, written.right), wanted, strict=True):
            entity = self.scope.variables.setdefault(variable, self.schema.nodes[name])
            if entity.name != name:
                cause = f"variable `${variable}` has type `{entity.name}`"
                raise type_error(5, f"{cause} but edge `{edge.name}` expects `{name}`", line)
        return Member(edge.name, "both" if written.undirected else "out" if forward else "in")

    def _edge_variable(self, written: syntax.Traversal, edges: Sequence[Entity]) -> str | None:
        if written.edge_variable is None:
            return None
        name = self._named(written.edge_variable, written.line)
        if written.hops != (1, 1):
            cause = f"edge binding `${name}` cannot be combined with traversal bounds"
            raise type_error(23, cause, written.line)
        if name in self.scope.variables:
            cause = f"`${name}` is already bound; an edge binding needs a fresh name"
            raise type_error(23, cause, written.line)
        shown = "|".join(edge.name for edge in edges)
        self.scope.variables[name] = Entity(shown, common_properties(edges), ends=("", ""))
        return name

    def _block(self, written: syntax.Block) -> None:
        scope = Scope(self.scope.params, dict(self.scope.variables))
        pattern = _Checker(self.schema, scope, self.anonymous).check(written.clauses)
        own = [name for clause in written.clauses for name in _mentions(clause)]
        if not any(name in self.scope.variables for name in own):
            code, word = (9, "negation") if written.keyword == "not" else (39, written.keyword)
            cause = f"{word} block must reference at least one outer-bound variable"
            raise type_error(code, cause, written.line)
        test = _block_test(written, scope)
        nested = [name for block in pattern.blocks for name in block.pattern.outer]
        mentioned = dict.fromkeys([*own, *nested, *test.variables])
        pattern.outer = [name for name in mentioned if name in self.scope.variables]
        self.pattern.blocks.append(Block(pattern, test))


def common_properties(edges: Sequence[Entity]) -> dict[str, Type]:
    """What an edge variable offers: the properties that all its types have, with one type."""
    common = {}
    for name, first in edges[0].properties.items() if edges else ():
        kinds = [edge.properties[name] for edge in edges if name in edge.properties]
        if len(kinds) == len(edges) and all(kind.shape == first.shape for kind in kinds):
            common[name] = replace(first, nullable=any(kind.nullable for kind in kinds))
    return common


def _hops(written: syntax.Traversal) -> tuple[int, int]:
    least, most = written.hops
    if least < 1:
        raise type_error(15, "traversal min hop bound must be >= 1", written.line)
    if most is None:
        hint = f"give a greatest number of hops, as in {{{least},{least + 2}}}"
        raise type_error(15, "unbounded traversal is disabled", written.line, hint)
    if most < least:
        cause = f"invalid traversal bounds {{{least},{most}}}; max must be >= min"
        raise type_error(15, cause, written.line)
    return least, most


def _mentions(clause: syntax.Clause) -> list[str]:
    if isinstance(clause, syntax.Binding):
        return [clause.variable]
    if isinstance(clause, syntax.Traversal):
        return [clause.left, clause.right]
    return clause.variables if isinstance(clause, Expr) else []


def _block_test(written: syntax.Block, scope: Scope) -> Expr:
    line, measure = written.line, written.measure
    for part in measure.walk():
        if part.op in ("rrf", *RANKS, *SEARCHES):
            raise type_error(40, f"`{part.op}` cannot appear in a block's aggregate", line)
    if measure.op == "aggregate":
        measure = scope.check(measure)
        if measure.args[0].type.is_node:
            measure = Expr("count_rows", type=Type("I64"))
    bound = written.bound
    if bound.op not in ("literal", "param") and not (
        bound.op == "variable" and bound.name in scope.params
    ):
        cause = f"{written.keyword} over a block compares with a literal, now() or a parameter"
        raise type_error(40, cause, line)
    bound = scope.check(bound)
    if not comparable(measure.type, bound.type):
        cause = f"cannot compare {measure.type} with {bound.type} in `{measure}` over a block"
        raise type_error(40, cause, line)
    return compared(Expr("compare", name=written.comparison, line=line), measure, bound)
