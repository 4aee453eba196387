"""Random expressions of a given type, over the columns in scope."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random
from typing import TypeVar, cast

from .forms import AGGREGATES, EXTREMES, FORMS, OF_ANY_TYPE, WORDS, Form
from .tree import NOTHING, Sql, Type, optional
from .values import EDGES, NAMES, ORDINARY, literal, null

T = TypeVar("T")
THEMES: list[list[Type]] = [
    [],
    [],
    ["text"],
    ["text"],
    ["float"],
    ["decimal"],
    ["float", "decimal"],
    ["date", "text"],
    ["date", "timestamp", "interval"],
    ["timestamp", "timestamptz", "date"],
    ["timestamptz", "interval"],
    ["timestamp", "timestamptz", "text"],
]


@dataclass(frozen=True)
class Column:
    """Or anything that stands for one, such as an aggregate."""

    sql: Sql
    type: Type
    name: str = ""
    table: str = ""
    # `small` or `digits`, where its values are known to be.
    holds: str = ""


@dataclass(frozen=True)
class Scope:
    columns: Sequence[Column]
    # Those of the query around it.
    outer: Sequence[Column] = ()
    # How deeply subqueries may nest.
    nesting: int = 0

    def flat(self) -> "Scope":
        return Scope(self.columns)


class Expressions(ABC):
    def __init__(self, random: Random) -> None:
        self.random = random
        # One query has few types, so that its values meet.
        self.theme = random.choice(THEMES)
        self.types: list[Type] = ["int", *self.theme]
        self.edges = random.choice([0, 0.1, 0.3])

    def pick(self, *choices: T) -> T:
        return self.random.choice(choices)

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def some(self, choices: Sequence[T], least: int, most: int) -> list[T]:
        return self.random.sample(choices, min(len(choices), self.random.randint(least, most)))

    def any_type(self) -> Type:
        return self.random.choice(self.theme if self.theme and self.chance(0.6) else self.types)

    @abstractmethod
    def subquery(self, type: Type, scope: Scope) -> Sql: ...

    def expression(self, type: Type, scope: Scope, depth: int) -> Sql:
        if scope.nesting and self.chance(0.3 if type == "bool" else 0.06):
            return self.subquery(type, scope)
        if type == "bool" and depth == 0 and self.chance(0.85):
            return self.comparison(scope)
        if depth <= 0 or (type != "bool" and self.chance(0.25)):
            return self.leaf(type, scope)
        forms = self.usable(FORMS[type])
        return self.filled(forms if forms and self.chance(0.85) else OF_ANY_TYPE, type, scope, depth)

    def comparison(self, scope: Scope) -> Sql:
        type = self.any_type()
        right = self.constant(type) if self.chance(0.6) else self.leaf(type, scope)
        parts = (self.column(type, scope), self.pick(*WORDS["compare"]), right)
        return Sql("({} {} {})", parts, "bool", simpler=(literal("bool", True), literal("bool", False)))

    def leaf(self, type: Type, scope: Scope) -> Sql:
        return self.column(type, scope) if self.chance(0.75) else self.constant(type)

    def column(self, type: Type, scope: Scope) -> Sql:
        columns = scope.outer if scope.outer and self.chance(0.1) else scope.columns
        fitting = [column for column in columns if column.type == type]
        return self.random.choice(fitting).sql if fitting else self.constant(type)

    def constant(self, type: Type) -> Sql:
        if self.chance(0.04):
            return null(type)
        return literal(type, self.random.choice((EDGES if self.chance(self.edges) else ORDINARY)[type]))

    def aggregate(self, type: Type, scope: Scope) -> Sql:
        forms = self.usable(AGGREGATES.get(type, [])) + EXTREMES * (type != "bool")
        return self.filled(forms, type, scope.flat(), self.pick(1, 1, 2))

    def usable(self, forms: list[Form]) -> list[Form]:
        absent = NAMES.keys() - {"bool", *self.types}
        return [form for form in forms if absent.isdisjoint(form.operands)]

    def filled(self, forms: list[Form], type: Type | None, scope: Scope, depth: int) -> Sql:
        [form] = self.random.choices(forms, [form.weight for form in forms])
        shared = self.any_type()
        parts: list[Sql | str] = []
        for operand in form.operands:
            if operand == "again":
                parts.append(parts[0])
            elif operand == "listed":
                parts.append(self.constant(shared))
            else:
                name = {"same": type, "any": shared}.get(operand) or operand
                parts.append(self.operand(name, scope, depth - 1))
        simpler = (literal(type, ORDINARY[type][0]),) if type else ()
        return Sql(form.template, tuple(parts), type, form.spellings, simpler)

    def operand(self, name: str, scope: Scope, depth: int) -> Sql | str:
        if name in WORDS:
            return self.random.choice(WORDS[name])
        if name == "filter":
            condition = self.chance(0.15)
            return optional(" FILTER (WHERE {})", self.expression("bool", scope, 0)) if condition else NOTHING
        if name == "step":
            # Never a column: of two equal intervals, such as 1 month and 30 days, a DISTINCT may have kept either.
            return self.constant("interval")
        if name in ("small", "digits"):
            columns = [column.sql for column in scope.columns if column.holds == name]
            if columns and self.chance(0.6):
                return replace(self.random.choice(columns), type=None)
            return "'12'" if name == "digits" else self.pick("0", "1", "2", "3", "5", "(-1)", "(-2)")
        return self.expression(cast(Type, name), scope, depth)
