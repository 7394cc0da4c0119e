"""Databases, as users name them: a SQLite or DuckDB file, or a PostgreSQL address."""

import os
import re
from urllib.parse import unquote

SQLITE_SUFFIXES, DUCKDB_SUFFIXES = (".sqlite", ".sqlite3", ".db"), (".duckdb", ".ddb")
_SCHEME = re.compile(r"[a-z][a-z0-9+]+://", re.IGNORECASE)
# Greedy, since people leave @ and / in a password as they are.
_PASSWORDS = (r"(?s)(?<=://)([^:/@]*:)(.*)(?=@)", r"(?i)([?&]\w*password=)([^&]*)")


def is_address(path: object) -> bool:
    return isinstance(path, str) and bool(_SCHEME.match(path))


def is_database(path: object) -> bool:
    if not isinstance(path, str | os.PathLike):
        return False
    return is_address(path) or os.fspath(path).lower().endswith(SQLITE_SUFFIXES + DUCKDB_SUFFIXES)


def without_password(address: str) -> str:
    for pattern in reversed(_PASSWORDS) if is_address(address) else ():
        address = re.sub(pattern, r"\1***", address)
    return address


def hiding_password(message: str, address: str) -> str:
    """A driver's message may quote the address, or any piece into which it has cut it."""
    passwords = [found[1] for pattern in _PASSWORDS for found in re.findall(pattern, address)]
    pieces = {piece for one in passwords for piece in (one, *re.split(r"[@/:?&=,#]", one))}
    for piece in sorted(filter(None, pieces | set(map(unquote, pieces))), key=len, reverse=True):
        message = re.sub(rf"(?<!\w){re.escape(piece)}(?!\w)", "***", message)
    return message
