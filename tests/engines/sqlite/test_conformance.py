from gqt_runner.testing import EngineConformance


class TestSQLite(EngineConformance):
    engine = "sqlite"
