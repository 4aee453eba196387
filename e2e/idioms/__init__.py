"""The SQL that analysts bring from Trino, Spark, PostgreSQL and DuckDB, judged by the answers of DuckDB."""
