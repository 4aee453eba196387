"""The tables that the cases read: small, with NULLs, ties and empty lists."""

import json
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import parquet


def _cycle(rows: int, *values: Any) -> list[Any]:
    return [values[n % len(values)] for n in range(rows)]


def _customers() -> dict[str, Any]:
    cities = ["Boston", "London", "Berlin", "Boston", None, "Paris", "Leeds", "Austin"]
    attrs = [{"tier": "gold", "lang": "en"}, {"tier": "free"}, {}, None, {"lang": "de", "ref": "ad"}]
    return {
        "id": range(1, 9),
        "name": ["Ann Lee", "bob stone", "Cara Diaz", "Dan Wu", "Eve O'Neil", "Zoé Petit", "Gus Hall", "Ann Leigh"],
        "email": _cycle(8, "ann@shop.com", "Bob.S@Mail.org", "cara99@shop.com", None, "eve@uni.edu", "zoe@mail.org"),
        "phone": _cycle(8, "617-555-0101", "(020) 555 0102", None, " 555-0104 ", ""),
        "country": ["US", "UK", "DE", "US", None, "FR", "UK", "US"],
        "active": _cycle(8, True, True, False, None, True),
        "signup_date": [date(2023, 1, 31) + timedelta(days=47 * n) for n in range(8)],
        "tags": _cycle(8, ["vip", "new"], ["new"], [], None, ["b2b", "vip", "b2b"]),
        "attrs": pa.array(_cycle(8, *attrs), pa.map_(pa.string(), pa.string())),
        "address": [city and {"city": city, "zip": f"0{2100 + n}"} for n, city in enumerate(cities)],
    }


def _orders() -> dict[str, Any]:
    created = [datetime(2023, 12, 24, 9, 15, 30) + timedelta(days=9 * n, minutes=197 * n) for n in range(14)]
    lines = [[{"sku": "A-1", "qty": 2}, {"sku": "B-2", "qty": 1}], [{"sku": "C-3", "qty": 5}], [], None]
    return {
        "id": range(101, 115),
        "customer_id": [1, 2, 1, 3, 4, 1, 2, None, 5, 3, 6, 1, 4, 2],
        "status": _cycle(14, "paid", "shipped", "paid", "cancelled", "open"),
        "amount": [120.5, 35.0, 99.99, 250.0, None, 35.0, 410.25, 18.75, 75.0, 12.4, 250.0, 64.1, 180.0, 5.25],
        "coupon": _cycle(14, None, "SAVE10", None, "", "VIP20", None),
        "order_date": [time.date() for time in created],
        "created_at": created,
        "shipped_at": [
            None if n % 5 > 2 else time + timedelta(minutes=1000 * n + 95) for n, time in enumerate(created)
        ],
        "lines": _cycle(14, *lines),
    }


def _order_items() -> dict[str, Any]:
    return {
        "order_id": [101, 101, 102, 103, 103, 103, 104, 106, 107, 107, 109, 111, 111, 112, 113, 113],
        "sku": _cycle(16, "A-1", "B-2", "C-3", "A-1", "D-40"),
        "qty": _cycle(16, 2, 1, 5, 1, 3, None, 4),
        "price": pa.array(_cycle(16, *map(Decimal, ["19.99", "5.50", "120.00", "42.25"])), pa.decimal128(10, 2)),
        "discount": _cycle(16, 0.0, 0.1, None),
    }


def _events() -> dict[str, Any]:
    times = [datetime(2024, 2, 27, 22, 5, 9) + timedelta(seconds=4111 * n * n) for n in range(12)]
    payloads = [
        {"device": "ios", "n": 3, "user": {"id": 7, "plan": "pro"}, "items": [{"sku": "A-1"}, {"sku": "B-2"}]},
        {"device": "web", "n": 12, "user": {"id": 8}, "items": [], "ids": [4, 5]},
        {"device": None, "n": 0, "ids": [1, 2, 3]},
    ]
    urls = ["https://shop.com/cart?utm=mail&id=7", "http://blog.shop.com/2024/sql", "https://mail.org/in?id=42", None]
    counts = [{"a": 1, "b": 5}, {"b": 2}, {}, None]
    return {
        "id": range(1, 13),
        "user_id": _cycle(12, 1, 2, 1, 3, None),
        "kind": _cycle(12, "view", "click", "view", "buy"),
        "ts": times,
        "unix": [int(time.replace(tzinfo=UTC).timestamp()) for time in times],
        "ts_text": [str(time) for time in times],
        "day_text": [f"{time:%d/%m/%Y}" for time in times],
        "raw": _cycle(12, "12", "n/a", "7", None, "-3"),
        "csv": _cycle(12, "a,b,c", "x", "b,a", None),
        "url": _cycle(12, *urls),
        "payload": _cycle(12, *map(json.dumps, payloads), None),
        "scores": _cycle(12, [3, 1, 2], [10], [], None, [5, 5, 8, 2]),
        "counts": pa.array(_cycle(12, *counts), pa.map_(pa.string(), pa.int64())),
    }


def _employees() -> dict[str, Any]:
    return {
        "id": range(1, 11),
        "name": ["Ada", "Ben", "Cy", "Di", "Ed", "Flo", "Gil", "Hal", "Ida", "Jo"],
        "manager_id": [None, 1, 1, 2, 2, 3, 3, 1, 8, 4],
        "dept": ["exec", "eng", "sales", "eng", "eng", "sales", "sales", "ops", None, "eng"],
        "salary": [200, 150, 120, 110, 110, 90, 125, 95, 60, 80],
        "bonus": [50, 20, None, 10, None, 30, 30, None, 5, 0],
        "hired": [date(2018, 3, 15) + timedelta(days=211 * n) for n in range(10)],
    }


def _minutes(*minutes: int) -> list[datetime]:
    return [datetime(2024, 3, 1, 9, 30) + timedelta(minutes=n) for n in minutes]


TABLES: dict[str, dict[str, Any]] = {
    "customers": _customers(),
    "orders": _orders(),
    "order_items": _order_items(),
    "events": _events(),
    "employees": _employees(),
    "quotes": {"symbol": _cycle(6, "X", "Y"), "ts": _minutes(0, 2, 5, 6, 10, 15), "bid": [10, 20.5, 11, None, 9.5, 21]},
    "trades": {"id": range(1, 6), "symbol": ["X", "Y", "X", "Z", "Y"], "ts": _minutes(1, 1, 5, 7, 20)},
    "monthly": {"product": ["tea", "jam", "oil"], "jan": [10, None, 7], "feb": [12, 4, 7], "mar": [9, 6, None]},
    "contacts": {"Id": [1, 2, 3], "First Name": ["Ann", "Bob", None], "Email": ["ann@shop.com", None, "kim@uni.edu"]},
}


def write(root: Path) -> None:
    """Each table as a directory of two files."""
    for name, columns in TABLES.items():
        table = pa.table(columns)
        half = len(table) // 2
        (root / name).mkdir()
        parquet.write_table(table[:half], root / name / "0.parquet")
        parquet.write_table(table[half:], root / name / "1.parquet")
