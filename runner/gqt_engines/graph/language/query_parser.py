"""GQ text as a `Script`."""

import math
import re
from functools import lru_cache
from typing import Any

from lark import Token, v_args

from gqt import Unsupported
from gqt_engines.graph.language import syntax
from gqt_engines.graph.language.errors import parse_error
from gqt_engines.graph.language.expr import RANKS, Expr
from gqt_engines.graph.language.parsing import (
    TypeBuilder,
    integer,
    line_of,
    parse,
    prepare,
    unquote,
    without_strings_or_comments,
)
from gqt_engines.graph.language.types import BOOL, STRING, Type
from gqt_engines.graph.language.values import NOW, Unfit, parse_date, parse_datetime

# Lance nests a chain of tests as deep as it is long, and crashes the process on a very deep one.
MAX_TERMS = 1000
# Expressions and plans are walked by recursion. Each step of a pattern is a few levels of its plan.
MAX_DEPTH = 64
MAX_STEPS = 48

# Sought before parsing, which would take the first word for a name, and stop later or not at all.
_LATER_CLAUSE = re.compile(
    r"(?<![\w$.@])(from\s+\w+(?=\s*\()|let(?=\s+\$\w+\s*=)|(?:optional|union)(?=\s*\{\s*[^\d\s]))"
)

_ARITIES = {"fuzzy": (2, 3), "rrf": (2, 3)}
_COUNT_ROWS = Expr("count_rows", type=Type("I64"))
_ZERO = Expr("literal", value=0, type=Type("I64"))


def _node(op: str, args: tuple[Expr, ...], line: int, name: str = "") -> Expr:
    expr = Expr(op, args, name, line=line)
    if expr.depth > MAX_DEPTH:
        cause = f"the expression is nested more than {MAX_DEPTH} levels deep"
        raise parse_error(cause, line, "flatten it, or split it into several filters")
    return expr


def _chain(op: str, parts: tuple[Expr, ...]) -> Expr:
    leading = parts[0].args if parts[0].op == op else parts[:1]
    return _node(op, (*leading, *parts[1:]), parts[0].line)


def _literal(value: Any, kind: Type, token: Token) -> Expr:
    return Expr("literal", value=value, type=kind, line=line_of(token))


def _check_size(clauses: tuple[syntax.Clause, ...], line: int) -> None:
    pending, steps, terms = list(clauses), 0, 0
    while pending:
        clause = pending.pop()
        if isinstance(clause, Expr):
            terms += sum(part.op not in ("and", "or") for part in _terms(clause))
            continue
        steps += 1
        if isinstance(clause, syntax.Block):
            pending += clause.clauses
        elif isinstance(clause, syntax.Binding):
            pending += [pair.value for pair in clause.pairs]
    if terms > MAX_TERMS:
        cause = f"the filters are too deep: they join more than {MAX_TERMS} tests"
        raise parse_error(cause, line, "test membership of a list with `in`")
    if steps > MAX_STEPS:
        cause = f"the pattern has more than {MAX_STEPS} bindings, traversals and blocks"
        raise parse_error(cause, line)


def _terms(expr: Expr) -> list[Expr]:
    return [expr, *(arg for part in expr.walk() if part.op in ("and", "or") for arg in part.args)]


