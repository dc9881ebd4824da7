"""The generators of a recipe: each gives a column's value for an ordinal, the same everywhere."""

import base64
import hashlib
import struct
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, pairwise

from gqt.case._yaml import YamlMapping
from gqt.errors import GqtError

I64 = 2**63 - 1
_MOST_BYTES = 2**26

Word = Callable[[int, int, int], int]
"""64 random bits for an ordinal, a lane and an attempt."""


@dataclass(frozen=True, slots=True)
class Generator:
    value: Callable[[int], object]
    size: int = 8
    """About how many bytes one value takes."""


def generator(spec: YamlMapping, seed: int, table: str, column: str) -> Generator:
    make, keys = _GENERATORS[spec.choice("kind", _GENERATORS)]
    spec.only(("kind", *keys.split()))
    names = b"".join(struct.pack("<Q", len(n)) + n for n in (table.encode(), column.encode()))

    def word(ordinal: int, lane: int, attempt: int) -> int:
        numbers = struct.pack("<4Q", seed, ordinal, lane, attempt)
        digest = hashlib.sha256(b"omnigraph-gqt-generate-v1\0" + numbers + names).digest()
        return int.from_bytes(digest[:8], "little")

    return make(spec, word)


def _constant(value: object) -> Generator:
    return Generator(lambda _: value, len(str(value)))


def _given(spec: YamlMapping, key: str) -> object:
    if key not in spec:
        raise GqtError(f"`{key}` is missing", spec.at)
    return spec[key]


def _literal(spec: YamlMapping, _: Word) -> Generator:
    return _constant(_given(spec, "value"))


def _repeat(spec: YamlMapping, _: Word) -> Generator:
    text = spec.take("text", str)
    return _constant(text * spec.number("count", 0, _MOST_BYTES // max(len(text), 1)))


def _blob(spec: YamlMapping, _: Word) -> Generator:
    data = bytes([spec.number("byte", 0, 255)]) * spec.number("length", 0, _MOST_BYTES)
    return _constant("base64:" + base64.b64encode(data).decode())


def _ordinal(spec: YamlMapping, _: Word) -> Generator:
    start, step = spec.number("start", -I64 - 1, I64, 0), spec.number("step", -I64 - 1, I64, 1)

    def value(ordinal: int) -> int:
        number: int = start + step * ordinal
        if not -I64 - 1 <= number <= I64:
            raise GqtError(f"the ordinal {number} does not fit 64 bits", spec.at)
        return number

    return Generator(value)


def _modulo(spec: YamlMapping, _: Word) -> Generator:
    modulus = spec.number("modulus", 1, 2 * I64 + 1)
    return Generator(lambda ordinal: ordinal % modulus)


def _padded(spec: YamlMapping, number: Callable[[int], int]) -> Generator:
    prefix, width = spec.take("prefix", str), spec.number("width", 0, 128)
    return Generator(lambda i: prefix + str(number(i)).zfill(width), len(prefix) + width)


def _key(spec: YamlMapping, _: Word) -> Generator:
    modulo = spec.number("modulo", 1, 2 * I64 + 1, None)
    return _padded(spec, lambda ordinal: ordinal % modulo if modulo else ordinal)


def _ranges(spec: YamlMapping, _: Word) -> Generator:
    ranges = spec.mappings("ranges", 256)
    for entry in ranges:
        entry.only(("end", "value"))
    ends = [entry.number("end", 0, 2 * I64 + 1) for entry in ranges]
    if any(earlier >= later for earlier, later in pairwise(ends)):
        raise GqtError("the ends of `ranges` must rise", spec.place("ranges"))
    values = [*(_given(entry, "value") for entry in ranges), _given(spec, "fallback")]
    return Generator(lambda i: values[bisect_right(ends, i)], max(len(str(v)) for v in values))


def _vector(spec: YamlMapping, word: Word) -> Generator:
    lanes = range(spec.number("dimensions", 1, 4096))
    return Generator(lambda i: [(word(i, lane, 0) >> 40) / 2**24 for lane in lanes], 4 * len(lanes))


def _endpoint(spec: YamlMapping, word: Word) -> Generator:
    distribution: YamlMapping = spec.take("distribution", dict)
    kind = distribution.choice("kind", ("ordinal", "uniform", "zipf"))
    distribution.only(("kind", "exponent") if kind == "zipf" else ("kind",))
    population: int = spec.number("population", 1, 10**6 if kind == "zipf" else 2 * I64 + 1)
    if kind == "ordinal":
        return _padded(spec, lambda ordinal: ordinal % population)
    if kind == "uniform":

        def uniform(ordinal: int) -> int:
            # Passing over the lowest words leaves a range that the population divides.
            words = (word(ordinal, 0, attempt) for attempt in range(128))
            return next(w for w in words if w >= 2**64 % population) % population

        return _padded(spec, uniform)
    exponent = distribution.take("exponent", float)
    if not 0 < exponent <= 16:
        raise GqtError("`exponent` must be above 0 and at most 16", distribution.place("exponent"))

    def zipf(ordinal: int) -> int:
        share = (word(ordinal, 0, 0) >> 11) / 2**53
        return min(bisect_right(_zipf_shares(population, exponent), share), population - 1)

    return _padded(spec, zipf)


@lru_cache(maxsize=4)
def _zipf_shares(population: int, exponent: float) -> list[float]:
    sums = list(accumulate(float(rank) ** -exponent for rank in range(1, population + 1)))
    return [partial / sums[-1] for partial in sums]


_GENERATORS: dict[str, tuple[Callable[[YamlMapping, Word], Generator], str]] = {
    "literal": (_literal, "value"),
    "repeat": (_repeat, "text count"),
    "ordinal": (_ordinal, "start step"),
    "key": (_key, "prefix width modulo"),
    "modulo": (_modulo, "modulus"),
    "ranges": (_ranges, "ranges fallback"),
    "vector": (_vector, "dimensions"),
    "endpoint": (_endpoint, "prefix width population distribution"),
    "blob": (_blob, "byte length"),
}
