"""Planning a user's DataFrame, in a context of ours with a fixed number of partitions."""

import io
import json
import re
from collections.abc import Iterator
from contextlib import redirect_stdout

import datafusion
from datafusion import DataFrame, ExplainFormat, SessionConfig, SessionContext

from gqt import Fact, GqtError, Plan
from gqt.engine import PlannedFrame
from gqt.plan import walk
from gqt_engines.common import with_strings
from gqt_engines.datafusion.bindings import bind_scans
from gqt_engines.datafusion.connection import refusals
from gqt_engines.datafusion.frame_sources import FrameSources, steady
from gqt_engines.datafusion.nodes import to_node
from gqt_engines.datafusion.text import Logical, Reader, untyped
from gqt_engines.sql.parquet import SHOWS, without_todays_values

_PARTITIONS = 4
_PARTITION_COUNTS = re.compile(r"(?:RoundRobinBatch\(|\], |file_groups=\{)(\d+)(?:\)| groups)")


def plan_frame(frame: DataFrame, context: object) -> PlannedFrame:
    if int(datafusion.__version__.partition(".")[0]) < 55:
        cause = f"on DataFusion {datafusion.__version__} a table's scan follows the machine's cores"
        raise GqtError(cause, hint="upgrade to DataFusion 55 or later")
    if context is not None and not isinstance(context, SessionContext):
        raise GqtError(f"expected the frame's SessionContext, found {type(context).__name__}")
    config = context.copied_config() if context else _config_of(frame)
    with refusals():
        ours = _rebuilt(frame, config.with_target_partitions(_PARTITIONS))
        physical, optimized = ours.execution_plan(), ours.optimized_logical_plan()
        logical = _as_json(ours)
        sources = FrameSources(frame.logical_plan(), optimized, config)
    written = sources.text
    native = physical.display_indent()
    reader = Reader(logical, optimized.display_indent(), native, [])
    root = reader.operator(physical, sources.scan)
    sources.rename(logical)
    bind_scans(root, logical, written)
    tree = to_node(root, distributed=True)
    sources.name_memory_scans(list(walk(tree)), logical)
    lines = untyped(written).splitlines()
    document = with_strings({"physical_plan": tree}, steady)
    plan = Plan(document, SHOWS | {Fact.DISTRIBUTION}, native)
    plan = without_todays_values(plan, "\n".join(lines))
    return PlannedFrame(lines, plan, sources.catalog, datafusion.__version__)


def _rebuilt(frame: DataFrame, config: SessionConfig) -> DataFrame:
    """A logical plan holds its tables and functions, so they need not be registered."""
    return SessionContext(config).create_dataframe_from_logical_plan(frame.logical_plan())


def _config_of(frame: DataFrame) -> SessionConfig:
    """A frame does not show its settings. The defaults will do if they give its plan."""
    with refusals():
        own = frame.execution_plan().display_indent()
        for config in _defaults(own):
            rebuilt = _rebuilt(frame, config).execution_plan().display_indent()
            if _timeless(rebuilt) == _timeless(own):
                return SessionConfig()
    cause = "this frame was built with settings that change its plan, and it does not show them"
    raise GqtError(cause, hint="give its context too: `plans.explain(context, frame)`")


def _defaults(plan: str) -> Iterator[SessionConfig]:
    """With each number of partitions that could have led to this plan."""
    yield SessionConfig()
    for count in sorted({1, _PARTITIONS, *map(int, _PARTITION_COUNTS.findall(plan))}):
        yield SessionConfig().with_target_partitions(count)


def _timeless(plan: str) -> str:
    """Each planning folds `now()` anew."""
    return re.sub(r"\d{10,19}", "", plan)


def _as_json(frame: DataFrame) -> Logical:
    """A frame can only print this form, as the second column of a table."""
    with redirect_stdout(io.StringIO()) as printed:
        frame.explain(format=ExplainFormat.PGJSON)
    rows = [line.split("|", 2) for line in printed.getvalue().split("\n") if line.startswith("|")]
    text = "\n".join(cell.removesuffix("|") for _, _, cell in rows[1:])
    logical: Logical = json.JSONDecoder().raw_decode(text.lstrip())[0][0]["Plan"]
    return logical
