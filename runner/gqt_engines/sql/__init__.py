"""What SQL engines share. `ddl`, `expressions` and `parquet` have slow imports, and own doors."""

from gqt_engines.sql.at_size import FEW_VALUES, SessionAtSize, Sizing
from gqt_engines.sql.clock import without_clock
from gqt_engines.sql.dialect import Dialect, TargetTable
from gqt_engines.sql.engine import SqlEngine
from gqt_engines.sql.foreign_keys import (
    ForeignKey,
    Write,
    assignments,
    holds_every_reference,
    lookups,
    with_lookups,
)
from gqt_engines.sql.loader import at_its_row, load_fixture, mistakes_at, no_key, run_scripts
from gqt_engines.sql.outline import placeholders, refuse_several
from gqt_engines.sql.script import (
    ScriptReader,
    bind,
    first_word,
    quote_name,
    quote_text,
    require_one,
    statements,
)
from gqt_engines.sql.session import MUTATE_HINT, SqlSession, only_reads, plain_cell, write_each
