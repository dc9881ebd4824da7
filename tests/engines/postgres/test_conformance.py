from gqt_runner.testing import EngineConformance


class TestPostgres(EngineConformance):
    engine = "postgres"
