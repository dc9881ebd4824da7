"""A Spark session on a folder of tables."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path

import pyarrow as pa
from py4j.java_gateway import JavaObject, is_instance_of
from py4j.protocol import Py4JJavaError
from pyarrow import parquet
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import ArrayType, DataType

from gqt import Column, EngineUnavailable, Fact, GqtError, Plan, Result, Statement, StatementError
from gqt.errors import suggest
from gqt_engines.spark.engine import GET_JAVA
from gqt_engines.spark.errors import message_of
from gqt_engines.spark.expressions import kind_of, members, quoted
from gqt_engines.spark.nodes import Converter
from gqt_engines.sql import bind, only_reads
from gqt_engines.sql.ddl import TableDefinition
from gqt_engines.sql.parquet import SHOWS, Database, folder_name, log_tail, rows_of

_LOGICAL = "org.apache.spark.sql.catalyst.plans.logical"
_SCRIPTS = ("CompoundBody", "InsertIntoDir", "UnresolvedExecuteImmediate", "ExecuteImmediateQuery")
_OPTIONS = {
    "spark.app.name": "pytest-gqt",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.default.parallelism": "1",
    "spark.sql.catalogImplementation": "in-memory",
}
# A test run is over before the optimising compiler has paid for itself. Paths are relative to
# the process's own folder, since these options are cut at spaces.
_JAVA = (
    "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m -XX:+UseSerialGC -XX:-UsePerfData"
    " -Djava.io.tmpdir=. -Duser.timezone=UTC -Duser.language=en -Duser.country=US"
)
_SHAPES = {
    "boolean": "Bool",
    "int": "I32",
    "bigint": "I64",
    "float": "F32",
    "double": "F64",
    "string": "String",
    "date": "Date",
    "timestamp": "DateTime",
    "timestamp_ntz": "DateTime",
}
_numbers = count(1)


def start(options: Mapping[str, str]) -> Callable[[Database], "SparkConnection"]:
    java = f"{_JAVA} {options.get('spark.driver.extraJavaOptions', '')}"
    options = {**_OPTIONS, **options, "spark.driver.extraJavaOptions": java}
    try:
        spark = SparkSession.builder.config(map=options).getOrCreate()
    except Py4JJavaError as error:
        cause = f"Spark did not start: {error.java_exception.getMessage()}"
        raise EngineUnavailable(cause, hint="check `master` and the `spark.*` settings") from None
    except PySparkException:
        hint = f"{log_tail(Path.cwd())}\n{GET_JAVA}"
        raise EngineUnavailable("Spark's JVM did not start", hint=hint) from None
    spark.sparkContext.setLogLevel("OFF")
    if options["spark.master"].startswith("local"):
        _warm_up(spark)
    return partial(SparkConnection, spark)


def _warm_up(spark: SparkSession) -> None:
    """The first query takes seconds to load classes, which no case's deadline should pay for."""
    parquet.write_table(pa.table({"a": [1]}), "warm.parquet")
    spark.sql("SELECT a, count(*) FROM parquet.`warm.parquet` GROUP BY a LIMIT 1").toArrow()


