"""Copying every row from one database to another, of either kind."""

from sqlalchemy import Connection, Table, func, insert, select

from voicefed_server.store import tables
from voicefed_server.store.database import Database

ROWS = 1000  # at a time; but a model, which can take 100 MB, goes alone


def copy_rows(source: Database, target: Database) -> None:
    """The source as it was at one moment, whoever writes to it. The target gets all or nothing."""
    with source.transaction() as reading, target.transaction(durable=True) as writing:
        _hold_still(reading)
        for table in tables.metadata.sorted_tables:
            rows = 1 if table is tables.model_versions else ROWS
            found = reading.execute(select(table).execution_options(yield_per=rows))
            for part in found.mappings().partitions():
                writing.execute(insert(table), [dict(row) for row in part])
            count_on(writing, table)


def count_on(sql: Connection, table: Table) -> None:
    """After rows with ids of their own, PostgreSQL must be told to go on from the highest."""
    counter = table.autoincrement_column
    if counter is not None and sql.dialect.name == "postgresql":
        sequence = func.pg_get_serial_sequence(table.name, counter.name)
        sql.execute(select(func.setval(sequence, func.max(counter))))


def _hold_still(reading: Connection) -> None:
    snapshot = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY"
    reading.exec_driver_sql("BEGIN" if reading.dialect.name == "sqlite" else snapshot)
