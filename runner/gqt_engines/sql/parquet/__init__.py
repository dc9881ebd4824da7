"""What engines share whose tables are Parquet files."""

from gqt_engines.sql.parquet.driver import Database, rows_of
from gqt_engines.sql.parquet.engine import ParquetEngine
from gqt_engines.sql.parquet.files import folder_name, stored_schema
from gqt_engines.sql.parquet.layout import Role, role_of
from gqt_engines.sql.parquet.plans import (
    SHOWS,
    predicate,
    probe_first,
    pruning,
    without_todays_values,
)
from gqt_engines.sql.parquet.process import log_tail
