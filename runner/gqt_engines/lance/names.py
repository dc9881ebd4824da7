"""Finding tables, columns, indexes and options by name."""

from collections.abc import Iterable

from gqt import StatementError
from gqt.errors import listing, nearest


def matching(name: str, known: Iterable[str]) -> str | None:
    """The known name that `name` spells. Letter case counts only where it tells two apart."""
    # `casefold` is the same in every locale: under tr_TR too, `I` folds to `i`.
    matches = [other for other in known if other.casefold() == name.casefold()]
    if name in matches:
        return name
    if len(matches) > 1:
        hint = "write it in the letter case of the one that you mean"
        raise StatementError(f"`{name}` could be any of: {listing(matches)}", hint=hint)
    return matches[0] if matches else None


def find(name: str, known: Iterable[str], missing: str, line: int = 0) -> str:
    """As `matching`, but refuses an unknown name. `missing` is like "`t` has no column"."""
    names = list(known)
    if (found := matching(name, names)) is not None:
        return found
    close = nearest(name, names)
    raise StatementError(
        f"{missing} `{name}` (it has: {listing(names) or 'none'})",
        line=line,
        hint=f"did you mean `{close}`?" if close else "",
    )
