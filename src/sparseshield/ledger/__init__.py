"""The ledger: what the live service received and decided, in one SQLite file. `schema.sql` describes its tables.

Two habits run through the queries here. A unary plus, as in `+expires_at`, keeps SQLite from choosing that column's
index. Many values go in or out as one JSON text, because each step of a query releases the GIL and has to win it back.
"""
