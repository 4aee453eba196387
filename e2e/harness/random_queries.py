"""Random queries with one right answer. Every relation has the same columns, so any can feed any other."""

from dataclasses import dataclass
from random import Random

COLUMNS = ["id", "k", "g", "s", "v"]
NUMBERS = ["id", "k", "g", "v"]
ALL = ", ".join(COLUMNS)
MAX_JOINED_ROWS = 100_000


@dataclass(frozen=True)
class Relation:
    sql: str
    most_rows: int


class Queries:
    def __init__(self, random: Random, tables: dict[str, int]) -> None:
        self.random, self.tables = random, tables

    def query(self) -> tuple[str, bool]:
        """The SQL, and whether the order of its rows counts."""
        source = self.relation(self.random.randint(1, 3)).sql
        return self.random.choice(
            [
                (f"SELECT * FROM {source} t", False),
                (f"SELECT * FROM {source} t ORDER BY {self.total_order()}", True),
                (f"SELECT * FROM {source} t ORDER BY {self.total_order()} {self.limit()}", True),
                (f"SELECT count(*), sum(v), count(DISTINCT k), min(s) FROM {source} t", False),
                (f"SELECT count(*) FROM (SELECT * FROM {source} t {self.limit()})", False),
            ]
        )

    def many_joins(self) -> tuple[str, bool]:
        """Three to six tables in one FROM, and subqueries that test them: work for the optimizer's rules."""
        names = [f"t{number}" for number in range(self.random.randint(3, 6))]
        sql = f"{self.joinable()} {names[0]}"
        for number, name in enumerate(names[1:], 1):
            kind = self.pick(*["INNER"] * 6, "LEFT", "RIGHT")
            sql += f" {kind} JOIN {self.joinable()} {name} ON {self.lookup(names[:number], name)}"
        tests = [self.predicate(name) for name in self.some(names, 2)]
        for _ in range(self.random.randrange(3)):
            source = f"FROM {self.joinable()} r WHERE"
            tests.append(
                self.pick(
                    f"{self.pick('', '', 'NOT')} EXISTS (SELECT 1 {source} {self.lookup(names, 'r')})",
                    f"{self.number_of(names)} IN (SELECT {self.number_of(['r'])} {source} {self.predicate('r')})",
                    f"{self.number_of(names)} <= (SELECT max(r.v) {source} r.id = {self.number_of(names)})",
                )
            )
        columns = ", ".join(f"{self.pick(*names)}.{name}" for name in self.some(COLUMNS, 5)) or "count(*)"
        return f"SELECT {columns} FROM {sql} WHERE {' AND '.join(tests) or 'true'}", False

    def repeated_aggregate(self) -> tuple[str, bool]:
        """A CTE that is used twice."""
        totals = self.aggregated(self.relation(self.random.randrange(2)).sql)
        combine = self.random.choice([self.joined, self.with_subquery, self.set_operation])
        other = self.pick("c", f"({self.aggregated('c')})", f"({self.windowed('c')})")
        return f"WITH c AS ({totals}) {combine('(FROM c)', f'(SELECT * FROM {other} o)')}", False

    def joinable(self) -> str:
        """A relation with one row for each id."""
        table = self.pick(*self.tables, *[max(self.tables, key=self.tables.__getitem__)] * 4)
        key = self.pick("id", "k", "v")
        totals = "min(k) AS k, count(*) AS g, max(s) AS s, sum(v) AS v"
        grouped = f"(SELECT t.{key} AS id, {totals} FROM {table} t GROUP BY t.{key})"
        test = self.pick(self.predicate("t"), f"t.id < {self.random.randint(1, 9)}")
        return self.pick(table, table, f"(SELECT * FROM {table} t WHERE {test})", grouped)

    def number_of(self, names: list[str]) -> str:
        return f"{self.pick(*names)}.{self.pick(*NUMBERS)}"

    def lookup(self, earlier: list[str], name: str) -> str:
        """Each earlier row finds one partner at most, so that the result stays small."""
        more = f"AND {self.number_of(earlier)} {self.pick('=', '=', '<>', '<=')} {self.number_of([name])}"
        return f"{self.number_of(earlier)} = {name}.id {self.pick('', '', more)}"

    def relation(self, depth: int) -> Relation:
        if depth == 0:
            name = self.pick(*self.tables)
            return Relation(f"(SELECT {ALL} FROM {name})", self.tables[name])
        source, other = self.relation(depth - 1), self.relation(self.random.randrange(depth))
        unary = [self.filtered, self.aggregated, self.windowed, self.limited]
        binary = [self.joined, self.joined, self.with_subquery] * (source.most_rows * other.most_rows < MAX_JOINED_ROWS)
        if self.random.random() < 0.45:
            return Relation(f"({self.random.choice(unary)(source.sql)})", 3 * source.most_rows + 1)
        combine = self.random.choice([*binary, self.set_operation])
        rows = source.most_rows + other.most_rows + (combine == self.joined) * source.most_rows * other.most_rows
        return Relation(f"({combine(source.sql, other.sql)})", rows)

    def pick(self, *choices: str) -> str:
        return self.random.choice(choices)

    def some(self, columns: list[str], most: int) -> list[str]:
        return self.random.sample(columns, self.random.randint(0, most))

    def total_order(self) -> str:
        keys = self.random.sample(COLUMNS, len(COLUMNS)) if self.random.random() < 0.7 else COLUMNS
        return ", ".join(f"{key} {self.pick('', '', 'DESC', 'NULLS FIRST')}" for key in keys)

    def limit(self) -> str:
        return f"LIMIT {self.pick('0', '1', '5', '5', '40')} {self.pick('', '', 'OFFSET 3')}"

    def predicate(self, table: str) -> str:
        column, number = f"{table}.{self.pick(*NUMBERS)}", self.random.randrange(6)
        return self.pick(
            f"{column} {self.pick('=', '<>', '>', '<=')} {number}",
            f"{column} IS {self.pick('', 'NOT')} NULL",
            f"{column} % 3 <> 1",
            f"{column} = {table}.{self.pick(*NUMBERS)}",
            f"{table}.s {self.pick('=', '>=')} 'b'",
            f"({column} IN (1, 2, 5) OR {table}.s LIKE 'a%')",
        )

    def filtered(self, source: str) -> str:
        return f"SELECT {self.pick('', '', 'DISTINCT')} * FROM {source} t WHERE {self.predicate('t')}"

    def limited(self, source: str) -> str:
        return f"SELECT * FROM {source} t ORDER BY {self.total_order()} {self.limit()}"

    def aggregated(self, source: str) -> str:
        keys = self.some(["k", "g", "s"], 2)

        def column(name: str) -> str:
            if name in keys or name == "s":
                return name if name in keys else self.pick("min(s)", "max(s)", "string_agg(DISTINCT s, '' ORDER BY s)")
            of = self.pick(*NUMBERS)
            return self.pick(
                "count(*)",
                f"count(DISTINCT {of})",
                f"{self.pick('sum', 'min', 'max', 'count', 'bit_xor')}({of})",
                f"sum({of}) FILTER (WHERE {self.predicate('t')})",
                f"floor(avg({of}))::BIGINT",
                f"first_value({of} ORDER BY {self.total_order()})",
            )

        grouping = self.pick("{}", "{}", "{}", "ROLLUP ({})").format(", ".join(keys))
        columns = ", ".join(f"{column(name)} AS {name}_" for name in COLUMNS)
        having = self.pick("", "", "HAVING count(*) > 1")
        return self.renamed(f"SELECT {columns} FROM {source} t {f'GROUP BY {grouping}' if keys else ''} {having}")

    def renamed(self, sql: str) -> str:
        return f"SELECT {', '.join(f'{name}_ AS {name}' for name in COLUMNS)} FROM ({sql})"

    def windowed(self, source: str) -> str:
        def window() -> str:
            keys = self.some(COLUMNS, 2)
            by, total = f"PARTITION BY {', '.join(keys)}" if keys else "", self.total_order()
            return self.pick(
                f"{self.pick('rank()', 'dense_rank()', 'sum(v)')} OVER ({by} ORDER BY {self.pick(*COLUMNS)})",
                f"{self.pick('count(*)', 'max(k)', 'count(*) FILTER (WHERE v > 2)')} OVER ({by})",
                f"{self.pick('lead(v)', 'lag(v) IGNORE NULLS', 'nth_value(v, 2)')} OVER ({by} ORDER BY {total})",
                f"{self.pick('row_number()', 'lag(v)', 'ntile(3)')} OVER ({by} ORDER BY {total})::BIGINT",
                f"sum(v) OVER ({by} ORDER BY {total} ROWS BETWEEN 2 PRECEDING AND 1 FOLLOWING)",
            )

        # Two numberings of equal rows could pair up in more than one way.
        second = self.pick("id", f"count(*) OVER (PARTITION BY {self.pick(*COLUMNS)})")
        columns = f"{second} AS id_, k AS k_, g AS g_, s AS s_, ({window()})::BIGINT AS v_"
        where = self.pick("", f"WHERE {self.predicate('t')}")
        return self.renamed(f"SELECT {columns} FROM {source} t {where}")

    def match(self) -> str:
        key = self.pick(*COLUMNS)
        equal = f"l.{key} = r.{key}"
        return self.pick(
            equal,
            equal,
            "l.k = r.id",
            f"{equal} AND l.g = r.g",
            f"{equal} AND l.v < r.v",
            f"{equal} AND {self.predicate(self.pick('l', 'r'))}",
            f"(l.{key} IS NOT DISTINCT FROM r.{key})",
            "l.k > r.id",
        )

    def joined(self, left: str, right: str) -> str:
        kind = self.pick(
            "INNER", "LEFT", "RIGHT", "FULL", "LEFT SEMI", "LEFT ANTI", "RIGHT SEMI", "RIGHT ANTI", "CROSS"
        )
        sides = [kind[0].lower()] if " " in kind else ["l", "r"]
        columns = ", ".join(f"{self.pick(*sides)}.{name}" for name in COLUMNS)
        return f"SELECT {columns} FROM {left} l {kind} JOIN {right} r {'' if kind == 'CROSS' else 'ON ' + self.match()}"

    def with_subquery(self, outer: str, inner: str) -> str:
        column, negated = self.pick(*NUMBERS), self.pick("", "NOT")
        scalar = self.pick(
            f"(SELECT {self.pick('max', 'min', 'count')}({column}) FROM {inner} r)",
            f"(SELECT {column} FROM {inner} r ORDER BY 1 LIMIT 1)",
            f"(SELECT {column} FROM {inner} r WHERE r.id < 2)",
            f"(SELECT {self.pick('max', 'count')}(r.{column}) FROM {inner} r WHERE r.g = l.g)",
        )
        condition = self.pick(
            f"l.k {negated} IN (SELECT {column} FROM {inner} r)",
            f"{negated} EXISTS (SELECT 1 FROM {inner} r WHERE {self.match()})",
            f"{self.predicate('l')} OR EXISTS (SELECT 1 FROM {inner} r WHERE l.k = r.{column})",
            f"l.v >= {scalar}",
        )
        return self.pick(
            *[f"SELECT * FROM {outer} l WHERE {condition}"] * 3,
            self.renamed(f"SELECT id AS id_, k AS k_, g AS g_, s AS s_, v + {scalar} AS v_ FROM {outer} l"),
        )

    def set_operation(self, left: str, right: str) -> str:
        operator = self.pick("UNION", "UNION ALL", "UNION ALL", "INTERSECT", "EXCEPT")
        return f"SELECT * FROM {left} l {operator} SELECT * FROM {right} r"
