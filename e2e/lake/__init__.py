"""Delta and Iceberg tables for the tests. What their Python writers cannot write is built from the specifications."""
