"""What each scan of a plan costs: the rows that it discards, how often it runs, when it stops.

This package imports sqlglot, which is slow to load. Import it only when it is needed.
"""

from gqt.reads._causes import why_not_probed
from gqt.reads._conditions import ColumnTest, Operator
from gqt.reads._cross_joins import cross_joins
from gqt.reads._sql_text import parse_sql
from gqt.reads._table_reads import SMALL_LIMIT, TableRead, table_reads
from gqt.reads._written import WrittenRead
