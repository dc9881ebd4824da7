"""Resolves the names in an expression, gives each part its type and inserts numeric casts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from gqt.errors import suggest
from gqt_engines.graph.language.errors import type_error
from gqt_engines.graph.language.expr import DST, EDGE_TYPE, ID, RANKS, SEARCHES, SRC, Expr
from gqt_engines.graph.language.schema import Entity
from gqt_engines.graph.language.types import STRING, Type, comparable, holds_exactly, widened

CALLS = ("aggregate", "rrf", *RANKS, *SEARCHES)

_NODE_FIELDS = {"@id": ID}
_EDGE_FIELDS = {"@id": ID, "@src": SRC, "@dst": DST, "@type": EDGE_TYPE}


@dataclass(frozen=True, slots=True)
class Scope:
    params: Mapping[str, Type]
    variables: dict[str, Entity] = field(default_factory=dict)
    """An edge variable over several types has a made-up entity with their common properties."""

    def check(self, expr: Expr) -> Expr:
        match expr.op:
            case "literal" | "param":
                return expr
            case "list":
                return _list_literal(expr)
            case "variable":
                return self._variable(expr)
            case "property":
                return self._property(expr)
            case "alias":
                hint = f"write `$variable.{expr.name}`"
                raise type_error(6, f"`{expr.name}` is a bare name here", expr.line, hint)
            case "and" | "or" | "not":
                return self._logic(expr)
            case "compare":
                left, right = map(self._operand, expr.args)
                return compared(expr, left, right)
            case "is_null":
                return replace(expr, args=(self._operand(expr.args[0]),))
            case "aggregate":
                return self._aggregate(expr)
            case "nearest":
                return self._nearest(expr)
            case "rrf":
                return self._fusion(expr)
        return self._text_search(expr)

    def condition(self, expr: Expr) -> list[Expr]:
        """The conjuncts of a filter."""
        parts = [_without_true(part) for part in expr.conjuncts()]
        for part in parts:
            if any(inner.op in SEARCHES for arg in part.args for inner in arg.walk()):
                cause = "search predicates require a standalone call or `= true`"
                raise type_error(38, cause, part.line, "join it to other filters only by `and`")
        checked = [self.check(part) for part in parts]
        if len(checked) > 1:
            _check_operands("and", checked)
        elif not _is_boolean(only := checked[0]):
            raise type_error(41, f"a filter must be Boolean, got {only.type}", only.line)
        return checked

    def _entity(self, expr: Expr) -> Entity:
        if expr.name not in self.variables:
            hint = suggest(f"${expr.name}", [f"${n}" for n in (*self.variables, *self.params)])
            raise type_error(6, f"variable `${expr.name}` is not bound", expr.line, hint)
        return self.variables[expr.name]

    def _variable(self, expr: Expr) -> Expr:
        if expr.name in self.params:
            return replace(expr, op="param", type=self.params[expr.name])
        entity = self._entity(expr)
        if entity.ends:
            cause = f"edge binding `${expr.name}` cannot be used bare"
            raise type_error(23, cause, expr.line, f"read a property, such as `${expr.name}.@id`")
        return replace(expr, type=Type(entity.name, is_node=True))

    def _property(self, expr: Expr) -> Expr:
        entity = self._entity(expr)
        column, kind = member_of(entity, expr.member, 6 if expr.name else 11, expr.line)
        refuse_blob(kind, f"${expr.column}" if expr.name else expr.member, expr.line)
        return replace(expr, member=column, type=kind)

    def _operand(self, expr: Expr) -> Expr:
        checked = self.check(expr)
        if checked.op == "aggregate" or checked.type.is_node:
            cause = f"filter comparisons require scalar operands, got `{checked}`"
            raise type_error(7, cause, expr.line)
        if checked.op in (*RANKS, "rrf"):
            cause = f"`{checked.op}` cannot appear in a test: a score must repeat the retrieval"
            raise type_error(33, cause, expr.line, "write it as the first `order` key")
        return checked

    def _logic(self, expr: Expr) -> Expr:
        args = tuple(map(self.check, expr.args))
        _check_operands(expr.op, args)
        return _test(expr, args)

    def _aggregate(self, expr: Expr) -> Expr:
        name, line = expr.name, expr.line
        if any(part.op == "aggregate" for part in expr.args[0].walk()):
            raise type_error(8, f"{name} cannot take an aggregate as its argument", line)
        argument = self.check(expr.args[0])
        kind = argument.type
        if name != "count" and kind.is_node:
            raise type_error(8, f"{name} cannot take node binding `{argument}` bare", line)
        if name in ("sum", "avg") and not kind.numeric:
            raise type_error(8, f"{name} requires numeric type, got {kind}", line)
        if name in ("min", "max") and not kind.scalar:
            need = "a numeric, String, Bool, Date, or DateTime scalar"
            raise type_error(8, f"{name} requires {need}, got {kind}", line)
        base = {"count": "I64", "sum": "F64", "avg": "F64"}.get(name, kind.base)
        return replace(expr, args=(argument,), type=Type(base, nullable=True))

    def _target(self, call: Expr, code: int) -> Expr:
        target = self.check(call.args[0])
        if target.op != "property":
            raise type_error(code, f"{call.op} field must be a node's property", call.line)
        if self.variables[target.name].ends:
            cause = f"{call.op} cannot target edge property `{target}`"
            raise type_error(23, cause, call.line, "search and rank node properties only")
        return target

    def _constant(self, call: Expr, position: int, code: int) -> Expr:
        argument = self.check(call.args[position])
        if not argument.constant:
            cause = f"{call.op} takes a literal or a parameter, not `{argument}`"
            raise type_error(code, cause, call.line)
        return argument

    def _whole_number(self, call: Expr, what: str, code: int) -> tuple[Expr, ...]:
        """The optional third argument."""
        if len(call.args) < 3:
            return ()
        number = self._constant(call, 2, code)
        if not number.type.numeric or number.type.base.startswith("F"):
            cause = f"{call.op} {what} must be an integer scalar, got {number.type}"
            raise type_error(code, cause, call.line)
        return (number,)

    def _text_search(self, expr: Expr) -> Expr:
        code = 19 if expr.op in ("search", "fuzzy") else 20
        target, query = self._target(expr, code), self._constant(expr, 1, code)
        for role, arg in (("field", target), ("query", query)):
            if not arg.type.is_a("String"):
                raise type_error(
                    code, f"{expr.op} {role} must be String, got {arg.type}", expr.line
                )
        args = (target, query, *self._whole_number(expr, "max_edits", code))
        kind = Type("F32" if expr.op == "bm25" else "Bool")
        return replace(expr, args=args, member=self.variables[target.name].table, type=kind)

    def _nearest(self, expr: Expr) -> Expr:
        target, query = self._target(expr, 15), self._constant(expr, 1, 15)
        if not target.type.dimensions:
            raise type_error(
                15, f"nearest requires a Vector property, got {target.type}", expr.line
            )
        size = vector_size(query)
        if not size:
            cause = f"nearest query must be a Vector or a list of numbers, got {query.type}"
            raise type_error(15, cause, expr.line)
        if size != target.type.dimensions:
            cause = f"property is {target.type.shape}, query is Vector({size})"
            raise type_error(15, f"nearest vector dimension mismatch: {cause}", expr.line)
        return replace(expr, args=(target, query), type=Type("F32"))

    def _fusion(self, expr: Expr) -> Expr:
        args = (*map(self.check, expr.args[:2]), *self._whole_number(expr, "k", 21))
        if args[-1].op == "literal" and args[-1].value <= 0:
            raise type_error(21, "rrf k must be greater than 0", expr.line)
        return replace(expr, args=args, type=Type("F64"))


def member_of(entity: Entity, name: str, code: int, line: int) -> tuple[str, Type]:
    """The column and the type of a property or meta-field."""
    fields = _EDGE_FIELDS if entity.ends else _NODE_FIELDS
    if name in fields:
        return fields[name], STRING
    if name in entity.properties:
        return name, entity.properties[name]
    if name.startswith("@"):
        cause = f"type `{entity.name}` has no meta-field `{name}`"
        raise type_error(code, cause, line, suggest(name, fields))
    cause = f"type `{entity.name}` has no property `{name}`"
    if f"@{name}" in fields:
        cause += f"; the system {'identity' if name == 'id' else 'field'} is `@{name}`"
    raise type_error(code, cause, line, suggest(name, entity.properties))


def refuse_blob(kind: Type, name: str, line: int) -> None:
    if kind.is_a("Blob"):
        raise type_error(24, f"Blob `{name}` is not available as a .gq read value", line)


def vector_size(expr: Expr) -> int:
    if expr.op == "literal" and expr.type.is_list and expr.type.element.numeric:
        return len(expr.value)
    return expr.type.dimensions


def _without_true(expr: Expr) -> Expr:
    """`search(...) = true` says no more than the call."""
    if expr.op == "compare" and expr.name == "=":
        call, other = expr.args
        if call.op in SEARCHES and other.op == "literal" and other.value is True:
            return call
    return expr


def _list_literal(expr: Expr) -> Expr:
    if any(item.op == "list" for item in expr.args):
        raise type_error(52, "nested list literals are not supported", expr.line)
    if not all(comparable(item.type, expr.args[0].type) for item in expr.args):
        raise type_error(53, "list literal elements must share a compatible scalar type", expr.line)
    bases = {item.type.base for item in expr.args} or {"String"}
    base = bases.pop() if len(bases) == 1 else "F64"
    values = tuple(float(item.value) if base == "F64" else item.value for item in expr.args)
    return Expr("literal", value=values, type=Type(base, is_list=True), line=expr.line)


def _test(expr: Expr, args: tuple[Expr, ...]) -> Expr:
    return replace(expr, args=args, type=Type("Bool", any(arg.type.nullable for arg in args)))


def compared(expr: Expr, left: Expr, right: Expr) -> Expr:
    """The comparison `expr`, of operands that are already checked."""
    if expr.name == "in":
        if not right.type.is_list:
            raise type_error(7, f"`in` needs a list on the right, got {right.type}", expr.line)
        expr, left, right = replace(expr, name="contains"), right, left
    for side in (left, right):
        refuse_blob(side.type, f"${side.name}", expr.line)
    if expr.name == "contains" and left.value == () and right.type.scalar:
        left = replace(left, type=Type(right.type.base, is_list=True))
    if problem := _mismatch(expr.name, left.type, right.type):
        raise type_error(7, problem, expr.line)
    return _test(expr, _unified(left, right))


def _mismatch(sign: str, left: Type, right: Type) -> str:
    if sign == "contains" and left.is_list:
        fits = comparable(left.element, right)
        return "" if fits else f"cannot test membership of {right} in {left}"
    if sign in ("contains", "starts_with"):
        if not left.is_a("String"):
            need = "a list or String left operand" if sign == "contains" else "String operands"
            return f"{sign} requires {need}, got {left}"
        return "" if right.is_a("String") else f"{sign} requires String operands, got {right}"
    if left.is_list or right.is_list:
        return "list comparisons in filters are not supported; use `contains` for list membership"
    if left.dimensions or right.dimensions:
        return (
            f"vector comparisons in filters are not supported: cannot compare {left} with {right}"
        )
    return "" if comparable(left, right) else f"cannot compare {left} with {right}"


def _unified(left: Expr, right: Expr) -> tuple[Expr, Expr]:
    if left.type.base == right.type.base:
        return left, right
    base = widened(left.type.base, right.type.base)
    for literal, other in ((left, right), (right, left)):
        if literal.op == "literal" and other.op != "literal":
            numbers = literal.value if literal.type.is_list else (literal.value,)
            # The column then stays uncast, which is what lets an index answer.
            if all(holds_exactly(other.type.base, number) for number in numbers):
                base = other.type.base
    return _cast(left, base), _cast(right, base)


def _cast(expr: Expr, base: str) -> Expr:
    if expr.type.base == base:
        return expr
    return Expr("cast", (expr,), type=replace(expr.type, base=base), line=expr.line)


def _is_boolean(expr: Expr) -> bool:
    return expr.type.is_a("Bool") and expr.op != "aggregate"


def _check_operands(op: str, operands: Sequence[Expr]) -> None:
    """A chain groups from the left, so after its first pair the left type is that of a test."""
    for place, wrong in enumerate(operands):
        if _is_boolean(wrong):
            continue
        if op == "not":
            raise type_error(41, f"`not` needs a Bool operand, got {wrong.type}", wrong.line)
        *before, right = operands[: max(place, 1) + 1]
        left = replace(before[0].type, nullable=any(one.type.nullable for one in before))
        raise type_error(41, f"`{op}` needs Bool operands, got {left} and {right.type}", wrong.line)
