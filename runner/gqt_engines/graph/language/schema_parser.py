"""The text of `.pg` files as a `Schema`."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from lark import Token, v_args

from gqt import Source, StatementError, Unsupported
from gqt.errors import nearest, suggest
from gqt_engines.graph.language.errors import parse_error
from gqt_engines.graph.language.expr import DST, SRC
from gqt_engines.graph.language.parsing import TypeBuilder, integer, line_of, parse, unquote
from gqt_engines.graph.language.schema import Entity, Rule, Schema
from gqt_engines.graph.language.types import Type

_RULE_NOTES = ("key", "unique", "index")
_ENDS = {"@src": SRC, "@dst": DST}


@dataclass(frozen=True, slots=True)
class _Property:
    name: str
    type: Type
    notes: tuple[str, ...]
    line: int


@dataclass(frozen=True, slots=True)
class Declaration:
    kind: str
    name: str
    line: int
    members: tuple[_Property | Rule, ...]
    implements: tuple[str, ...] = ()
    ends: tuple[str, ...] = ()
    cardinality: tuple[int, int | None] = (0, None)

    @property
    def properties(self) -> list[_Property]:
        return [member for member in self.members if isinstance(member, _Property)]


@v_args(inline=True)
class _Builder(TypeBuilder):
    def start(self, *parts: Any) -> tuple[Any, ...]:
        return parts

    members = notes = start

    def implements(self, *names: Token) -> tuple[str, ...]:
        return tuple(map(str, names))

    def interface(self, name: Token, *properties: _Property) -> Declaration:
        return Declaration("interface", str(name), line_of(name), properties)

    def node(self, name: Token, _notes: Any, implements: Any, members: Any) -> Declaration:
        return Declaration("node", str(name), line_of(name), members, implements or ())

    def edge(self, name: Token, source: Token, target: Token, *rest: Any) -> Declaration:
        card, _notes, members = rest
        ends = (str(source), str(target))
        return Declaration(
            "edge", str(name), line_of(name), members or (), (), ends, card or (0, None)
        )

    def card(self, least: Token, most: Token | None) -> tuple[int, int | None]:
        if most is not None and integer(most) < integer(least):
            raise parse_error("@card max must be >= min", line_of(most))
        return integer(least), None if most is None else integer(most)

    def property(self, name: Token, kind: Type, nullable: Any, notes: Any) -> _Property:
        return _Property(str(name), replace(kind, nullable=bool(nullable)), notes, line_of(name))

    def enum(self, *words: Token) -> Type:
        if len(set(words)) < len(words):
            raise parse_error("enum type cannot include duplicate values", line_of(words[0]))
        return Type("String", domain=tuple(sorted(map(str, words))))

    def note(self, name: Token, *_arguments: Token) -> str:
        # Unknown notes are allowed, but this one would leave an index out in silence.
        if name[1:] not in _RULE_NOTES and (close := nearest(name[1:], _RULE_NOTES, 0.8)):
            raise _refusal(f"unknown note `{name}`", line_of(name), f"did you mean `@{close}`?")
        return name[1:]

    def listing(self, kind: Token, *fields: Token) -> Rule:
        return Rule(kind[1:], tuple(_ENDS.get(f, str(f)) for f in fields), line_of(kind))

    def range(self, name: Token, *ends: Token | None) -> Rule:
        if not any(ends):
            raise parse_error("@range needs at least one bound", line_of(name))
        low, high = (None if end is None else (float if "." in end else int)(end) for end in ends)
        return Rule("range", (str(name),), line_of(name), bounds=(low, high))

    def check(self, name: Token, pattern: Token) -> Rule:
        return Rule("check", (str(name),), line_of(name), pattern=unquote(pattern))


def parse_declarations(text: str) -> tuple[Declaration, ...]:
    declarations: tuple[Declaration, ...] = parse(text, "schema.lark", _Builder, _diagnose)
    return declarations


def _diagnose(before: str, after: str, _expected: set[str], _line: int) -> None:
    """Name what belongs to a later edition of the language."""
    option = re.search(r"@index\s*\(\s*fulltext\s*,\s*(analyzer|scorer)\s*$", before)
    if option and after.startswith("="):
        raise Unsupported(f"GQ 3 (`@index(fulltext, {option[1]} = ...)`)")
    if re.search(r"\bVector\s*\(\s*\d+\s*$", before) and re.match(r",\s*distance\s*=", after):
        raise Unsupported("GQ 3 (`Vector(n, distance = ...)`)")


def read_schema(sources: Sequence[Source]) -> Schema:
    """One schema from all the files. A mistake is a `GqtError` at its place."""
    placed: list[tuple[Source, Declaration]] = []
    entities = []
    try:
        for source in sources:
            placed += [(source, declared) for declared in parse_declarations(source.text)]
        every = [declared for _, declared in placed]
        for number, entry in enumerate(placed):
            source, declared = entry
            _check_name(declared, every[:number])
            if declared.kind != "interface":
                entities.append(_entity(declared, every))
    except StatementError as error:
        raise error.placed(source.at) from None
    return Schema(
        {entity.name: entity for entity in entities if not entity.ends},
        {entity.name: entity for entity in entities if entity.ends},
    )


def _refusal(message: str, line: int, hint: str = "") -> StatementError:
    return StatementError(f"catalog error: {message}", line=line, hint=hint)


def _check_name(declared: Declaration, earlier: Iterable[Declaration]) -> None:
    fold = str.lower if declared.kind == "edge" else str
    if any(e.kind == declared.kind and fold(e.name) == fold(declared.name) for e in earlier):
        raise _refusal(f"duplicate {declared.kind} type `{declared.name}`", declared.line)


def _entity(declared: Declaration, every: Sequence[Declaration]) -> Entity:
    nodes = [other.name for other in every if other.kind == "node"]
    for end in declared.ends:
        if end not in nodes:
            cause = f"edge `{declared.name}` references unknown node type `{end}`"
            raise _refusal(cause, declared.line, suggest(end, nodes))
    properties = _properties(declared, every)
    rules = [member for member in declared.members if isinstance(member, Rule)]
    for own in properties.values():
        noted = (note for note in own.notes if note in _RULE_NOTES)
        rules += [Rule(note, (own.name,), own.line) for note in noted]
    types = {name: properties[name].type for name in sorted(properties)}
    entity = Entity(declared.name, types, tuple(rules), declared.ends, declared.cardinality)
    for rule in rules:
        _check_rule(rule, entity)
    return entity


def _properties(declared: Declaration, every: Sequence[Declaration]) -> dict[str, _Property]:
    properties: dict[str, _Property] = {}
    for own in declared.properties:
        if own.name.startswith("_") or (declared.ends and own.name in ("from", "to")):
            raise _refusal(f"the property name `{own.name}` is reserved", own.line)
        if properties.setdefault(own.name, own) is not own:
            raise _refusal(f"duplicate property `{own.name}`", own.line)
    interfaces = {other.name: other for other in every if other.kind == "interface"}
    for name in declared.implements:
        if name not in interfaces:
            raise _refusal(f"unknown interface `{name}`", declared.line, suggest(name, interfaces))
        for inherited in interfaces[name].properties:
            own = properties.setdefault(inherited.name, inherited)
            if own.type != inherited.type:
                cause = f"`{own.name}` is {own.type}, but `{name}` declares it {inherited.type}"
                raise _refusal(cause, own.line)
    return properties


def _check_rule(rule: Rule, entity: Entity) -> None:
    if rule.kind == "index" and rule.columns == ("fulltext",) and "fulltext" not in entity.columns:
        raise Unsupported("GQ 3 (`@index(fulltext)`)")
    if entity.ends and rule.kind in ("range", "check"):
        raise _refusal(f"@{rule.kind} is not supported on edges", rule.line)
    for name in rule.columns:
        if name not in entity.columns:
            cause = f"@{rule.kind} on {entity.name} references unknown property `{name}`"
            raise _refusal(cause, rule.line, suggest(name, entity.properties))
        if need := _unmet_need(rule.kind, entity.columns[name]):
            raise _refusal(f"@{rule.kind} on {entity.name}.{name} requires {need}", rule.line)
    if rule.kind == "key" and set(rule.columns) != set(entity.key):
        raise _refusal(f"`{entity.name}` has more than one @key", rule.line, "write @key(a, b)")
    if rule.kind == "key" and entity.ends and not {SRC, DST} <= set(rule.columns):
        raise _refusal("an edge @key must hold @src and @dst", rule.line)


def _unmet_need(rule: str, kind: Type) -> str:
    if rule == "key" and (kind.nullable or not kind.scalar):
        return "a non-nullable scalar"
    if rule == "unique" and not kind.scalar:
        return "a scalar"
    if rule == "range" and not kind.numeric:
        return "a numeric type"
    return "a String" if rule == "check" and not kind.is_a("String") else ""
