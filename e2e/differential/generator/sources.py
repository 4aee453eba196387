"""What stands after FROM: tables, subqueries, and their joins."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from random import Random

from .expressions import Column, Expressions, Scope
from .tables import COLUMNS, SMALL_NUMBERS
from .tree import Sql, Type, any_of, listed, sql
from .values import ORDINARY, literal
from .windows import sort_key

MAX_JOINED_ROWS = 2000
JOINS = ["JOIN", "JOIN", "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"]
# A name has one type wherever it stands, so that any two relations can be joined by it.
NAMES_BY_TYPE = {type: [name for name in COLUMNS if COLUMNS[name] == type] for type in ORDINARY}


@dataclass(frozen=True)
class Relation:
    """A query, or a name for one."""

    sql: Sql
    columns: dict[str, Type]
    most_rows: int


@dataclass(frozen=True)
class Source:
    """What stands after FROM."""

    sql: Sql
    columns: list[Column]
    # Those that `*` gives, and USING can name.
    visible: list[Column]
    # Rows that agree in these agree in everything.
    identity: list[Column]
    unique: bool
    most_rows: int


def _column(table: str, name: str, type: Type, holds: str = "") -> Column:
    return Column(Sql(f"{table}.{name}" if table else name, type=type), type, name, table, holds)


class Sources(Expressions):
    def __init__(self, random: Random, tables: dict[str, int]) -> None:
        super().__init__(random)
        self.tables = tables
        self.numbers = count()
        # A query is intricate in its expressions or in its shape. One that is both is mostly refused.
        self.depth, self.nesting = self.pick((3, 0), (2, 0), (2, 0), (2, 1), (1, 1), (1, 1), (1, 1), (1, 1), (1, 2))
        # What the next FROM must read.
        self.pending: list[tuple[str, Relation]] = []

    @abstractmethod
    def relation(self, types: list[Type], outer: Sequence[Column], nesting: int) -> Relation: ...

    def result_types(self) -> list[Type]:
        return ["bool" if self.chance(0.12) else self.any_type() for _ in range(self.random.randint(1, 3))]

    def names(self, types: list[Type]) -> dict[str, Type]:
        names: dict[str, Type] = {}
        for type in types:
            free = [name for name in NAMES_BY_TYPE[type] if name not in names]
            names[self.random.choice(free[:3]) if free else f"{type}_{len(names)}"] = type
        return names

    def sorted(self, relation: Relation, limit: str, keep: bool = False) -> Relation:
        keys = [self.pick(name, name, str(position)) for position, name in enumerate(relation.columns, 1)]
        self.random.shuffle(keys)
        ordered = sql("{} ORDER BY {}{}", relation.sql, listed(sort_key(self, key) for key in keys), limit)
        return replace(relation, sql=ordered if keep else replace(ordered, simpler=(relation.sql,)))

    def limit(self) -> str:
        return self.pick(*[" LIMIT 1", " LIMIT 2", " LIMIT 5"] * 3, " LIMIT 3 OFFSET 2", " OFFSET 1", " LIMIT 0")

    def scope(self, source: Source, outer: Sequence[Column], nesting: int) -> Scope:
        uses = Counter(column.name for column in source.visible)
        qualified = [column for column in source.columns if column.table]
        unambiguous = [column for column in source.visible if uses[column.name] == 1]
        merged = [column for column in unambiguous if not column.table]
        bare = [_column("", column.name, column.type) for column in unambiguous if self.chance(0.2)]
        return Scope(qualified + bare + merged * 3, outer, nesting)

    def match(self, left: Sequence[Column], right: Sequence[Column]) -> Sql:
        """A condition between two relations."""
        type = self.pick("int", self.any_type())
        if not all(any(column.type == type for column in side) for side in (left, right)):
            type = "int"
        sides = [self.column(type, Scope([column for column in side if column.table])) for side in (left, right)]
        operator = self.pick(*["="] * 9, "<", ">=", "<>", "IS NOT DISTINCT FROM")
        return Sql("({} {} {})", (sides[0], operator, sides[1]), "bool", simpler=(literal("bool", True),))

    def source(self, outer: Sequence[Column], nesting: int) -> Source:
        source = self.primary(nesting, bare=self.chance(0.2))
        for chance in (0.12 if outer or nesting < self.nesting or not nesting else 0.4, 0.3):
            if not (self.pending or self.chance(chance)) or source.most_rows > MAX_JOINED_ROWS / 10:
                break
            source = self.joined(source, nesting)
        return source

    def primary(self, nesting: int, bare: bool = False) -> Source:
        if self.pending:
            name, relation = self.pending.pop()
            return self.aliased(replace(relation, sql=sql(name)))
        if nesting and self.chance(0.25):
            return self.narrow((), nesting)
        if self.chance(0.04):
            return self.values()
        table = self.random.choices(list(self.tables), [1 + min(rows, 8) for rows in self.tables.values()])[0]
        alias = table if bare else f"r{next(self.numbers)}"
        columns = [
            _column(alias, name, type, "small" if name in SMALL_NUMBERS else name)
            for name, type in COLUMNS.items()
            if type in self.types or type == "bool"
        ]
        text = table if bare else f"{table} {alias}"
        # The small numbers count twice, since they match most often.
        return Source(sql(text), columns + columns[1:3], columns, columns[:1], True, self.tables[table])

    def narrow(self, outer: Sequence[Column], nesting: int) -> Source:
        """A subquery in FROM."""
        relation = self.relation(["int", *self.result_types()[:2]], outer, max(nesting - 1, 0))
        if self.chance(0.2):
            relation = self.sorted(relation, self.limit())
        return self.aliased(replace(relation, sql=sql("({})", relation.sql)))

    def values(self) -> Source:
        names = self.names(["int", self.any_type()])
        rows = [sql("({})", listed(map(self.constant, names.values()))) for _ in range(self.random.randint(1, 4))]
        return self.aliased(Relation(sql("(VALUES {})", any_of(rows)), names, len(rows)), f" ({', '.join(names)})")

    def aliased(self, relation: Relation, heading: str = "") -> Source:
        alias = f"r{next(self.numbers)}"
        columns = [_column(alias, name, type) for name, type in relation.columns.items()]
        return Source(
            sql("{} {}{}", relation.sql, alias, heading), columns, columns, columns, False, relation.most_rows
        )

    def joined(self, left: Source, nesting: int, narrow: bool = False) -> Source:
        kind = self.pick(*JOINS)
        style = self.pick(*["on"] * (3 if narrow else 10), *["using"] * 4, "natural", "natural", "cross", "lateral")
        if style == "lateral":
            right = self.narrow([column for column in left.columns if column.table], 0)
        else:
            right = self.narrow((), 0) if narrow or (style == "natural" and not self.pending) else self.primary(nesting)
        if left.most_rows * right.most_rows > MAX_JOINED_ROWS * 4:
            return left
        uses = Counter(column.name for column in left.visible)
        shared = [column for column in right.visible if column.name in uses]
        keys: list[Column] = []
        parts: tuple[Sql | str, ...] = (left.sql, kind, right.sql)
        if style == "lateral":
            template = "{} {} LATERAL {} ON true"
            parts = (left.sql, self.pick("JOIN", "LEFT JOIN"), right.sql)
        elif style == "cross":
            template = "{0} CROSS JOIN {2}"
        elif style == "natural" and not right.unique and all(uses[column.name] == 1 for column in shared):
            template, keys = "{} NATURAL {} {}", shared
        elif style == "using" and (keys := self.some([c for c in shared if uses[c.name] == 1], 1, self.pick(1, 1, 2))):
            template = f"{{}} {{}} {{}} USING ({', '.join(key.name for key in keys)})"
        else:
            condition = self.match(left.columns, right.columns)
            if self.chance(0.35):
                scope = Scope([c for c in left.columns + right.columns if c.table], (), nesting * self.chance(0.2))
                more = self.pick(
                    self.expression("bool", scope, self.pick(0, 1)), self.match(left.columns, right.columns)
                )
                condition = Sql(
                    "{} {} {}",
                    (condition, "AND" if kind == "FULL JOIN" else self.pick("AND", "AND", "OR"), more),
                    "bool",
                )
            template, parts = "{} {} {} ON {}", (*parts, condition)
        merged = {key.name: _column("", key.name, key.type) for key in keys}
        visible = [merged.get(column.name, column) for column in left.visible]
        visible += [column for column in right.visible if column.name not in merged]
        return Source(
            Sql(template, parts, simpler=(left.sql, right.sql)),
            left.columns + right.columns,
            visible,
            left.identity + right.identity,
            left.unique and right.unique,
            (left.most_rows + 1) * (right.most_rows + 1),
        )
