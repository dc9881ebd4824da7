"""Random graphs, writes and queries, each with a naive evaluation in plain Python.

Nothing here uses the engine: rows are dicts, and a pattern is nested loops.
"""

import json
import operator
from dataclasses import dataclass

from support.graphs import edge, node

SCHEMA = """
node P {
    name: String @key   age: I32? @index   big: U64? @index   score: F32? @index
    ok: Bool? @index    note: String?      tags: [String]?    nums: [U64]?
}
node T { n: I64 @key   label: String }
edge Knows: P -> P { w: I32? }
edge Likes: P -> P { w: I32? }
edge Tagged: P -> T { w: I32? }
"""
NAMES = ["a", "b", "ab", "10", "9", "", "it's", "a%", "_"]
DOMAINS = {
    "age": [1, 2, 3, 4, -5],
    "big": [0, 3, 2**64 - 1],
    "score": [0.0, -0.0, 0.5, 2.0, -1.25],
    "ok": [True, False],
    "note": ["", "a", "ab b", "9_10"],
    "tags": [[], ["a"], ["a", "b"]],
    "nums": [[], [3], [1, 2**64 - 1]],
}
PARAMS = {"i": -5, "u": 2**64 - 1, "f": 2.5, "s": "a", "none": None, "is": [1, 3, -5]}
DECLARED = "$i: I64, $u: U64, $f: F64, $s: String, $none: I32?, $is: [I64]"
SIGNS = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


@dataclass
class Piece:
    """Some GQ, and what it means."""

    text: str
    apply: object


def strict(function, *pieces):
    def apply(env):
        operands = [piece.apply(env) for piece in pieces]
        return None if None in operands else function(*operands)

    return apply


def literal(value):
    return Piece(json.dumps(value), lambda env: value)


def param(name):
    return Piece(f"${name}", lambda env: PARAMS[name])


def prop(variable, name):
    return Piece(f"${variable}.{name}" if variable else name, lambda env: env[variable].get(name))


def aggregated(function, values):
    values = [value for value in values if value is not None]
    if function == "count":
        return len(values)
    apply = {"sum": sum, "min": min, "max": max, "avg": lambda v: sum(v) / len(v)}[function]
    return apply(values) if values else None