class SparkConnection:
    def __init__(self, root: SparkSession, database: Database) -> None:
        self._spark = root.newSession()
        self._tables = {table.name.lower(): table.name for table in database.layout.tables}
        for key, value in database.settings.items():
            self._set(key, value)
        # Sessions share one catalog, so each keeps its tables in a database of its own.
        self._database = f"gqt_{next(_numbers)}"
        self._folder = database.folder
        self.define(f"CREATE DATABASE {self._database}")
        self.define(f"USE {self._database}")
        for table in database.layout.tables:
            self._register(table)

    def define(self, text: str) -> None:
        with self._refusals():
            self._spark.sql(text)

    def run(self, statement: Statement) -> Result:
        text, values = bind(statement.text, statement.params, lambda name: f":{name}")
        with self._refusals():
            # Spark runs a command as soon as it is given one.
            if not statement.writes and self._writes(self._parsed(text)):
                raise only_reads()
            frame = self._spark.sql(text, values or None)
            execution = frame._jdf.queryExecution()
            # EXPLAIN would give a planning error as its one row. This raises it.
            physical = execution.executedPlan()
        wrote = kind_of(physical) == "CommandResultExec"
        physical = physical.commandPhysicalPlan() if wrote else physical
        plan = rows = None
        if statement.explain:
            converter = Converter(self._spark, self._tables, execution.analyzed(), text)
            tree = converter.convert(physical)
            plan = Plan({"physical_plan": tree}, SHOWS | {Fact.DISTRIBUTION}, physical.treeString())
        if not wrote and (statement.execute or statement.measure or statement.count_work):
            with self._refusals():
                rows = frame.toArrow()
        if plan and statement.measure:
            plan = replace(plan, counters=converter.counters())
        work = converter.count_work() if plan and statement.count_work else None
        if wrote:
            return Result(plan, affected={"rows": _rows_written(physical)}, work=work)
        columns = [Column(field.name, _shape(field.dataType)) for field in frame.schema]
        return Result(plan, columns, None if rows is None else rows_of(rows), work=work)

    def close(self) -> None:
        # The tables are external: dropping them leaves their files.
        self.define(f"DROP DATABASE {self._database} CASCADE")

    def _register(self, table: TableDefinition) -> None:
        """As a table of the catalog, since a scan of a temporary view has only a path."""
        fields = from_arrow_schema(table.schema, prefer_timestamp_ntz=True)
        name, place = quoted(table.name), str(self._folder / folder_name(table.name))
        partitions = ", ".join(map(quoted, table.partitioned_by))
        # Spark reads a location as a glob, but not when it looks for partitions.
        pattern = re.sub(r"[][{}*?]", r"\\\g<0>", place)
        self.define(
            f"CREATE TABLE {name} ({fields.toNullable().toDDL()}) USING parquet"
            + (f" PARTITIONED BY ({partitions})" if partitions else "")
            + f" LOCATION {_string(pattern)}"
        )
        if partitions:
            self.define(f"ALTER TABLE {name} SET LOCATION {_string(place)}")
            self.define(f"ALTER TABLE {name} RECOVER PARTITIONS")

    def _set(self, key: str, value: str) -> None:
        if not self._spark.conf.isModifiable(key) and not key.startswith("spark.sql.catalog."):
            known = [row.key for row in self._spark.sql("SET -v").collect()]
            if key in known:
                raise GqtError(f"the setting `{key}` cannot be changed for a case")
            raise GqtError(f"unknown setting `{key}`", hint=suggest(key, known))
        try:
            self._spark.conf.set(key, value)
        except (PySparkException, Py4JJavaError) as error:
            cause = f"the setting `{key}` cannot be {value}"
            raise GqtError(cause, hint=message_of(error)) from None

    def _parsed(self, text: str) -> JavaObject:
        return self._spark._jsparkSession.sessionState().sqlParser().parsePlan(text)

    def _writes(self, parsed: JavaObject) -> bool:
        kind, gateway = kind_of(parsed), self._spark.sparkContext._gateway
        if kind in ("UnresolvedWith", "Union"):
            return any(map(self._writes, members(parsed.children())))
        return kind in _SCRIPTS or any(
            is_instance_of(gateway, parsed, f"{_LOGICAL}.{name}")
            for name in ("Command", "ParsedStatement")
        )

    @contextmanager
    def _refusals(self) -> Iterator[None]:
        try:
            yield
        except (PySparkException, Py4JJavaError) as error:
            # A corpus keeps a failure in its snapshot, so the message must be the same each time.
            message = message_of(error).replace(self._database, "default")
            message = message.replace(self._folder.as_uri(), "").replace(str(self._folder), "")
            line = re.search(r"[;(] ?line (\d+),? pos", message)
            raise StatementError(message, line=int(line[1]) if line else 0) from None


def _rows_written(command: JavaObject) -> int:
    if kind_of(command) == "AdaptiveSparkPlanExec":
        return _rows_written(command.executedPlan())
    if kind_of(command) == "ResultQueryStageExec":
        return _rows_written(command.plan())
    return int(command.metrics().apply("numOutputRows").value())


def _shape(kind: DataType) -> str | None:
    if isinstance(kind, ArrayType):
        element = _shape(kind.elementType)
        return element and f"[{element}]"
    return _SHAPES.get(kind.simpleString())


def _string(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"
