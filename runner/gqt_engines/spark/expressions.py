"""Spark's expressions as SQL, read from the JVM's own objects.

Its plan text gives each column an id from a counter that all queries share, and does not quote
strings, so that `room#12 = Hall#7` cannot be cleaned safely. The objects keep the two apart.
"""

from __future__ import annotations

import re
from collections import defaultdict
from typing import TYPE_CHECKING

from gqt.plan import Predicate
from gqt_engines.sql.expressions import sort_key, spell
from gqt_engines.sql.parquet import predicate

if TYPE_CHECKING:
    from py4j.java_gateway import JavaObject, JVMView

_DIALECT = "spark"
_ID = re.compile(r"(\w*)#\d+L?")
_SUFFIXED = re.compile(r"(-?[\d.]+(?:E-?\d+)?)(?:L|S|Y|D|BD)")
_SUBQUERIES = {
    "ScalarSubquery": "scalar_subquery()",
    "InSubqueryExec": "dynamic_pruning()",
    "DynamicPruningExpression": "dynamic_pruning()",
}

Column = tuple[str | None, str]
Aliases = dict[tuple[str, int | None], set[str]]


def kind_of(thing: JavaObject) -> str:
    return str(thing.getClass().getSimpleName())


def members(sequence: JavaObject) -> list[JavaObject]:
    """A Scala sequence as a list."""
    return [sequence.apply(position) for position in range(sequence.size())]


def optional(option: JavaObject) -> JavaObject:
    """A Scala option's value, or None."""
    return option.get() if option.isDefined() else None


def quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def identity(attribute: JavaObject) -> int:
    return int(attribute.exprId().id())


class Expressions:
    def __init__(self, jvm: JVMView, statement: str) -> None:
        self.bindings: dict[int, str] = {}
        """By id, the binding of each column that comes straight from a scan."""
        self._statement = statement
        self._verbatim = jvm.org.apache.spark.sql.catalyst.expressions.PrettyAttribute
        self._sequence = jvm.PythonUtils.toSeq

    def text(self, expression: JavaObject) -> str:
        """With ` AS name` if it has a name, unless Spark made that from the expression itself."""
        if kind_of(expression) != "Alias":
            return spell(self._sql(expression, []), _DIALECT)
        name, text = expression.name(), self.text(expression.child())
        return f"{text} AS {name}" if name.isidentifier() else text

    def texts(self, expressions: JavaObject) -> list[str]:
        return [self.text(expression) for expression in members(expressions)]

    def keys(self, orders: JavaObject) -> list[str]:
        """Sort keys, without Spark's usual place for nulls."""
        usual = r"(?<= ASC) NULLS FIRST$|(?<= DESC) NULLS LAST$"
        texts = [re.sub(usual, "", self._sql(order, [])) for order in members(orders)]
        return [sort_key(text, _DIALECT) for text in texts]

    def conjuncts(self, conditions: list[JavaObject]) -> list[Predicate]:
        """Sorted, since Spark keeps those that it infers in sets that are hashed by id."""
        found, stack = [], list(conditions)
        while stack:
            condition = stack.pop()
            if kind_of(condition) == "And":
                stack += members(condition.children())
            else:
                reads: list[Column] = []
                found.append(predicate(spell(self._sql(condition, reads), _DIALECT), reads))
        return sorted(found, key=lambda conjunct: conjunct["text"])

    def _sql(self, expression: JavaObject, reads: list[Column]) -> str:
        return self._leaf(expression, reads) or str(self._respelled(expression, reads).sql())

    def _respelled(self, expression: JavaObject, reads: list[Column]) -> JavaObject:
        """A copy whose leaves print as we want them to."""
        children = []
        for child in members(expression.children()):
            text = self._leaf(child, reads)
            if text is None:
                children.append(self._respelled(child, reads))
            else:
                children.append(self._verbatim(text, child.dataType()))
        return expression.withNewChildren(self._sequence(children)) if children else expression

    def _leaf(self, expression: JavaObject, reads: list[Column]) -> str | None:
        kind = kind_of(expression)
        if kind == "AttributeReference":
            binding = self.bindings.get(identity(expression))
            name = expression.name() if binding else self._without_ids(expression.name())
            reads.append((binding, name))
            parts = [part for part in (binding, name) if part is not None]
            return ".".join(part if part.isidentifier() else quoted(part) for part in parts)
        if kind == "Literal" and (number := _SUFFIXED.fullmatch(expression.sql())):
            return number[1]
        if kind == "NamedLambdaVariable":
            # PySpark numbers the variables of its lambdas through the whole run.
            name = str(expression.name())
            return name if name in self._statement else re.sub(r"^([xyz])_\d+$", r"\1", name)
        if kind in _SUBQUERIES:
            for column in members(expression.references().toSeq()):
                self._leaf(column, reads)
        return _SUBQUERIES.get(kind)

    def _without_ids(self, name: str) -> str:
        """The planner names some columns by an expression's text, ids and strings and all."""

        def cleaned(found: re.Match[str]) -> str:
            written = re.search(rf"(?<!\w){re.escape(found[0])}(?!\w)", self._statement)
            return found[0] if written else found[1]

        return _ID.sub(cleaned, name)


def aliases_in(analyzed: JavaObject) -> Aliases:
    """The bindings of each table, and of each of its columns by id.

    Only the analysed plan has them: the optimiser drops aliases.
    """
    found: Aliases = defaultdict(set)
    stack: list[tuple[JavaObject, list[str]]] = [(analyzed, [])]
    while stack:
        node, names = stack.pop()
        kind = kind_of(node)
        if kind == "LogicalRelation" and (stored := optional(node.catalogTable())):
            table = stored.identifier().table()
            # The innermost name is the table's own, and the next is its alias.
            for column in (None, *map(identity, members(node.output()))):
                found[table, column].add(names[-2] if names[1:] else table)
        if kind == "SubqueryAlias":
            names = [*names, node.alias()]
        elif kind != "Sample":
            names = []
        stack += [(child, names) for child in members(node.children())]
        stack += [(inner, []) for inner in members(node.innerChildren())]
    return found
