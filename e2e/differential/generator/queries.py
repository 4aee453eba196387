"""Random queries: what they select, how they group and combine it, and their subqueries."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from .expressions import Column, Scope
from .forms import LAST, LAST_AGGREGATES, WORDS
from .sources import Relation, Source, Sources
from .tree import NOTHING, Sql, Type, any_of, listed, optional, sql
from .values import ORDINARY, literal
from .windows import Windows, sort_key

SET_OPERATIONS = ["UNION", "UNION ALL", "UNION ALL", "INTERSECT", "INTERSECT ALL", "EXCEPT", "EXCEPT ALL"]


@dataclass(frozen=True)
class Query:
    sql: Sql
    ordered: bool = False


class Queries(Sources):
    def query(self) -> Query:
        definitions = [self.common_table() for _ in range(self.pick(*[0] * 20, 1, 1, 2))]
        shapes = [self.any_query] * 12 + [self.last_columns] * 3 + [self.star, self.totals, self.top_of_ordered]
        query = self.random.choice(shapes)()
        if not definitions:
            return query
        recursive = "RECURSIVE " * any(recurs for _, recurs in definitions)
        tables = listed(definition for definition, _ in definitions)
        return replace(query, sql=Sql("WITH {}{} {}", (recursive, tables, query.sql), simpler=(query.sql,)))

    def any_query(self) -> Query:
        relation = self.relation(self.result_types(), (), self.nesting, top=True)
        if self.chance(0.25):
            return Query(self.sorted(relation, self.limit() if self.chance(0.6) else "").sql, ordered=True)
        return Query(relation.sql)

    def last_columns(self) -> Query:
        """One with columns that are inexact or can fail, or in an order that its columns do not show."""
        source = self.source((), self.nesting)
        scope = self.scope(source, (), 0)
        where = self.where(source, (), self.nesting)
        key = self.random.choice(source.columns).sql
        if self.chance(0.25):
            total = self.filled(self.usable(LAST_AGGREGATES), None, scope, 1)
            return Query(sql("SELECT {}, {} AS v FROM {}{} GROUP BY 1", key, total, source.sql, where))
        if self.chance(0.3):
            order = self.order(source, self.filled_or_column(scope))
            limit = self.pick("", self.limit())
            return Query(sql("SELECT {} AS v FROM {}{} ORDER BY {}{}", key, source.sql, where, order, limit), True)
        if self.chance(0.1):
            share = self.pick("percent_rank()", "cume_dist()")
            return Query(sql("SELECT {1}, {0} OVER (ORDER BY {1}) AS v FROM {2}{3}", share, key, source.sql, where))
        value = self.filled(self.usable(LAST), None, scope, self.pick(1, 1, 2))
        return Query(sql("SELECT {}, {} AS v FROM {}{}", key, value, source.sql, where))

    def star(self) -> Query:
        source = self.joined(self.narrow((), self.nesting), self.nesting, narrow=True)
        if self.chance(0.3):
            source = self.joined(source, 0, narrow=True)
        # PostgreSQL would put the columns of USING first.
        every = Sql("*", spellings=dict.fromkeys(["postgres", "exact"], listed(c.sql for c in source.visible).spelt()))
        star = self.pick(every, every, every, sql(f"{self.random.choice(source.identity).table}.*"))
        return Query(sql("SELECT {} FROM {}{}", star, source.sql, self.where(source, (), 0)))

    def totals(self) -> Query:
        """One that statistics alone may answer."""
        source = self.source((), 0)
        totals = [sql("{} AS v{}", self.aggregate(self.any_type(), Scope(source.columns)), str(n)) for n in range(2)]
        where = self.pick(NOTHING, NOTHING, self.where(source, (), self.nesting))
        return Query(sql("SELECT {} FROM {}{}", self.pick(any_of(totals), sql("count(*)")), source.sql, where))

    def count_of_join(self) -> Query:
        return Query(sql("SELECT count(*) FROM {}", self.joined(self.primary(0), 0).sql))

    def top_of_ordered(self) -> Query:
        inner = self.sorted(self.relation(self.result_types(), (), 0), "", keep=True)
        names = ", ".join(self.some(list(inner.columns), 1, 2))
        return Query(sql("SELECT {} FROM ({}) q{}", self.pick("*", names), inner.sql, self.limit()))

    def partition(self) -> tuple[Sql, Sql]:
        """A query without WHERE, and a condition for it."""
        source = self.source((), self.nesting)
        columns = listed(sql("{} AS v{}", column.sql, str(n)) for n, column in enumerate(source.identity))
        condition = self.expression("bool", self.scope(source, (), self.nesting), self.depth)
        return sql("SELECT {} FROM {}", columns, source.sql), condition

    def common_table(self) -> tuple[Sql, bool]:
        """Its definition, and whether that is recursive."""
        name = f"c{next(self.numbers)}"
        if recursive := self.chance(0.15):
            union, last = self.pick("UNION", "UNION ALL"), self.pick("3", "6")
            step = f"SELECT k + 1, {self.pick('g', 'g + k', 'k % 2')} FROM {name} WHERE k < {last}"
            start = f"SELECT id AS k, g FROM {self.pick(*self.tables)} WHERE id < 3"
            relation = Relation(sql(f"{name} AS ({start} {union} {step})"), {"k": "int", "g": "int"}, 18)
        else:
            body = self.relation(self.result_types(), (), max(self.nesting - 1, 0))
            names = self.names(list(body.columns.values())) if self.chance(0.3) else body.columns
            heading = name if names is body.columns else f"{name} ({', '.join(names)})"
            relation = Relation(sql("{} AS ({})", heading, body.sql), names, body.most_rows)
        self.pending += [(name, relation)] * self.pick(1, 2)
        return relation.sql, recursive

    def relation(self, types: list[Type], outer: Sequence[Column], nesting: int, top: bool = False) -> Relation:
        if self.chance(0.12 if top else 0.04):
            return self.set_operation(types, outer, max(nesting - 1, 0))
        source = self.source(outer, nesting)
        outer = [column for column in outer if all(column.table != own.table for own in source.columns)]
        where, scope = self.where(source, outer, nesting), self.scope(source, outer, nesting)
        identity, unique, rows, rest = source.identity, source.unique, source.most_rows, NOTHING
        style = self.pick(
            *["plain"] * 8, *["grouped"] * 4, *["window"] * (1 if outer else 3), "distinct", "distinct on"
        )
        if style == "grouped":
            rest, scope, identity = self.grouped(types, scope)
            unique = True
        first: Sql | None = None
        if identity and (style == "window" or (style == "grouped" and self.chance(0.1))):
            windows = Windows(self, scope.flat(), identity)
            # Two numberings of equal rows could pair up in more than one way.
            functions = [windows.function((unique or not n) and self.chance(0.5)) for n in range(self.pick(1, 1, 2))]
            scope = replace(scope, columns=[*scope.columns, *functions * (len(scope.columns) // 2 + 1)])
            rest = sql("{}{}", rest, windows.clause())
            first = next((function.sql for function in functions if function.type == types[0]), None)
        prefix = optional("DISTINCT ") if style == "distinct" else NOTHING
        if style == "distinct on":
            key = self.random.choice([column for column in source.columns if column.table]).sql
            prefix, rest = sql("DISTINCT ON ({}) ", key), sql(" ORDER BY {}", self.order(source, key))
        names = self.names(types)
        values = [
            self.expression(type, scope, self.pick(0, self.depth) if top else self.pick(0, 0, 1)) for type in types
        ]
        items = [
            sql("{} AS {}", value, name) for value, name in zip([first or values[0], *values[1:]], names, strict=True)
        ]
        select = sql("SELECT {}{} FROM {}{}{}", prefix, any_of(items), source.sql, where, rest)
        if style == "distinct on":
            select = sql("SELECT * FROM ({}) d", select)
        return Relation(select, names, rows + 1)

    def set_operation(self, types: list[Type], outer: Sequence[Column], nesting: int) -> Relation:
        left, right = self.relation(types, outer, nesting), self.relation(types, outer, 0)
        # Without brackets, a chain goes by the operators' precedence.
        parts = (left.sql, self.pick(*SET_OPERATIONS), right.sql)
        both = Sql(self.pick("{} {} {}", "({}) {} ({})"), parts, simpler=(left.sql, right.sql))
        return Relation(both, left.columns, left.most_rows + right.most_rows)

    def grouped(self, types: list[Type], scope: Scope) -> tuple[Sql, Scope, list[Column]]:
        """GROUP BY and HAVING, what can be selected after them, and the keys if they tell its rows apart."""
        keys = self.some([column for column in scope.columns if column.table], 0, 2)
        if keys and self.chance(0.15):
            keys = [Column(Sql("coalesce({}, {})", (keys[0].sql, self.constant(keys[0].type))), keys[0].type)]
        totals = [Column(self.aggregate(type, scope), type) for type in [*types, self.any_type()]]
        grouping = self.pick(*["{}"] * 7, "ROLLUP ({})", "CUBE ({})", "GROUPING SETS (({}), ())")
        if keys and grouping != "{}":
            totals.append(Column(Sql("grouping({})", (sql("{}", keys[0].sql),), "int"), "int"))
        after = replace(scope, columns=keys + totals)
        clause = sql(f" GROUP BY {grouping}", listed(sql("{}", key.sql) for key in keys)) if keys else NOTHING
        having = (
            optional(" HAVING {}", self.expression("bool", after, self.pick(0, 1))) if self.chance(0.3) else NOTHING
        )
        return sql("{}{}", clause, having), after, keys if grouping == "{}" else []

    def order(self, source: Source, first: Sql) -> Sql:
        return listed(sort_key(self, key) for key in [first, *(c.sql for c in source.identity if c.sql != first)])

    def filled_or_column(self, scope: Scope) -> Sql:
        column = self.random.choice([column for column in scope.columns if column.table])
        other = self.expression(column.type, replace(scope, nesting=self.nesting), 1)
        return self.pick(column.sql, Sql("coalesce({}, {})", (other, column.sql), column.type))

    def where(self, source: Source, outer: Sequence[Column], nesting: int) -> Sql:
        scope = self.scope(source, outer, nesting)
        tests = [self.match(outer, source.columns)] if outer else []
        if self.chance(0.3 if outer else 0.6 if nesting else 0.45):
            tests.append(self.expression("bool", scope, self.random.randint(0, self.depth)))
        if not tests:
            return NOTHING
        both = Sql(f"{{}} {self.pick(*['AND'] * 7, 'OR')} {{}}", tuple(tests), "bool")
        return optional(" WHERE {}", both if len(tests) == 2 else tests[0])

    def subquery(self, type: Type, scope: Scope) -> Sql:
        outer = [column for column in scope.columns if column.table] if self.chance(0.55) else []
        nesting, simpler = scope.nesting - 1, (literal(type, ORDINARY[type][0]),)
        if type != "bool":
            return Sql("({})", (self.one_value(type, outer, nesting),), type, simpler=simpler)
        compared, operator = self.any_type(), self.pick(*WORDS["compare"])
        left, negated = self.expression(compared, scope.flat(), self.pick(0, 0, 0, 1)), self.pick("", "NOT ")
        kind = self.pick("in", "in", "in", "exists", "exists", "quantified", "scalar", "scalar")
        if kind == "scalar":
            return Sql(
                "({} {} ({}))", (left, operator, self.one_value(compared, outer, nesting)), type, simpler=simpler
            )
        if self.chance(0.12):
            inner = self.one_value(compared, outer, nesting)
        else:
            inner = self.relation([compared], outer, nesting).sql
        if kind == "exists":
            return Sql("({}EXISTS ({}))", (negated, inner), type, simpler=simpler)
        test = f"{negated}IN" if kind == "in" else f"{operator} {self.pick('ANY', 'ALL')}"
        return Sql("({} {} ({}))", (left, test, inner), type, simpler=simpler)

    def one_value(self, type: Type, outer: Sequence[Column], nesting: int) -> Sql:
        if self.chance(0.1 if outer else 0.25):
            return self.sorted(
                self.relation([type], outer, nesting), self.pick(" LIMIT 1", " LIMIT 1 OFFSET 1"), True
            ).sql
        source = self.source(outer, nesting)
        outer = [column for column in outer if all(column.table != own.table for own in source.columns)]
        after = Scope([Column(self.aggregate(type, Scope(source.columns)), type)])
        value = after.columns[0].sql
        if self.chance(0.25):
            value = Sql("coalesce({}, {})", (self.expression(type, after, 1), value), type)
        having = optional(" HAVING count(*) {} {}", self.pick(*WORDS["compare"]), self.pick("0", "1", "2"))
        where = self.where(source, outer, nesting)
        return sql("SELECT {} FROM {}{}{}", value, source.sql, where, having if self.chance(0.1) else NOTHING)
