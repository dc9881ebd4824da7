"""A fixture's rows, for the engines that take Arrow."""

from gqt_engines.common.arrow.tables import (
    fields_of,
    fixture_tables,
    read_file,
    record_tables,
    shape_of,
    time_as_written,
)
