"""Who a case's statements run as. Row-level security makes that a part of the plan."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager

from gqt import GqtError
from gqt_engines.postgres.driver import Connection
from gqt_engines.sql import quote_name

# The owners of everything, if a policy would hold them to it but lets this user by.
_OWNERS = """
    SELECT oid::regrole::text FROM pg_roles
    WHERE (rolname = current_user OR oid IN (SELECT relowner FROM pg_class))
      AND rolname NOT LIKE 'pg\\_%' AND EXISTS (
        SELECT FROM pg_class
        WHERE relrowsecurity AND relforcerowsecurity AND NOT row_security_active(oid))
"""


def owners_under_policies(connection: Connection) -> list[str]:
    return [name for (name,) in connection.execute(_OWNERS)]


@contextmanager
def acting_as(connection: Connection, role: str | None, owners: list[str]) -> Iterator[None]:
    """A transaction as `role` or else as the owners, less a superuser's way past their policies.

    That takes a role of our own. It is gone before the transaction ends, so no one else sees it.
    """
    name = quote_name(role or f"gqt_owner_{secrets.token_hex(8)}")
    with connection.transaction():
        [(before, allowed)] = connection.execute(
            "SELECT current_setting('role'), "
            "(SELECT pg_has_role(oid, 'MEMBER') FROM pg_roles WHERE rolname = $1)",
            [role],
        )
        if role and not allowed:
            cause = f"there is no role `{role}` that this user may act as"
            hint = "mend `role` under `settings:`, or create it in the fixture\n"
            hint += "with GQT_POSTGRES_URL a fixture creates no role: create it on the server"
            raise GqtError(cause, hint=hint)
        if not role:
            connection.execute(f"CREATE ROLE {name} IN ROLE {', '.join(owners)}")
        connection.execute(f"SET LOCAL ROLE {name}")
        yield
        connection.execute("SELECT set_config('role', $1, true)", [before])
        if not role:
            connection.execute(f"REASSIGN OWNED BY {name} TO CURRENT_USER")
            connection.execute(f"DROP ROLE {name}")
