"""Lance tables, their indexes and scans, which `graph` shares; and the `lance` engine."""

from gqt_engines.lance.access import Quote, decide_access
from gqt_engines.lance.engine import LanceEngine, lance_version
from gqt_engines.lance.facts import IndexFact, catalog_indexes, index_facts, is_full, statistics_row
from gqt_engines.lance.index_sql import IndexStatement, parse_index_statement
from gqt_engines.lance.maintenance import apply_index_statement
from gqt_engines.lance.names import find
from gqt_engines.lance.tables import (
    Dataset,
    Meter,
    failing_as,
    library,
    open_table,
    private_copy,
    quote_column,
    quote_string,
    scanner,
)