class Model:
    def __init__(self, random):
        self.random = random
        self.nodes = {"P": {}, "T": {str(n): {"n": n, "label": "ab"[n % 2]} for n in (9, 10, 11)}}
        for name in random.sample(NAMES, random.randint(3, 7)):
            self.nodes["P"][name] = self.person(name)
        self.edges = [self.some_edge() for _ in range(random.randint(6, 22))]
        self.made = 0

    def person(self, name):
        chosen = {k: self.random.choice([None, *domain]) for k, domain in DOMAINS.items()}
        return {"name": name, **chosen}

    def some_edge(self):
        pick = self.random.choice
        kind = pick(["Knows", "Knows", "Likes", "Tagged"])
        ends = (pick(list(self.nodes[t])) for t in ("P", "T" if kind == "Tagged" else "P"))
        return dict(
            zip(("kind", "w", "src", "dst"), (kind, pick([None, 1, 2]), *ends), strict=True)
        )

    def records(self):
        nodes = [node(kind, **row) for kind, rows in self.nodes.items() for row in rows.values()]
        return nodes + [edge(e["kind"], e["src"], e["dst"], w=e["w"]) for e in self.edges]

    def write(self):
        """Change the model. Gives the same change in GQ, and the nodes and edges it affects."""
        pick, people = self.random.choice, self.nodes["P"]
        verb = pick(["node", "edge", "edge", "update", "delete"]) if len(people) > 2 else "node"
        if verb == "node":
            name, age = pick(NAMES), pick([1, 2, 7])
            people[name] = {"name": name, "age": age}
            return f"insert P {{ name: {json.dumps(name)}, age: {age} }}", (1, 0)
        if verb == "edge":
            self.edges.append(new := self.some_edge() | {"w": 2})
            ends = f"from: {json.dumps(new['src'])}, to: {json.dumps(new['dst'])}"
            return f"insert {new['kind']} {{ {ends}, w: 2 }}", (0, 1)
        where = self.test({"": "P"}, 1)
        if verb == "delete":
            name = pick(list(people))
            where = self.joined("and", [where, self.compared(prop("", "name"), literal(name), "=")])
        matched = [name for name, row in people.items() if where.apply({"": row})]
        if verb == "update":
            for name in matched:
                people[name] = people[name] | {"age": -5, "big": None}
            return f"update P set {{ age: $i, big: $none }} where {where.text}", (len(matched), 0)
        for name in matched:
            del people[name]
        before = len(self.edges)
        self.edges = [
            e
            for e in self.edges
            if e["src"] in people and (e["kind"] == "Tagged" or e["dst"] in people)
        ]
        return f"delete P where {where.text}", (len(matched), before - len(self.edges))

    def operand(self, scope, sort):
        names = {
            "number": {"P": ["age", "age", "big", "score"], "T": ["n"], "edge": ["w"]},
            "text": {"P": ["name", "note"], "T": ["label"], "edge": []},
        }[sort]
        found = [prop(v, name) for v, kind in scope.items() for name in names[kind]]
        return self.random.choice(found)

    def compared(self, left, right, sign=None):
        sign = sign or self.random.choice(list(SIGNS))
        return Piece(f"{left.text} {sign} {right.text}", strict(SIGNS[sign], left, right))

    def joined(self, word, parts):
        def apply(env):
            values = [part.apply(env) for part in parts]
            decisive = word == "or"
            return decisive if decisive in values else None if None in values else not decisive

        return Piece("(" + f" {word} ".join(part.text for part in parts) + ")", apply)

    def test(self, scope, depth):
        pick = self.random.choice
        if depth and self.random.random() < 0.5:
            parts = [self.test(scope, depth - 1) for _ in range(2)]
            if (word := pick(["and", "or", "or", "not"])) != "not":
                return self.joined(word, parts)
            return Piece(f"not ({parts[0].text})", strict(operator.not_, parts[0]))
        number, text = self.operand(scope, "number"), self.operand(scope, "text")
        numbers = [*map(literal, (0, 2, 3, 0.5, 2.0, 2**40)), *map(param, ("i", "f", "none"))]
        other = pick([*numbers, self.operand(scope, "number")])
        word = pick([literal(pick(NAMES)), param("s"), self.operand(scope, "text")])
        listed = pick([*map(literal, ([], [1, 2], [3, 4], [0, 0.5, 2, 3])), param("is")])
        person = pick([variable for variable, kind in scope.items() if kind == "P"])
        tags, nums, big = (prop(person, name) for name in ("tags", "nums", "big"))
        member = pick([literal(3), param("i"), param("u"), prop(person, "age")])
        return pick(
            [
                self.compared(number, other),
                self.compared(other, number),
                self.compared(text, word),
                self.compared(prop(person, "name"), literal(pick(NAMES)), "="),
                self.compared(big, param("u")),
                prop(person, "ok"),
                Piece(f"{number.text} is null", lambda env: number.apply(env) is None),
                Piece(f"{number.text} in {listed.text}", strict(operator.contains, listed, number)),
                Piece(f"{text.text} contains {word.text}", strict(operator.contains, text, word)),
                Piece(f"{text.text} starts_with {word.text}", strict(str.startswith, text, word)),
                Piece(f"{word.text} in {tags.text}", strict(operator.contains, tags, word)),
                Piece(f"{member.text} in {nums.text}", strict(operator.contains, nums, member)),
            ]
        )

    def fresh(self, scope, kind):
        self.made += 1
        scope[f"v{self.made}"] = kind
        return f"v{self.made}"

    def binding(self, scope, kind):
        variable = self.fresh(scope, kind)

        def apply(env):
            return [env | {variable: row} for row in self.nodes[kind].values()]

        return Piece(f"${variable}: {kind}", apply)

    def steps(self, kinds, start, directions):
        """Each edge that leaves `start`, with its other end."""
        for e in self.edges:
            ends = {(e["src"], e["dst"])[::way] for way in directions}
            yield from ((e, far) for near, far in ends if near == start and e["kind"] in kinds)

    def reach(self, kinds, start, directions, least, most):
        seen, level, found = {start}, {start}, set()
        for distance in range(1, most + 1):
            level = {far for near in level for _, far in self.steps(kinds, near, directions)}
            found |= (level if distance == 1 else level - seen) if distance >= least else set()
            level, seen = level - seen, seen | level
        return found

    def traversal(self, scope):
        pick, chance = self.random.choice, self.random.random
        near = pick([variable for variable, kind in scope.items() if kind == "P"])
        kinds = pick([["Knows"], ["Knows"], ["Likes"], ["Tagged"], ["Knows", "Likes"]])
        far_kind = "T" if kinds == ["Tagged"] else "P"
        known = [variable for variable, kind in scope.items() if kind == far_kind]
        far = pick(known) if known and chance() < 0.2 else self.fresh(scope, far_kind)
        directions = pick([[1], [1], [-1], [1, -1]]) if far_kind == "P" else [1]
        least, most = pick([(1, 1)] * 3 + [(1, 2), (2, 3), (1, 7)]) if far_kind == "P" else (1, 1)
        bound = self.fresh(scope, "edge") if most == 1 and chance() < 0.3 else None
        link = " | ".join(kind.lower() for kind in kinds)
        link = f"<{link}>" if len(directions) == 2 else f"({link})" if len(kinds) == 2 else link
        link = f"${bound}:{link}" if bound else f"{link}{{{least},{most}}}"
        left, right = (far, near) if directions == [-1] else (near, far)

        def apply(env):
            start = env[near]["name"]
            if bound:
                ends = [({bound: e}, end) for e, end in self.steps(kinds, start, directions)]
            else:
                ends = [({}, end) for end in self.reach(kinds, start, directions, least, most)]
            rows = [(more, self.nodes[far_kind][end]) for more, end in ends]
            return [env | more | {far: row} for more, row in rows if env.get(far, row) is row]

        return Piece(f"${left} {link} ${right}", apply)

    def block(self, outer, depth):
        pick, scope = self.random.choice, dict(outer)
        inner = self.clauses(scope, [self.traversal(scope)], depth - 1)
        argument, bound = self.operand(scope, "number"), pick([0, 1, 2, 1.5])
        function, sign = pick(["count", "sum", "min", "max"]), pick(list(SIGNS))

        def measured(env):
            value = aggregated(function, map(argument.apply, inner.apply(env)))
            return value is not None and SIGNS[sign](value, bound)

        body = f"{{ {inner.text} }}"
        text, holds = pick(
            [
                (f"not {body}", lambda env: not inner.apply(env)),
                (f"exists {body}", inner.apply),
                (f"count {body} {sign} {bound}", lambda e: SIGNS[sign](len(inner.apply(e)), bound)),
                (f"{function}({argument.text}) {body} {sign} {bound}", measured),
            ]
        )
        return Piece(text, lambda env: [env] if holds(env) else [])

    def clauses(self, scope, pieces, depth):
        chance = self.random.random
        if chance() < 0.25:
            pieces.append(self.binding(scope, self.random.choice("PT")))
        pieces += [self.traversal(scope) for _ in range(depth) if chance() < 0.35]
        for test in [self.test(scope, 2) for _ in range(2) if chance() < 0.5]:
            pieces.append(Piece(test.text, lambda env, t=test: [env] if t.apply(env) else []))
        pieces += [self.block(scope, depth) for _ in range(depth) if chance() < 0.2]

        def apply(env):
            rows = [env]
            for piece in pieces:
                rows = [after for row in rows for after in piece.apply(row)]
            return rows

        return Piece("\n".join(piece.text for piece in pieces), apply)

    def query(self):
        """A read, its rows, and whether they are in order."""
        pick, scope = self.random.choice, {}
        pattern = self.clauses(scope, [self.binding(scope, "P")], 2)
        matches = pattern.apply({})
        text, number = self.operand(scope, "text"), self.operand(scope, "number")
        match = f"match {{ {pattern.text} }}"
        style = pick(["plain", "grouped", "total", "ordered"])
        if style in ("grouped", "total"):
            function = pick(["count", "sum", "avg", "min", "max"])
            # Floats hold sums of these exactly, in any order.
            number = prop(next(iter(scope)), pick(["age", "score"]))
            keys = [text] if style == "grouped" else []
            groups = {} if keys else {(): []}
            for env in matches:
                groups.setdefault(tuple(k.apply(env) for k in keys), []).append(number.apply(env))
            rows = [(*key, aggregated(function, v), len(v)) for key, v in groups.items()]
            items = [*(k.text for k in keys), f"{function}({number.text}) as m"]
            return (
                f"{match} return {{ {', '.join(items)}, count(${min(scope)}.@id) as c }}",
                rows,
                False,
            )
        test = self.test(scope, 2)
        rows = [(text.apply(env), number.apply(env), test.apply(env)) for env in matches]
        body = f"{match} return {{ {text.text}, {number.text}, {test.text} as t }}"
        if style == "plain":
            return body, rows, False
        for position, descending in ((2, False), (1, False), (0, True)):
            rows.sort(
                key=lambda row: (row[position] is not None, row[position]), reverse=descending
            )
        return f"{body} order {{ {text.text} desc, {number.text}, t }} limit 7", rows[:7], True
