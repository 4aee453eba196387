"""The expressions, by the type that they give.

In a form, `{int}` and the like are operands of that type, `{same}` is one of the form's own type, and every `{any}` is
of one type. `{listed}` is a constant of that type, and `{again}` repeats the first operand. `{small}` is a small
integer, `{step}` an interval to add, `{digits}` a text that holds a number, and the
rest are in WORDS. Another engine's spelling has the same meaning, and takes the operands by their positions.
"""

import re
from dataclasses import dataclass

from .tree import Dialect, Type
from .values import EDGES, LONG, ORDINARY, ZONES, quoted


@dataclass(frozen=True)
class Form:
    template: str
    operands: list[str]
    spellings: dict[Dialect, str]
    weight: float


def form(
    template: str, weight: float = 1, oracles: str = "", postgres: str = "", duckdb: str = "", exact: str = ""
) -> Form:
    spellings: dict[Dialect, str] = {
        "postgres": postgres or oracles,
        "duckdb": duckdb or oracles,
        "exact": exact or postgres or oracles,
    }
    hole = re.compile(r"\{(\w+)\}")
    given = {dialect: spelling for dialect, spelling in spellings.items() if spelling}
    return Form(hole.sub("{}", template), hole.findall(template), given, weight)


def _texts(*texts: object) -> list[str]:
    return [quoted(text) for text in texts]


WORDS = {
    "compare": ["=", "=", "<>", "<", "<=", ">", ">="],
    "not": ["", "NOT "],
    "connective": ["AND", "OR"],
    "sign": ["+", "-"],
    "count": ["0", "1", "2", "3"],
    "positive": ["1", "2", "3"],
    "fraction": ["0.1", "2.5", "2.7", "1.0", "-0.05", "19.99"],
    "zone": _texts(*ZONES),
    "date_field": ["year", "quarter", "month", "week", "day", "dow", "doy", "isodow", "isoyear"],
    "time_field": ["year", "month", "day", "dow", "hour", "hour", "minute"],
    "unit": _texts("year", "quarter", "month", "week", "day", "day", "hour", "minute", "second"),
    "hours": _texts("1 hour", "36 hours", "90 minutes", "1 second", "1 day 2 hours", "1.5 days"),
    "stride": _texts("15 minutes", "1 hour", "1 day", "7 days"),
    "day": _texts(*ORDINARY["date"], "2024-03-10", "9999-12-31"),
    "time": _texts(*ORDINARY["timestamp"], *EDGES["timestamp"]),
    "offset_time": _texts("2024-01-01 09:00:00+09:00", "2024-01-01T00:00:00Z", "2024-11-03 01:30:00-05:00"),
    "date_pattern": _texts("YYYY-MM-DD", "YYYY-MM", "DD/MM/YY", "Mon DD, YYYY", "FMMonth", "Dy", "IYYY-IW", 'YYYY"Q"Q'),
    "time_pattern": _texts("YYYY-MM-DD HH24:MI:SS", "HH12:MI AM", "YYYYMMDD", "HH24:MI:SS.MS", "Day", "DDD"),
    "like": _texts(
        "a%", "%b", "%l%", "_", "a_c", "%", "", "h%", "a\\%", "a\\_c", "%\\\\%", "é", "___", "a%b", f"{LONG}%"
    ),
    "similar": _texts("H%", "a_c", "(a|b)%", "[a-c]+", "a.c", "a", "%(b|d)", "ab*", "_{2}", "a|ab", "%"),
    "regex": _texts(
        "^a",
        "b$",
        "^a$",
        "a|b",
        "^(a|ab)$",
        "a\\\\b",
        "a\\.c",
        "^a_c$",
        "l+o",
        "[0-9]+",
        "^.$",
        "a.c",
        "",
        "^h",
        ".*",
        "^$",
        "É",
    ),
    "separator": _texts(",", " ", "b", "ll"),
    "trimmed": ["BOTH", "LEADING", "TRAILING"],
    "truth": ["TRUE", "FALSE", "UNKNOWN"],
    "extreme": ["greatest", "least"],
}

OF_ANY_TYPE = [
    form("CASE WHEN {bool} THEN {same} ELSE {same} END"),
    form("CASE WHEN {bool} THEN {same} WHEN {bool} THEN {same} END", 0.4),
    form("CASE {any} WHEN {any} THEN {same} ELSE {same} END", 0.4),
    form("coalesce({same}, {same})"),
    form("nullif({same}, {same})", 0.5),
    form("{extreme}({same}, {same})", 0.5),
]

