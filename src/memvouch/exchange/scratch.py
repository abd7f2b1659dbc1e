"""Room for what an import or export must keep of every row."""

import apsw


def scratch(*tables: str) -> apsw.Connection:
    """SQLite's temporary database spills to a nameless file, so memory stays bounded. It is not sealed: no content."""
    connection = apsw.Connection("")
    connection.execute("BEGIN")
    for table in tables:
        connection.execute(f"CREATE TABLE {table} WITHOUT ROWID")
    return connection
