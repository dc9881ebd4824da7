from gqt_runner.testing import EngineConformance


class TestDuckDB(EngineConformance):
    engine = "duckdb"
