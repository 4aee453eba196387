"""SQL as a tree, so that it can be spelt for each engine, and made smaller."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

# `exact` is PostgreSQL's with integers that cannot overflow. It gives the true value where PostgreSQL gives an error.
Dialect = Literal["ours", "postgres", "duckdb", "exact"]
Type = Literal["int", "float", "decimal", "text", "bool", "date", "timestamp", "timestamptz", "interval"]


@dataclass(frozen=True, slots=True)
class Sql:
    template: str
    parts: tuple["Sql | str", ...] = ()
    # Of an expression.
    type: Type | None = None
    spellings: Mapping[Dialect, str] = field(default_factory=dict)
    # What can take its place and leave the query with one right answer.
    simpler: tuple["Sql", ...] = ()

    def spelt(self, dialect: Dialect = "ours") -> str:
        parts = [part if isinstance(part, str) else part.spelt(dialect) for part in self.parts]
        return self.spellings.get(dialect, self.template).format(*parts)

    def smaller(self) -> Iterator["Sql"]:
        """Trees with one thing left out, the largest things first. Not all of them are valid."""
        yield from self.simpler
        if self.type:
            yield from (part for part in self._operands() if part.type == self.type)
        for index, part in enumerate(self.parts):
            if isinstance(part, Sql):
                for other in part.smaller():
                    yield replace(self, parts=(*self.parts[:index], other, *self.parts[index + 1 :]))

    def _operands(self) -> Iterator["Sql"]:
        for part in self.parts:
            if isinstance(part, Sql) and part.type:
                yield part
                yield from part._operands()


NOTHING = Sql("")


def sql(template: str, *parts: Sql | str) -> Sql:
    return Sql(template, parts)


def optional(template: str, *parts: Sql | str) -> Sql:
    return Sql(template, parts, simpler=(NOTHING,))


def listed(parts: Iterable[Sql | str], separator: str = ", ") -> Sql:
    items = tuple(parts)
    return Sql(separator.join(["{}"] * len(items)), items)


def any_of(parts: list[Sql]) -> Sql:
    """A list that can do with fewer of its items."""
    first, *rest = parts
    if not rest:
        return first
    others = any_of(rest)
    return Sql("{}, {}", (first, others), simpler=(first, others))
