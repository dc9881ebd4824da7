"""A fixture's rows, for every engine. `arrow` and `processes` have slow imports, and own doors."""

from gqt_engines.common.frames import UNNAMED_ROWS, files_at, is_generated, with_strings
from gqt_engines.common.rows import (
    Locator,
    TableRows,
    data_files,
    file_rows,
    fixture_rows,
    jsonl_records,
    record_rows,
)
from gqt_engines.common.values import (
    Field,
    Values,
    as_text,
    checked_times,
    decoded_bytes,
    whole_number,
)
