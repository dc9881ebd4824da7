"""Table definitions, for engines that keep tables as files."""

from gqt_engines.sql.ddl.create_table import TableDefinition, read_table