@v_args(inline=True)
class _Builder(TypeBuilder):
    def params(self, *parts: Any) -> tuple[Any, ...]:
        return parts

    items = keys = block = pairs = fields = writes = doc = params

    def start(self, *parts: Any) -> syntax.Script:
        settings = tuple(part for part in parts if isinstance(part, syntax.Setting))
        return syntax.Script(settings, parts[-1] if len(parts) > len(settings) else None)

    def dotted(self, first: Token, *rest: Token) -> Token:
        return first.update(value=first + "".join(rest))

    def setting(self, name: Token, value: Token) -> syntax.Setting:
        read: Any = {"INT": integer, "STR": unquote, "NAME": str}[value.type]
        return syntax.Setting(str(name), read(value), line_of(name))

    def reset(self, name: Token) -> syntax.Setting:
        return syntax.Setting(str(name), None, line_of(name))

    def show(self, name: Token) -> syntax.Show:
        return syntax.Show(str(name), line_of(name))

    def query(self, name: Token, params: Any, *rest: Any) -> syntax.Query:
        body = rest[-1]
        if isinstance(body, syntax.Read):
            _check_size(body.clauses, line_of(name))
        return syntax.Query(params, body, line_of(name))

    def param(self, name: Token, kind: Type, nullable: Token | None) -> tuple[str, Type]:
        return name[1:], Type(kind.base, bool(nullable), kind.is_list, kind.dimensions)

    def read(self, clauses: Any, items: Any, keys: Any, limit: Token | None) -> syntax.Read:
        return syntax.Read(clauses, items, keys or (), integer(limit) if limit else None)

    def item(self, expr: Expr, alias: Token | None) -> tuple[Expr, str | None]:
        return expr, str(alias) if alias else None

    def key(self, expr: Expr, direction: Token | None) -> tuple[Expr, bool]:
        if direction and expr.op == "nearest":
            raise parse_error("nearest() ordering does not accept asc/desc modifiers", expr.line)
        return expr, direction == "desc"

    def presence(self, word: Token, clauses: Any) -> syntax.Block:
        comparison = "=" if word == "not" else ">"
        return syntax.Block(str(word), clauses, _COUNT_ROWS, comparison, _ZERO, line_of(word))

    def counting(self, word: Token, clauses: Any, sign: Token, bound: Expr) -> syntax.Block:
        if word != "count":
            hint = f"write {word}($x.property) {{ ... }}"
            raise parse_error(f"`{word}` over a block needs an argument", line_of(word), hint)
        return syntax.Block("count", clauses, _COUNT_ROWS, str(sign), bound, line_of(word))

    def aggregating(self, measure: Expr, clauses: Any, sign: Token, bound: Expr) -> syntax.Block:
        return syntax.Block(measure.name, clauses, measure, str(sign), bound, measure.line)

    def binding(self, variable: Token, kind: Token, pairs: Any) -> syntax.Binding:
        return syntax.Binding(variable[1:], str(kind), pairs or (), line_of(variable))

    def traversal(self, left: Token, edge: Token | None, *rest: Any) -> syntax.Traversal:
        (labels, undirected), hops, right = rest
        edge_variable = edge[1:] if edge else None
        return syntax.Traversal(
            left[1:], right[1:], labels, undirected, edge_variable, hops or (1, 1), line_of(left)
        )

    def directed(self, labels: Any) -> tuple[tuple[str, ...], bool]:
        return () if labels == "*" else labels, False

    def undirected(self, labels: Any) -> tuple[tuple[str, ...], bool]:
        return self.directed(labels)[0], True

    def choice(self, *labels: tuple[str]) -> tuple[str, ...]:
        return tuple(label for (label,) in labels)

    def label(self, name: Token) -> tuple[str]:
        return (unquote(name) if name.type == "STR" else str(name),)

    def hops(self, least: Token, most: Token | None) -> tuple[int, int | None]:
        return integer(least), integer(most) if most else None

    def pair(self, name: Token, value: Expr) -> syntax.Pair:
        return syntax.Pair(str(name), value, line_of(name))

    def insert(self, kind: Token, pairs: Any) -> syntax.Write:
        return syntax.Write("insert", str(kind), pairs, None, line_of(kind))

    def update(self, kind: Token, pairs: Any, where: Expr) -> syntax.Write:
        return syntax.Write("update", str(kind), pairs, where, line_of(kind))

    def delete(self, kind: Token, where: Expr) -> syntax.Write:
        return syntax.Write("delete", str(kind), (), where, line_of(kind))

    def any_of(self, *parts: Expr) -> Expr:
        return _chain("or", parts)

    def all_of(self, *parts: Expr) -> Expr:
        return _chain("and", parts)

    def negation(self, word: Token, test: Expr) -> Expr:
        return _node("not", (test,), line_of(word))

    def compare(self, left: Expr, sign: Token, right: Expr) -> Expr:
        return _node("compare", (left, right), left.line, str(sign))

    def is_null(self, operand: Expr, negated: Token | None) -> Expr:
        return _node("is_null", (operand,), operand.line, str(negated or ""))

    def aggregate(self, name: Token, argument: Expr) -> Expr:
        return _node("aggregate", (argument,), line_of(name), str(name))

    def call(self, name: Token, *args: Expr) -> Expr:
        arities = _ARITIES.get(name, (2,))
        if len(args) not in arities:
            cause = f"{name}() takes {' or '.join(map(str, arities))} arguments"
            raise parse_error(cause, line_of(name))
        if name == "rrf" and not all(arm.op in RANKS for arm in args[:2]):
            raise parse_error("rrf() fuses two nearest() or bm25() calls", line_of(name))
        return _node(str(name), args, line_of(name))

    def now(self, word: Token) -> Expr:
        return Expr("param", name=NOW, type=Type("DateTime"), line=line_of(word))

    def variable(self, name: Token, member: Token | None) -> Expr:
        if member is None:
            return Expr("variable", name=name[1:], line=line_of(name))
        return Expr("property", name=name[1:], member=member[1:], line=line_of(name))

    def alias(self, name: Token) -> Expr:
        return Expr("alias", name=str(name), line=line_of(name))

    def string(self, token: Token) -> Expr:
        return _literal(unquote(token), STRING, token)

    def number(self, token: Token) -> Expr:
        if token.type == "INT":
            return _literal(integer(token), Type("I64"), token)
        if math.isinf(float(token)):
            raise parse_error("invalid float: it exceeds F64", line_of(token))
        return _literal(float(token), Type("F64"), token)

    def boolean(self, token: Token) -> Expr:
        return _literal(token == "true", BOOL, token)

    def moment(self, word: Token, text: Token) -> Expr:
        try:
            if word == "date":
                return _literal(parse_date(unquote(text)), Type("Date"), text)
            return _literal(parse_datetime(unquote(text)), Type("DateTime"), text)
        except Unfit as error:
            raise parse_error(str(error), line_of(text)) from None

    def sequence(self, bracket: Token, *items: Expr) -> Expr:
        """The checker makes a literal of it, once it has checked that the items agree."""
        return _node("list", items, line_of(bracket))


