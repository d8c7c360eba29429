"""Empty PostgreSQL databases, on the temporary server that `pg_virtualenv` starts."""

import os
import secrets
from contextlib import contextmanager

import pytest

PASSWORD = "zqxpassword"
# Only pg_virtualenv sets this, so no test can touch a server that holds someone's data.
HAS_POSTGRES = "pg_virtualenv" in os.environ.get("PG_CLUSTER_CONF_ROOT", "")


def administer(*statements):
    import psycopg

    with psycopg.connect(autocommit=True) as connection:
        for statement in statements:
            connection.execute(statement)


@contextmanager
def postgres_url():
    if not HAS_POSTGRES:
        pytest.skip("no temporary PostgreSQL server: run the tests under `pg_virtualenv -t`")
    name = f"voicefed_{secrets.token_hex(4)}"
    administer(
        f"CREATE ROLE {name} LOGIN PASSWORD '{PASSWORD}'", f"CREATE DATABASE {name} OWNER {name}"
    )
    try:
        yield f"postgresql://{name}:{PASSWORD}@127.0.0.1:{os.environ['PGPORT']}/{name}"
    finally:
        administer(f"DROP DATABASE {name} WITH (FORCE)", f"DROP ROLE {name}")


@contextmanager
def outage(url):
    name = url.rpartition("/")[2]
    administer(
        f"ALTER DATABASE {name} ALLOW_CONNECTIONS false",
        f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'",
    )
    try:
        yield
    finally:
        administer(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")


def database_options(url, password_file):
    """What `init` and `restore` take for this URL, or for SQLite without one."""
    if url is None:
        return []
    password_file.touch(mode=0o600)
    password_file.write_text(f"{PASSWORD}\n")
    bare = url.replace(f":{PASSWORD}@", "@")
    return ["--database", bare, "--database-password-file", password_file]
