"""Window functions, their frames, and named windows."""

from dataclasses import dataclass

from .expressions import Column, Expressions, Scope
from .tree import NOTHING, Sql, Type, listed, optional, sql

BOUNDS = ["UNBOUNDED PRECEDING", "{2} PRECEDING", "{1} PRECEDING", "CURRENT ROW", "{1} FOLLOWING", "{2} FOLLOWING"]
DISTANCES: dict[Type, tuple[str, str]] = {
    "int": ("1", "3"),
    "float": ("1", "3"),
    "date": ("INTERVAL '1 day'", "INTERVAL '1 month'"),
    "timestamp": ("INTERVAL '2 hours'", "INTERVAL '9 days'"),
    "timestamptz": ("INTERVAL '2 hours'", "INTERVAL '9 days'"),
}


def sort_key(make: Expressions, key: Sql | str) -> Sql:
    return sql("{}{}", key, make.pick("", "", "", " DESC", " DESC", " NULLS FIRST", " DESC NULLS LAST"))


@dataclass
class Windows:
    """Those of one SELECT."""

    make: Expressions
    scope: Scope
    # Rows that agree in these agree in everything.
    identity: list[Column]

    def __post_init__(self) -> None:
        self.definitions: list[Sql] = []

    def clause(self) -> Sql:
        return optional(" WINDOW {}", listed(self.definitions)) if self.definitions else NOTHING

    def function(self, by_position: bool) -> Column:
        """One that goes by position tells peers apart, and so gets a total order."""
        make, type = self.make, self.make.any_type()
        key = make.random.choice(self.scope.columns)
        order = [sort_key(make, key.sql)]
        value = make.expression(type, self.scope, make.pick(0, 0, 1))
        frame = ""
        if by_position:
            order += [sort_key(make, column.sql) for column in self.identity if column != key]
            call = make.pick(
                Sql("row_number()", type="int"),
                Sql("ntile({})", (make.pick("2", "3", "50"),), "int"),
                Sql("{}({})", (make.pick("lag", "lead"), value), type),
                Sql(
                    "{}({}, {}, {})",
                    (make.pick("lag", "lead"), value, make.pick("0", "2", "-1"), make.constant(type)),
                    type,
                ),
                None,
                None,
                None,
            )
            if not call:
                picked = Sql(make.pick("first_value({})", "last_value({})", "nth_value({}, 2)"), (value,), type)
                call = make.pick(picked, self.aggregate(type, value))
                frame = make.pick("", self.frame("ROWS", ("1", "2")), self.frame("ROWS", ("0", "3")))
        elif make.chance(0.3):
            call = Sql(make.pick("rank()", "dense_rank()"), type="int")
        else:
            call = self.aggregate(type, value)
            if make.chance(0.3):
                order = []
            elif make.chance(0.3):
                frame = self.frame("GROUPS", ("1", "2"))
            elif key.type in DISTANCES and make.chance(0.5):
                frame = self.frame("RANGE", DISTANCES[key.type])
        assert call.type
        # PostgreSQL's sum of integers is a decimal, which would divide otherwise.
        narrowed = call.type == "int" and call.parts[:1] == ("sum",)
        over = self.over(order, frame)
        window = Sql(
            "{} OVER {}",
            (sql("{}", call), over),
            call.type,
            {"postgres": "CAST({} OVER {} AS BIGINT)"} if narrowed else {},
        )
        return Column(window, call.type)

    def aggregate(self, type: Type, value: Sql) -> Sql:
        name = self.make.pick("count", "min", "max", *["sum"] * 3 * (type in ("int", "float", "decimal")))
        argument = self.make.pick(sql("*"), value) if name == "count" else value
        parts = (name, argument, self.make.operand("filter", self.scope, 0))
        return Sql("{}({}){}", parts, "int" if name == "count" else type)

    def frame(self, unit: str, distances: tuple[str, str]) -> str:
        bounds = [bound.format("", *distances) for bound in BOUNDS] + ["UNBOUNDED FOLLOWING"]
        start = self.make.random.randrange(len(bounds) - 1)
        end = self.make.random.randrange(max(start, 1), len(bounds))
        return f" {unit} BETWEEN {bounds[start]} AND {bounds[end]}"

    def over(self, order: list[Sql], frame: str) -> Sql:
        keys = [column.sql for column in self.make.some(self.scope.columns, 0, self.make.pick(1, 1, 2))]
        partition = optional("PARTITION BY {}", listed(keys)) if keys else NOTHING
        ordering = sql(" ORDER BY {}", listed(order)) if order else NOTHING
        whole = sql("({}{}{})", partition, ordering, frame)
        style = self.make.pick(*["inline"] * 6, "named", "adds order", "adds frame", "chained")
        if style == "named":
            named = sql("{}", self.define(whole))
        elif style == "adds order":
            named = sql("({}{}{})", self.define(sql("({})", partition)), ordering, frame)
        elif style == "adds frame":
            named = sql("({}{})", self.define(sql("({}{})", partition, ordering)), frame)
        elif style == "chained":
            named = sql("{}", self.define(sql("({}{}{})", self.define(sql("({})", partition)), ordering, frame)))
        else:
            return whole
        return Sql("{}", (named,), simpler=(whole,))

    def define(self, window: Sql) -> str:
        name = f"w{len(self.definitions)}"
        self.definitions.append(sql("{} AS {}", name, window))
        return name