def _diagnose(before: str, after: str, expected: set[str], line: int) -> None:
    """Name what belongs to another edition of the language, or to a feature that is left out."""
    at_statement = "_QUERY" in expected
    if at_statement and (word := re.match(r"(branch|commit|load csv)\b", after)):
        raise Unsupported({"load csv": "`load csv`"}.get(word[0], "branches"))
    if at_statement and re.match(r"explain\b", after):
        raise parse_error("Q004: `explain` is not a step", line, "run `gqt explain` on the case")
    if re.search(r"\bquery\s+\w+\s*$", before):
        cause = "Q002: expected `(`: a query declares its parameters even when it has none"
        raise parse_error(cause, line)
    marks = {
        "a binding of several types, `A | B`": re.search(r"\$\w+\s*:\s*[A-Z]\w*\s*$", before)
        and re.match(r"\|\s*[A-Z]", after),
        "the header `gq 3;`": at_statement and re.match(r"gq\s+3\s*;", after),
        "`limit` with a parameter": re.search(r"\blimit\s*$", before) and after.startswith("$"),
        "`where` after `match`": "_RETURN" in expected and re.match(r"where\b", after),
        "commas between clauses": "NOT_BLOCK" in expected and re.match(r",\s*[$\w]", after),
        "`return distinct`": re.search(r"\breturn\s*$", before) and re.match(r"distinct\b", after),
        "`upsert`": "_INSERT" in expected and re.match(r"upsert\b", after),
        "a write after `match`": "_RETURN" in expected and re.match(r"(update|delete)\b", after),
    }
    for feature, found in marks.items():
        if found:
            raise Unsupported(f"GQ 3 ({feature})")


def prepare_parser() -> None:
    prepare("query.lark", _Builder)


@lru_cache(maxsize=256)
def parse_script(text: str) -> syntax.Script:
    if clause := _LATER_CLAUSE.search(without_strings_or_comments(text)):
        raise Unsupported(f"GQ 3 (`{' '.join(clause[0].split())}`)")
    script: syntax.Script = parse(text, "query.lark", _Builder, _diagnose)
    return script
