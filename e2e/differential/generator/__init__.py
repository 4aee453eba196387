"""Typed random queries that have one right answer, and the tables that they read."""
