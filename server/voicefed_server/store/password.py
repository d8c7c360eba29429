"""PostgreSQL's password stays in a file of its own. The coordinator keeps only that file's path."""

from pathlib import Path
from urllib.parse import parse_qs, quote

from voicefed.errors import VoicefedError
from voicefed.files import read_small, reading

PASSWORD_FILE = "password_file"  # a parameter of the URL


def url_to_keep(url: str | None, password_file: Path | None) -> str | None:
    """No error here repeats the URL."""
    if url is None:
        if password_file is not None:
            raise VoicefedError(
                "A password file is given, but no database.\nGive its URL with --database."
            )
        return None
    url, query = url.strip(), url.strip().partition("?")[2]
    user = url.partition("://")[2].rpartition("@")[0]
    if ":" in user or {"password", "sslpassword"} & parse_qs(query).keys():
        raise VoicefedError(
            "The database URL holds a password, which other users could see.\n"
            "Put the password in a private file, and name it with --database-password-file."
        )
    if password_file is None:
        return url
    read_password(password_file)
    return f"{url}{'&' if query else '?'}{PASSWORD_FILE}={quote(str(password_file.absolute()))}"


def read_password(path: Path) -> str:
    """All of the file's one line, as PostgreSQL's own tools take it."""
    with reading(path, "the database's password", "Give a private file with the password alone."):
        password = read_small(path, secret=True).rstrip("\r\n")
        if not password or "\n" in password:
            raise ValueError("it must have one line")
    return password
