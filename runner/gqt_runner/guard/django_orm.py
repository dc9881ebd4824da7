"""Django, for the guard."""

import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache, wraps
from types import FrameType
from typing import Any
from unittest.mock import patch

from django.apps import apps
from django.db.models import QuerySet
from django.db.models.deletion import Collector
from django.db.models.manager import BaseManager

from gqt_runner.capture import Hear, Role, Roles, Sending, watch_orm
from gqt_runner.guard.orm import Provenance, built_at, case_folded, note_builder

_QUERYSETS_MODULE = vars(sys.modules[QuerySet.__module__])


class DjangoOrm:
    def __init__(self, roles: Roles) -> None:
        self._roles = roles
        self._rows: dict[int, tuple[object, Provenance]] = {}
        """By id, the rows that a test has read from querysets that the application returned."""

    @contextmanager
    def watch(self, hear: Hear) -> Iterator[None]:
        make, fetch = QuerySet.__init__, QuerySet._fetch_all

        @wraps(make)
        def made(queryset: Any, *args: object, **kwargs: object) -> None:
            make(queryset, *args, **kwargs)
            note_builder(queryset._query, self._roles, (QuerySet, BaseManager))

        @wraps(fetch)
        def fetched(queryset: Any) -> None:
            fresh = queryset._result_cache is None
            fetch(queryset)
            if fresh:
                self._note_rows(queryset)

        with (
            patch.multiple(QuerySet, __init__=made, _fetch_all=fetched),
            watch_orm("django", hear),
        ):
            yield

    def _note_rows(self, queryset: Any) -> None:
        if place := built_at(queryset._query):
            caller = self._own_frames()[-1].f_back
            if caller and self._roles.of(caller) is Role.TEST:
                provenance = Provenance(place, lazily_for=object())
                self._rows.update({id(row): (row, provenance) for row in queryset._result_cache})

    def provenance(self, sending: Sending) -> Provenance:
        """That of the nearest queryset that has one: a prefetch works for the one around it."""
        for frame in self._own_frames():
            in_queryset = frame.f_globals is _QUERYSETS_MODULE
            if in_queryset and isinstance(queryset := frame.f_locals.get("self"), QuerySet):
                if row := self._rows.get(id(queryset._hints.get("instance"))):
                    return row[1]
                if place := built_at(queryset._query):
                    return Provenance(place)
        return Provenance()

    def is_cascade(self, sending: Sending) -> bool:
        for frame in self._own_frames():
            if isinstance(collector := frame.f_locals.get("self"), Collector):
                return not _deletes(sending.text, collector.origin)
        return False

    def _own_frames(self) -> list[FrameType]:
        """Ours and Django's, out to the code that called it."""
        frame: FrameType | None = sys._getframe(1)
        frames = []
        roles, plumbing = self._roles, self._roles.known_plumbing
        while frame and (id(frame.f_code) in plumbing or roles.of(frame) is Role.PLUMBING):
            frames.append(frame)
            frame = frame.f_back
        return frames

    def end_test(self) -> None:
        self._rows.clear()

    def enums(self, table: str) -> Sequence[str]:
        fields = _fields(_model(table)).items()
        return [column for column, field in fields if field.choices and not field.is_relation]

    def index_in_model(self, table: str, keys: Sequence[str]) -> str:
        model = _model(table)
        fields, parts = _fields(model), list(map(case_folded, keys))
        if model is None or any(column not in fields for _, column in parts):
            return ""
        names = [(function, f'"{fields[column].name}"') for function, column in parts]
        if any(function for function, _ in names):
            spelled = [
                f"{function.title()}({name})" if function else name for function, name in names
            ]
            arguments = f'{", ".join(spelled)}, name="{table[:12]}_{parts[0][1][:12]}_idx"'
        else:
            arguments = f"fields=[{', '.join(name for _, name in names)}]"
        return f"in {model.__name__}.Meta.indexes: models.Index({arguments})"


def _deletes(text: str, rows: Any) -> bool:
    """Whether it is the DELETE of this object or queryset itself."""
    meta = getattr(rows.model if isinstance(rows, QuerySet) else rows, "_meta", None)
    return bool(meta and re.match(rf"DELETE FROM \W?{re.escape(meta.db_table)}\b", text))


def _model(table: str) -> Any:
    return _by_table(tuple(apps.get_models())).get(table) if apps.ready else None


@lru_cache(maxsize=1)
def _by_table(models: tuple[Any, ...]) -> dict[str, Any]:
    return {model._meta.db_table: model for model in reversed(models) if not model._meta.proxy}


def _fields(model: Any) -> dict[str, Any]:
    return {field.column: field for field in model._meta.local_concrete_fields} if model else {}
