"""Apache DataFusion, over the fixture as Parquet files."""

from collections.abc import Mapping

from gqt_engines.sql.parquet import ParquetEngine


class DataFusionEngine(ParquetEngine):
    name = "datafusion"
    distribution = "datafusion"

    def __init__(self, settings: Mapping[str, object]) -> None:
        super().__init__(settings)
        # The default is the number of cores, and it changes which operators a plan has.
        pinned = {"datafusion.execution.target_partitions": str(self.partitions)}
        self.settings = pinned | self.settings