# Each is drawn only for a query that has all of its types.
FORMS: dict[Type, list[Form]] = {
    "bool": [
        form("({any} {compare} {any})", 14),
        form("({bool} AND {bool})", 3),
        form("({bool} OR {bool})", 4),
        form("(NOT {bool})", 2),
        form("({bool} OR {bool} AND NOT {bool})", 0.5),
        form("(NOT {any} {compare} {any} {connective} {bool})", 0.5),
        form("({any} {compare} {any} IS {not}NULL)", 0.3),
        form("({bool} IS {not}DISTINCT FROM {bool} {connective} {bool})", 0.5),
        form("({any} {not}BETWEEN {any} AND {any} {connective} {bool})", 0.3),
        form("({text} || {text} {not}LIKE 'a' || '%')", 0.3),
        form("({any} IS {not}NULL)", 2),
        form("({bool} IS {not}{truth})"),
        form("({any} IS {not}DISTINCT FROM {any})"),
        form("({any} {not}BETWEEN {any} AND {any})", 1.5),
        form("({any} {not}IN ({any}, {any}))"),
        form("({any} {not}IN ({listed}, {listed}, {listed}, {listed}))", 1.5),
        form("({any} {not}IN ({listed}, NULL))", 0.5),
        form("({any} {not}IN ({listed}, {listed}) {connective} {again} {not}IN ({listed}, {listed}))"),
        form("({any} {compare} {listed} {connective} {again} {compare} {listed})", 2),
        form("(({int}, {any}) {compare} ({int}, {any}))", 0.2),
        form("({int} {compare} {float})", 2),
        form("({int} {compare} {decimal})", 2),
        form("({decimal} {compare} {float})"),
        form("({decimal} {compare} {fraction})", 2),
        form("(CAST({decimal} AS DECIMAL(30, 1)) {compare} CAST('{fraction}' AS DECIMAL(30, 1)))"),
        form("(CAST({decimal} AS BIGINT) {compare} {count})", oracles="(trunc({}) {} {})"),
        form("(CAST({digits} AS INT) {compare} {small})"),
        form("(CAST({timestamp} AS DATE) {compare} {day})"),
        form("(CAST({timestamptz} AS DATE) {compare} {day})"),
        form("(extract(year FROM {date}) {compare} 2024)"),
        form("(extract(year FROM {timestamptz}) {compare} 2024)"),
        form("(floor({float}) {compare} {small})"),
        form("({small} {compare} {fraction})", 0.5),
        form("({small} {compare} '{count}')", 0.3),
        form("({date} {compare} {timestamp})", 2),
        form("({date} {compare} {timestamptz})", 2),
        form("({timestamp} {compare} {timestamptz})", 3),
        form("({date} {compare} {day})", 2),
        form("({timestamp} {compare} {time})", 2),
        form("({timestamp} {not}BETWEEN {day} AND {day})"),
        form("({timestamptz} {compare} {time})", 2),
        form("({timestamptz} {compare} {offset_time})"),
        form("({text} {not}LIKE {like})", 4, duckdb="({} {}LIKE {} ESCAPE '\\')"),
        form("({text} {not}ILIKE {like})", 2, duckdb="({} {}ILIKE {} ESCAPE '\\')"),
        form("({text} LIKE (replace({text}, '\\', '') || '%'))", 0.5),
        form("({text} {not}SIMILAR TO {similar})", 2),
        form("({text} ~ {regex})", 2, duckdb="regexp_matches({}, {})"),
        form("({text} !~ {regex})", duckdb="(NOT regexp_matches({}, {}))"),
        form("({text} ~* {regex})", duckdb="regexp_matches({}, {}, 'i')"),
        form("starts_with({text}, {text})"),
    ],
    "int": [
        form("({int} {sign} {int})", 4, exact="(CAST({} AS NUMERIC) {} {})"),
        form("({int} * {int})", 2, exact="(CAST({} AS NUMERIC) * {})"),
        form("({int} / nullif({int}, 0))", 1.5, exact="div({}, nullif({}, 0))"),
        form("({int} % nullif({int}, 0))"),
        form("(- {int})", exact="(- CAST({} AS NUMERIC))"),
        form("abs({int})", exact="abs(CAST({} AS NUMERIC))"),
        form("({small} & {small})", 0.3),
        form("({small} | {small})", 0.3),
        form("({small} {sign} {small} * - {small} % 3 {sign} {small})", 0.5),
        form("({small} | {small} & {small} + {small})", 0.3),
        form("CAST({int} AS INT)", exact="{}"),
        form("CAST({int} AS BIGINT)", 0.5, exact="{}"),
        form("CAST({bool} AS INT)", 0.5),
        form("CAST({digits} AS INT)"),
        form("CAST({decimal} AS BIGINT)", 2, oracles="CAST(trunc({}) AS BIGINT)"),
        form("length({text})", 2),
        form("octet_length({text})", 0.5, duckdb="strlen({})"),
        form("strpos({text}, {text})"),
        form("position({text} IN {text})", 0.5),
        form("ascii({text})", 0.5),
        form("({date} - {date})", 2),
        form("extract({date_field} FROM {date})", 4, postgres="CAST(extract({} FROM {}) AS INT)"),
        form("extract({time_field} FROM {timestamp})", 4, postgres="CAST(extract({} FROM {}) AS INT)"),
        form("extract({time_field} FROM {timestamptz})", 4, postgres="CAST(extract({} FROM {}) AS INT)"),
    ],
    "float": [
        form("({float} {sign} {float})", 3),
        form("({float} * {small})", 2),
        form("({float} / 4)"),
        form("(- {float})"),
        form("abs({float})"),
        form("floor({float})"),
        form("ceil({float})"),
        form("trunc({float})"),
        form("round({float})", postgres="CAST(round(CAST({} AS NUMERIC)) AS DOUBLE PRECISION)"),
        form("CAST({small} AS DOUBLE PRECISION)"),
        form("CAST({digits} AS DOUBLE PRECISION)", 0.5),
        form("coalesce({float}, {small})", 0.5),
    ],
    "decimal": [
        form("({decimal} {sign} {decimal})", 3),
        form("({decimal} {sign} {small})"),
        form("({decimal} * {small})"),
        form("({decimal} * {decimal})"),
        form("({decimal} % nullif({decimal}, 0))", 0.5),
        form("round({decimal} / nullif({small}, 0), 2)"),
        form("(- {decimal})"),
        form("abs({decimal})"),
        form("floor({decimal})"),
        form("ceil({decimal})"),
        form("round({decimal})"),
        form("round({decimal}, 1)"),
        form("trunc({decimal}, 1)", 0.5),
        form("CAST({decimal} AS DECIMAL(30, 1))"),
        form("CAST({small} AS DECIMAL(12, 2))"),
        form("CAST({digits} AS DECIMAL(12, 2))", 0.5),
    ],
    "text": [
        form("({text} || {text})", 2),
        form("({text} || {small})", 0.5),
        form("({text} || {small} + {small})", 0.3),
        form("concat({text}, {text})"),
        form("concat_ws({separator}, {text}, {text})"),
        form("upper({text})"),
        form("lower({text})"),
        form("initcap({text})", 0.3),
        form("trim({text})"),
        form("trim({trimmed} 'a' FROM {text})"),
        form("substr({text}, {small})"),
        form("substring({text} FROM {small} FOR {count})"),
        form("left({text}, {small})"),
        form("right({text}, {small})"),
        form("lpad({text}, {small}, {text})", 0.5),
        form("rpad({text}, {small}, 'é.')", 0.5),
        form("repeat({text}, {count})", 0.5),
        form("reverse({text})", 0.5),
        form("replace({text}, {text}, {text})"),
        form("translate({text}, 'abé', 'x日')", 0.5),
        form("split_part({text}, {separator}, {positive})"),
        form("split_part({text}, {separator}, -{positive})", 0.3),
        form("overlay({text} PLACING 'xy' FROM {positive} FOR {count})", 0.3),
        # With `p`, PostgreSQL's dot leaves out a newline too.
        form("regexp_replace({text}, {regex}, '-')", postgres="regexp_replace({}, {}, '-', 'p')"),
        form("regexp_replace({text}, '(a|l)([a-z])', '\\2\\1', 'g')", 0.5),
        form("md5({text})", 0.3),
        form("CAST({int} AS TEXT)"),
        form("CAST({bool} AS TEXT)", 0.3),
        form("CAST({date} AS TEXT)", oracles="regexp_replace(CAST({} AS TEXT), '^(\\d{{5}})', '+\\1')"),
        form("to_char({date}, {date_pattern})", 3),
        form("to_char({timestamp}, {time_pattern})", 3),
        form("to_char({timestamptz}, {time_pattern})", 3),
    ],
    "date": [
        form("({date} {sign} {small})", 3),
        form("CAST({timestamp} AS DATE)", 3),
        form("CAST({timestamptz} AS DATE)", 3),
        form("CAST({day} AS DATE)", 0.5),
        form("CAST(date_trunc({unit}, {date}) AS DATE)", 2),
        form("CAST({date} {sign} {step} AS DATE)", 2),
        form("make_date(2024, {positive}, 28)", 0.3),
    ],
    "timestamp": [
        form("({timestamp} {sign} {step})", 4),
        # Uncast, a date plus whole days is a date, as the manual says.
        form("CAST({date} {sign} {step} AS TIMESTAMP)", 1.5),
        form("({date} {sign} INTERVAL {hours})", 1.5),
        form("date_trunc({unit}, {timestamp})", 3),
        form(
            "date_bin(INTERVAL {stride}, {timestamp}, TIMESTAMP '2001-01-01 00:00:00')",
            duckdb="time_bucket(INTERVAL {}, {}, TIMESTAMP '2001-01-01')",
        ),
        form("CAST({date} AS TIMESTAMP)", 2),
        form("CAST({timestamptz} AS TIMESTAMP)", 2),
        form("CAST({time} AS TIMESTAMP)", 0.5),
        form("({timestamptz} AT TIME ZONE {zone})", 3),
        form("coalesce({timestamp}, {date})", 0.5),
    ],
    "timestamptz": [
        form("({timestamptz} {sign} {step})", 4),
        form("date_trunc({unit}, {timestamptz})", 3),
        form("CAST({timestamp} AS TIMESTAMPTZ)", 2),
        form("CAST({date} AS TIMESTAMPTZ)"),
        form("TIMESTAMPTZ {time}"),
        form("TIMESTAMPTZ {offset_time}", 0.5),
        form("({timestamp} AT TIME ZONE {zone})", 3),
        form("to_timestamp({small} * 40000)", 0.5),
        form("coalesce({timestamptz}, {timestamp})", 0.5),
    ],
    "interval": [
        form("({timestamp} - {timestamp})", 5),
        form("({timestamptz} - {timestamptz})", 4),
        form("({timestamp} - {date})"),
        form("({interval} {sign} {interval})", 2),
        form("(- {interval})"),
        form("({step} * {small})", 0.5),
    ],
}

