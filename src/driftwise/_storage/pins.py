"""Locks on a live folder that last even when its own process reads or copies the files.

SQLite's locks belong to the process, and POSIX drops them all when any descriptor of the file is
closed. Another process would then take the folder for idle, and delete its log. Linux has locks
that belong to a descriptor, so the same bytes are locked once more with those.
"""

import os
import sqlite3
import struct
import sys
from pathlib import Path

# From SQLite's file format: the bytes that show a reader of the database, and a user of its index.
_SHARED_BYTES, _INDEX_BYTE = (2**30 + 2, 510), (128, 1)


class Pins:
    def __init__(self) -> None:
        self._descriptors: list[int] = []

    def claim(self, lock_file: Path) -> None:
        try:
            self._lock(lock_file, (0, 1), is_exclusive=True)
        except BlockingIOError:
            error = sqlite3.OperationalError("the folder is in use")
            error.sqlite_errorcode = sqlite3.SQLITE_BUSY
            raise error from None

    def mark_in_use(self, database: Path) -> None:
        self._lock(database, _SHARED_BYTES, is_exclusive=False)
        self._lock(Path(f"{database}-shm"), _INDEX_BYTE, is_exclusive=False)

    def _lock(self, path: Path, span: tuple[int, int], is_exclusive: bool) -> None:
        if sys.platform == "linux":
            import fcntl

            self._descriptors.append(os.open(path, os.O_RDWR))
            kind = fcntl.F_WRLCK if is_exclusive else fcntl.F_RDLCK
            request = struct.pack("hhqqi", kind, os.SEEK_SET, *span, 0)
            fcntl.fcntl(self._descriptors[-1], fcntl.F_OFD_SETLK, request)

    def release(self) -> None:
        while self._descriptors:
            os.close(self._descriptors.pop())
