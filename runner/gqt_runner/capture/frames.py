"""A DataFrame, or whatever else an engine builds queries with, and the engine that plans it."""

from functools import cache

from gqt import GqtError
from gqt.engine import FramePlanning
from gqt.observation import Observation
from gqt_runner.capture.links import packages_of
from gqt_runner.capture.recorder import reason
from gqt_runner.execution import LoadedEngine, load_engine
from gqt_runner.project import engines_by_frame_package


def engine_of_frame(value: object) -> LoadedEngine | None:
    """None if it is no frame."""
    known = engines_by_frame_package()
    name = next((known[package] for package in packages_of(value) if package in known), None)
    engine = load_engine(name, {}) if name else None
    planner = engine and engine.can.get(FramePlanning)
    return engine if planner and planner.is_frame(value) else None


def observe_frame(engine: LoadedEngine, frame: object, session: object) -> tuple[Observation, str]:
    """With the engine's version. It has no senders, so its snapshot keeps the plan's literals."""
    try:
        planned = engine.can.need(FramePlanning, "plan a frame").plan_frame(frame, session)
    except GqtError as error:
        cause, _, hint = reason(error).partition("\n")
        raise GqtError(f"cannot plan the frame on {engine.name}: {cause}", hint=hint) from None
    seen = Observation(
        planned.lines,
        planned.plan,
        catalog=lambda: planned.catalog,
        count_work=planned.count_work and cache(planned.count_work),
        verb="frame",
    )
    return seen, planned.version
