from gqt_runner.testing import EngineConformance


class TestLance(EngineConformance):
    engine = "lance"
