"""The `graph` engine: GQ over Lance tables. A query goes parse, check, plan, execute."""

from gqt_engines.graph.engine import GraphEngine