# Only for the columns of a result. Some can fail, and elsewhere an engine may or may not come to evaluate them.
# The others are inexact, and elsewhere the last digit could decide a comparison.
LAST = [
    form("({int} / {int})", exact="div({}, {})"),
    form("({int} % {int})"),
    form("CAST({int} AS SMALLINT)"),
    form("CAST({int} AS DOUBLE PRECISION)"),
    form("CAST({int} AS DECIMAL(12, 2))"),
    form("({int} * {float})"),
    form("({int} {sign} {decimal})"),
    form("round({small})"),
    form("power({small}, {count})"),
    form("gcd({small}, {small})", 0.5),
    form("CAST({text} AS INT)", 0.3),
    form("CAST({float} AS BIGINT)", oracles="CAST(trunc({}) AS BIGINT)"),
    form("CAST({float} AS DECIMAL(12, 2))"),
    form("CAST({decimal} AS DOUBLE PRECISION)"),
    form("CAST({decimal} AS DECIMAL(4, 1))"),
    form("({decimal} * {float})"),
    form("({float} / nullif(abs({float}), 0))"),
    form("({float} * {float})"),
    form("sqrt({float})"),
    form("ln(nullif(abs({float}), 0))"),
    form("log(nullif(abs({float}), 0))"),
    form("exp({small})", 0.5),
    form("power({float}, {small})"),
    form("extract(epoch FROM {date})"),
    form("extract(epoch FROM {timestamp})"),
    form("extract(epoch FROM {timestamptz})"),
    form("extract(epoch FROM {interval})", 2),
    form("extract(second FROM {timestamp})", postgres="floor(extract(second FROM {}))"),
    form("extract(day FROM {timestamp} - {timestamp})"),
    form("extract(hour FROM {timestamp} - {timestamp})"),
]

