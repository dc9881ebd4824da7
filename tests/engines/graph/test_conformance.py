from gqt_runner.testing import EngineConformance


class TestGraph(EngineConformance):
    engine = "graph"
