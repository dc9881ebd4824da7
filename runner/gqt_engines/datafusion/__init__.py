"""Apache DataFusion, over the fixture as Parquet files."""

from collections.abc import Mapping
from typing import Any

from gqt.engine import Capabilities, FramePlanning, PlannedFrame
from gqt_engines.sql.parquet import ParquetEngine


class DataFusionEngine(ParquetEngine):
    name = "datafusion"
    distribution = "datafusion"
    capabilities = Capabilities(*ParquetEngine.capabilities.protocols, FramePlanning)

    def __init__(self, settings: Mapping[str, object]) -> None:
        super().__init__(settings)
        # The default is the number of cores, and it changes which operators a plan has.
        pinned = {"datafusion.execution.target_partitions": str(self.partitions)}
        self.settings = pinned | self.settings

    def is_frame(self, value: object) -> bool:
        return any(kind.__name__ == "DataFrame" for kind in type(value).__mro__)

    def plan_frame(self, frame: Any, session: object) -> PlannedFrame:
        from gqt_engines.datafusion.frames import plan_frame

        return plan_frame(frame, session)
