"""What an engine or a session can do, settled once as it is loaded."""

from collections.abc import Callable
from typing import TypeVar, cast

from gqt import GqtError, engine
from gqt.errors import listing

T = TypeVar("T")

_MEMBERS: dict[object, list[str]] = {
    protocol: [
        name for name in (*vars(protocol), *protocol.__annotations__) if not name.startswith("_")
    ]
    for protocol in vars(engine).values()
    if isinstance(protocol, type) and getattr(protocol, "_is_runtime_protocol", False)
}


class CheckedCapabilities:
    def __init__(self, holder: object, engine_name: str) -> None:
        self._holder, self._engine_name = holder, engine_name
        # An engine that is older than `Capabilities` may use the attribute for something else.
        declared = getattr(holder, "capabilities", None)
        if not isinstance(declared, engine.Capabilities):
            declared = engine.Capabilities(*(one for one in _MEMBERS if not self._lacks(one)))
        self._protocols = declared.protocols
        for protocol in self._protocols:
            name = getattr(protocol, "__name__", protocol)
            cause = f"the {engine_name} engine declares `{name}`"
            if protocol not in _MEMBERS:
                raise GqtError(f"{cause}, which is no capability", hint="see `gqt.engine`")
            if missing := self._lacks(protocol):
                hint = f"give {type(holder).__name__} all of it, or take it out of `capabilities`"
                raise GqtError(f"{cause}, but lacks {listing(missing)}", hint=hint)

    def _lacks(self, protocol: object) -> list[str]:
        return [name for name in _MEMBERS[protocol] if not getattr(self._holder, name, None)]

    def has(self, protocol: object) -> bool:
        return protocol in self._protocols

    def get(self, protocol: Callable[..., T]) -> T | None:
        """The engine or session as one that has this capability, if it has."""
        return cast(T, self._holder) if protocol in self._protocols else None

    def need(self, protocol: Callable[..., T], what: str) -> T:
        if protocol not in self._protocols:
            raise GqtError(f"the {self._engine_name} engine cannot {what}")
        return cast(T, self._holder)