AGGREGATES: dict[Type, list[Form]] = {
    "int": [
        form("count(*){filter}", 5),
        form("count({any}){filter}", 2),
        form("count(DISTINCT {any}){filter}", 2),
        # PostgreSQL's is a decimal, which would divide otherwise.
        form("sum({int}){filter}", 3, postgres="CAST(sum({}){} AS BIGINT)", exact="sum({}){}"),
        form("sum(DISTINCT {int}){filter}", postgres="CAST(sum(DISTINCT {}){} AS BIGINT)", exact="sum(DISTINCT {}){}"),
        form("bit_or({small}){filter}", 0.3),
        form("bit_and({small}){filter}", 0.3),
    ],
    "float": [form("sum({float}){filter}", 2), form("sum(DISTINCT {float}){filter}", 0.5)],
    "decimal": [form("sum({decimal}){filter}", 2), form("round(avg({decimal}){filter}, 2)")],
    "text": [form("string_agg({text}, ',' ORDER BY {again}){filter}", 0.7)],
    "bool": [form("bool_and({bool}){filter}"), form("bool_or({bool}){filter}")],
}
EXTREMES = [form("min({same}){filter}", 2), form("max({same}){filter}", 2)]
LAST_AGGREGATES = [
    # It adds up doubles, as the manual says, in which the largest integers would swallow the small ones.
    form("avg({int} % 1000000007){filter}", 2),
    form("avg(DISTINCT {small})"),
    form("avg({float}){filter}", 2),
    form("stddev_samp({small}){filter}"),
    form("var_pop({small}){filter}"),
    form("covar_pop({small}, {small})", 0.5),
    form("corr({small}, {small})", 0.5),
    form("percentile_cont(0.5) WITHIN GROUP (ORDER BY {small})"),
]
