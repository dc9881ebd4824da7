"""SQLAlchemy, for the guard."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from unittest.mock import patch

from sqlalchemy import Delete, Enum, Table
from sqlalchemy.orm import Session, mapperlib, object_mapper
from sqlalchemy.sql.base import Generative

from gqt_runner.capture import Hear, Place, Role, Roles, Senders, Sending, watch_orm
from gqt_runner.guard.orm import Provenance, built_at, case_folded, note_builder


class SQLAlchemyOrm:
    def __init__(self, roles: Roles) -> None:
        self._roles, self._senders = roles, Senders(roles)
        self._deleted_at: dict[object, Place] = {}
        """By table, where the application last deleted an object, which a test may then flush."""

    @contextmanager
    def watch(self, hear: Hear) -> Iterator[None]:
        generate, delete = Generative._generate, Session.delete

        @wraps(generate)
        def generated(statement: Generative) -> Generative:
            copy = generate(statement)
            note_builder(copy, self._roles, (Generative,))
            return copy

        @wraps(delete)
        def deleted(session: Session, instance: object) -> None:
            delete(session, instance)
            origin = self._senders.origin()
            if origin.code and origin.code_role is Role.APPLICATION:
                self._deleted_at |= dict.fromkeys(object_mapper(instance).tables, origin.code)

        with (
            patch.object(Generative, "_generate", generated),
            patch.object(Session, "delete", deleted),
            watch_orm("sqlalchemy", hear),
        ):
            yield

    def provenance(self, sending: Sending) -> Provenance:
        statement = sending.built_from
        deleted_at = (
            self._deleted_at.pop(statement.table, None) if isinstance(statement, Delete) else None
        )
        return Provenance(deleted_at or built_at(statement))

    def is_cascade(self, sending: Sending) -> bool:
        return False

    def end_test(self) -> None:
        self._deleted_at.clear()

    def enums(self, table: str) -> Sequence[str]:
        columns = [column for _, mapped in _models(table) for column in mapped.columns]
        return [column.name for column in columns if isinstance(column.type, Enum)]

    def index_in_model(self, table: str, keys: Sequence[str]) -> str:
        parts = list(map(case_folded, keys))
        if not all(column.isidentifier() for _, column in parts):
            return ""
        name = "_".join(["ix", table, *(column for _, column in parts)])
        spelled = [f'text("{f}({column})")' if f else f'"{column}"' for f, column in parts]
        model = min((model for model, _ in _models(table)), default=None)
        where = f"{model}.__table_args__" if model else f'Table("{table}")'
        return f'in {where}: Index("{name}", {", ".join(spelled)})'


def _models(table: str) -> Iterator[tuple[str, Table]]:
    """The name of each class that is mapped to the table, and not merely by inheritance."""
    for registry in mapperlib._all_registries():
        for mapper in registry.mappers:
            mapped = mapper.local_table
            if (
                isinstance(mapped, Table)
                and table in (mapped.name, mapped.fullname)
                and not mapper.single
            ):
                yield mapper.class_.__name__, mapped
