import pytest

from gqt import GqtError
from gqt.engine import Building, Capabilities, Saving, Stopping, Timing
from gqt_runner.execution.capabilities import CheckedCapabilities


class Stoppable:
    limits_time = False

    def stop(self): ...

    def build(self, fixture, folder): ...

    def save_plan(self, statement): ...


def checked(declared):
    holder = Stoppable()
    holder.capabilities = declared
    return CheckedCapabilities(holder, "mine")


@pytest.mark.parametrize("declared", [None, ["a list of the engine's own"]])
def test_one_that_declares_nothing_has_what_it_has_all_the_methods_of(declared):
    can = checked(declared)
    assert [can.has(one) for one in (Stopping, Building, Saving, Timing)] == [1, 1, 0, 0]


def test_only_what_is_declared_is_used():
    can = checked(Capabilities(Stopping))
    assert isinstance(can.get(Stopping), Stoppable)
    with pytest.raises(GqtError, match="the mine engine cannot build"):
        can.need(Building, "build")


@pytest.mark.parametrize(
    ("protocol", "cause"),
    [(Saving, "declares `Saving`, but lacks run_saved"), ("fly", "`fly`, which is no capability")],
)
def test_a_false_declaration_is_refused_at_once(protocol, cause):
    with pytest.raises(GqtError, match=cause):
        checked(Capabilities(protocol))
