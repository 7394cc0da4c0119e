"""SQLite, DuckDB and PostgreSQL: a query in, and a table out."""
