"""`make differential`: generated queries, judged by other engines and by what must hold for any answer."""

from .switches import RULES, without

__all__ = ["RULES", "without"]
