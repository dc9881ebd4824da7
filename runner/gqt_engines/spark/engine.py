"""Spark's settings and environment."""

import os
import shutil
import sys
from collections.abc import Mapping
from typing import Any, ClassVar

from gqt import EngineUnavailable
from gqt.engine import Capabilities, FramePlanning, PlannedFrame
from gqt_engines.sql.parquet import ParquetEngine

GET_JAVA = "install Java 17 or later (on Debian, default-jre-headless), or set JAVA_HOME"

# The settings under `spark.sql` that are read only when Spark starts.
_STATIC = ("spark.sql.extensions", "spark.sql.catalogImplementation", "spark.sql.warehouse.dir")
# Each would send the queries elsewhere, or make a plan depend on whose machine it is.
_AMBIENT = ("SPARK_", "PYSPARK_", "HADOOP_", "YARN_", "MASTER")


class SparkEngine(ParquetEngine):
    name = "spark"
    distribution = "pyspark"
    capabilities = Capabilities(*ParquetEngine.capabilities.protocols, FramePlanning)
    known_settings: ClassVar[Mapping[str, type]] = {"partitions": int, "master": str}

    def __init__(self, settings: Mapping[str, Any]) -> None:
        super().__init__(settings)
        given = self.settings
        self.options = {
            key: value
            for key, value in given.items()
            if key in _STATIC or not key.startswith("spark.sql.")
        }
        self.settings = {
            # An adaptive plan is rewritten as it runs, by what the run measures.
            "spark.sql.adaptive.enabled": "false",
            "spark.sql.autoBroadcastJoinThreshold": "10MB",
            "spark.sql.leafNodeDefaultParallelism": str(self.partitions),
            "spark.sql.session.timeZone": "UTC",
            "spark.sql.shuffle.partitions": str(self.partitions),
        } | {key: value for key, value in given.items() if key not in self.options}

        self.counts_work = self.settings["spark.sql.adaptive.enabled"].lower() == "false"

        master = settings.get("master") or self.options.get("spark.master", "local[1]")
        self._local = master.startswith("local")
        loopback = dict.fromkeys(("spark.driver.host", "spark.driver.bindAddress"), "127.0.0.1")
        self.options = (loopback if self._local else {}) | self.options | {"spark.master": master}

    def version(self) -> str:
        version = super().version()
        home = os.environ.get("JAVA_HOME")
        if not shutil.which("java", path=os.path.join(home, "bin") if home else None):
            where = f"in JAVA_HOME ({home})" if home else "on the PATH"
            raise EngineUnavailable(f"Spark needs Java, and there is none {where}", hint=GET_JAVA)
        return version

    def environment(self) -> Mapping[str, str]:
        if not self._local:
            return os.environ
        kept = {key: value for key, value in os.environ.items() if not key.startswith(_AMBIENT)}
        return kept | {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}

    def is_frame(self, value: object) -> bool:
        return any(kind.__name__ == "DataFrame" for kind in type(value).__mro__)

    def plan_frame(self, frame: Any, session: object) -> PlannedFrame:
        from gqt_engines.spark.frames import plan_frame

        return plan_frame(frame)
