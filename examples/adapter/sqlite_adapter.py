"""SQLite behind the adapter protocol, with nothing but the standard library."""

import csv
import json
import os
import re
import sqlite3
import sys

READ = re.compile(
    r"(?P<verb>SCAN|SEARCH) (?P<binding>\w+)"
    r"(?: USING (?P<way>.*?(?:INDEX|KEY))(?: (?P<index>\w+))?)?"
    r"(?: \((?P<search>.*)\))?(?: LEFT-JOIN)?"
)


class Adapter:
    """Each public method answers the request of its name."""

    def hello(self, protocol, **_):
        return {
            "protocol": 1,
            "version": sqlite3.sqlite_version,
            "capabilities": ["catalog", "restart", "load", "work"],
            "shows": ["access", "indexes", "index_names", "sorts"],
        }

    def open(self, fixture, scratch, **_):
        self.path = os.path.join(scratch, "case.db") if scratch else ":memory:"
        self.db = sqlite3.connect(self.path)
        self.db.executescript(";\n".join(fixture["schema"]))
        for table, path in fixture["files"].items():
            if not path.endswith(".csv"):
                return {"unsupported": "data files other than CSV"}
            with open(path, encoding="utf-8-sig", newline="") as file:
                rows = [{k: v or None for k, v in row.items()} for row in csv.DictReader(file)]
            self.load([[{"type": table, "data": row} for row in rows]], "insert")
        self.load(fixture["batches"], "insert")
        self.db.executescript(";\n".join(fixture["setup"]))
        return {}

    def load(self, batches, mode, **_):
        if mode == "replace":
            return {"unsupported": "`mode: replace`"}
        self.db.execute("PRAGMA query_only = 0")
        verb = "REPLACE" if mode == "upsert" else "INSERT"
        for batch in batches:
            with self.db:
                for record in batch:
                    data = record["data"]
                    into = f"{quoted(record['type'])} ({', '.join(map(quoted, data))})"
                    marks = ", ".join("?" * len(data))
                    self.db.execute(f"{verb} INTO {into} VALUES ({marks})", list(data.values()))
        return {}

    def run(self, text, params, writes, execute, explain, count_work=False, **_):
        reply = {"plan": self._plan(text, params)} if explain else {}
        if count_work:
            reply["work"] = self._work(text, params, reply["plan"]["physical_plan"])
        self.db.execute(f"PRAGMA query_only = {int(execute and not writes)}")
        if execute:
            with self.db:
                cursor = self.db.execute(text, params)
                rows = cursor.fetchall()
            if cursor.description:
                reply |= {"columns": [{"name": c[0]} for c in cursor.description], "rows": rows}
            if writes:
                reply["affected"] = {"rows": max(cursor.rowcount, 0)}
        return reply

    def _work(self, text, params, tree):
        """The steps of a run that is then undone."""
        table_rows = {
            t: self._names(f"SELECT count(*) FROM {quoted(t)}")[0] for t in tables_of(tree)
        }
        steps = 0

        def step():
            nonlocal steps
            steps += 1

        self.db.executescript("PRAGMA query_only = 0; BEGIN")
        self.db.set_progress_handler(step, 1)
        try:
            self.db.execute(text, params).fetchall()
        finally:
            self.db.set_progress_handler(None, 0)
            self.db.rollback()
        return {"count": steps, "unit": "steps", "table_rows": table_rows}

    def _plan(self, text, params):
        tables = self.catalog()["tables"]
        nodes = {0: {"node": "Query"}}
        # A cached EXPLAIN would outlive a change to the schema.
        (generation,) = self._names("PRAGMA schema_version")
        lines = self.db.execute(f"EXPLAIN QUERY PLAN /* {generation} */ {text}", params)
        for number, parent, _, detail in lines:
            nodes[number] = node(detail, text, tables)
            nodes[parent].setdefault("inputs", []).append(nodes[number])
        return {"physical_plan": nodes[0]}

    def catalog(self):
        tables = {}
        for table in self._names("SELECT name FROM sqlite_schema WHERE type = 'table'"):
            indexes = [
                {"name": i, "columns": self._names("SELECT name FROM pragma_index_info(?)", i)}
                for i in self._names("SELECT name FROM pragma_index_list(?)", table)
            ]
            columns = self._names("SELECT name FROM pragma_table_info(?)", table)
            tables[table] = {"columns": columns, "indexes": indexes}
        return {"tables": tables}

    def _names(self, sql, *params):
        return [name for (name,) in self.db.execute(sql, params) if name is not None]

    def restart(self):
        if self.path != ":memory:":
            self.db.close()
            self.db = sqlite3.connect(self.path)
        return {}

    def close(self):
        self.db.close()
        return {}


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def tables_of(tree):
    own = {tree["table"]} if "table" in tree else set()
    return own.union(*map(tables_of, tree.get("inputs", ())))


def node(detail, text, tables):
    """One line of EXPLAIN QUERY PLAN."""
    read = READ.fullmatch(detail)
    if not read and re.match(r"(SCAN|SEARCH) (?!CONSTANT ROW)", detail):
        # With no `access`, a claim on this scan cannot be judged, and so never passes by mistake.
        return {"node": "Scan", "detail": detail}
    if not read:
        return {"node": "Sort" if "TEMP B-TREE" in detail else detail}
    # SQLite prints the alias alone. A scan whose table is in doubt leaves the key out.
    binding, way = read["binding"], read["way"] or ""
    aliased = re.findall(rf"(?i)(\w+)\s+(?:AS\s+)?{binding}\b", text)
    names = {binding, *aliased} & tables.keys()
    scan = {"node": "Scan", "binding": binding} | ({"table": min(names)} if len(names) == 1 else {})
    if "AUTOMATIC" in way:
        return scan | {"access": "auto_index"}
    if not read["search"]:
        return scan | {"access": "index_walk" if way else "sequential", "index": read["index"]}
    if "INTEGER PRIMARY KEY" in way:
        return scan | {"access": "id_lookup"}
    searches = [
        {"kind": "search", "index": read["index"], "column": column}
        for column in re.findall(r"([^\s=<>]+)[=<>]", read["search"])
    ]
    query = searches[0]
    for search in searches[1:]:
        query = {"kind": "and", "left": query, "right": search}
    return scan | {"access": "index_probe", "index": read["index"], "index_query": query}


def main():
    adapter = Adapter()
    for line in sys.stdin:
        request = json.loads(line)
        number, op = request.pop("id"), request.pop("op")
        try:
            reply = getattr(adapter, op)(**request)
        except sqlite3.Error as error:
            reply = {"error": str(error)}
        print(json.dumps({"id": number, **reply}), flush=True)


if __name__ == "__main__":
    main()
