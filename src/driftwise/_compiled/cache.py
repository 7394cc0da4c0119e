"""Where compiled code is kept: in the wheel, for common processors, and else in the user's cache.

Each function has one file, which is checked as it is read. One that is damaged is compiled again,
and one that cannot be written is passed over. A lock lets processes share the compiling.
"""

import functools
import hashlib
import os
import pickle
import platform
import re
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
import numba
from llvmlite import ir
from numba.core import compiler, serialize
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

_SOURCE_ROOT = Path(__file__).parents[2]
PREBUILT = Path(__file__).parents[1] / "_prebuilt"
# For each architecture, the processor that the wheel's code is for, and what that needs.
COMMON_PROCESSORS = {
    "x86_64": ("x86-64-v3", ("avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave")),
    "aarch64": ("generic", ()),
    "arm64": ("generic", ()),
}
_IMPORT = re.compile(r"\nfrom (driftwise\._[\w.]+) import (.*)")


class KernelCache:
    """It takes the place of Numba's own, whose index can break, and is tied to one folder."""

    cache_path = None  # Numba's statistics ask for it

    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = f"{function.__module__}.{function.__qualname__}"
        self._source = _source_digest(function.__module__)  # of the source as imported
        self._locks = ExitStack()

    def _file_name(self, signature: Any) -> str:
        arguments = tuple(getattr(signature, "args", signature))
        digest = hashlib.sha256(f"{self._name}{self._source}{arguments}".encode()).hexdigest()
        return re.sub(r"[^\w.]", "", self._name)[-80:] + f"-{digest[:20]}"

    def _paths(self, signature: Any) -> list[Path]:
        name = self._file_name(signature)
        return [folder / name for folder in _folders(cache_root())] if self._source else []

    def has(self, signature: Any) -> bool:
        return any(map(os.path.exists, self._paths(signature)))

    def claim(self, signature: Any, waits: bool) -> bool:
        """False if another process is compiling it. The claim ends with `compiling`."""
        from filelock import FileLock, Timeout

        try:
            for path in self._paths(signature)[-1:]:
                path.parent.mkdir(parents=True, exist_ok=True)
                lock = FileLock(f"{path}.lock", is_singleton=True)
                self._locks.enter_context(lock.acquire(blocking=waits))
        except Timeout:
            return False
        except OSError:
            pass
        return True

    @contextmanager
    def compiling(self) -> Iterator[None]:
        with global_compiler_lock, self._locks:
            yield

    def _read(self, signature: Any, context: Any) -> Any:
        for path in self._paths(signature):
            with suppress(OSError, zlib.error):  # the packing has a checksum
                parts = pickle.loads(zlib.decompress(path.read_bytes()))
                return compiler.CompileResult._rebuild(context, *parts)
        return None

    def load_overload(self, signature: Any, context: Any) -> Any:
        if (loaded := self._read(signature, context)) is None:
            self.claim(signature, waits=True)
            if (loaded := self._read(signature, context)) is None:
                context.refresh()  # only a compiler needs this, and it takes most of a second
        return loaded

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:
            return
        for path in self._paths(signature)[-1:]:
            temporary = path.with_name(f"{path.name}.{os.getpid()}")
            with suppress(OSError):
                try:
                    temporary.write_bytes(zlib.compress(serialize.dumps(_saved(compiled))))
                    temporary.replace(path)
                finally:
                    temporary.unlink(missing_ok=True)


def _saved(compiled: Any) -> tuple[Any, ...]:
    """With names in place of the bitcode, which is slow to read and is never linked again."""
    (name, kind, (machine_code, bitcode)), *rest = compiled._reduce()
    whole, names = llvm.parse_bitcode(bitcode), ir.Module()
    for symbol in (*whole.functions, *whole.global_variables):
        if not symbol.is_declaration and symbol.linkage.name not in ("internal", "private"):
            ir.GlobalVariable(names, ir.IntType(8), symbol.name).initializer = ir.IntType(8)(0)
    return (name, kind, (machine_code, llvm.parse_assembly(str(names)).as_bitcode())), *rest


def cache_root() -> Path:
    if chosen := os.environ.get("DRIFTWISE_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "driftwise"


def writable_folder(folder: Path) -> Path:
    """Make the folder, or raise OSError."""
    folder.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()
    return folder


def folder_name(processor: str, features: str) -> str:
    """All that code must agree with, besides its source."""
    major, minor = numba.version_info.short
    versions = f"{sys.implementation.cache_tag}-numba{major}.{minor}"
    checks = "-checked" if numba.config.BOUNDSCHECK else ""
    return f"{versions}-{sys.platform}-{processor}-{zlib.crc32(features.encode()):08x}{checks}"


def _folders(root: Path) -> list[Path]:
    """To read from. The last is also written to."""
    _, processor, features = _target()
    own = folder_name(processor, features)
    common, needs = COMMON_PROCESSORS.get(platform.machine(), (None, ()))
    if common and (processor == common or {f"+{one}" for one in needs} <= set(features.split(","))):
        return [PREBUILT / folder_name(common, ""), root / folder_name(common, ""), root / own]
    return [root / own]


@functools.cache
def _target() -> tuple[str, str, str]:
    return tuple(cpu_target.target_context.codegen().magic_tuple())


@functools.cache
def _source_digest(module: str) -> str | None:
    """Of the module's source and all that it imports. None if that cannot be read."""
    modules, unread = set(), [module]
    with suppress(OSError):
        while unread:
            name = unread.pop()
            if name not in modules:
                modules.add(name)
                unread.extend(_imported_by(name))
        return hashlib.sha256(b"".join(_source(name) for name in sorted(modules))).hexdigest()
    return None


@functools.cache
def _imported_by(module: str) -> list[str]:
    found = []
    for origin, names in _IMPORT.findall("\n" + _source(module).decode()):
        if _SOURCE_ROOT.joinpath(*origin.split(".")).is_dir():  # a package: these are its modules
            found += [f"{origin}.{name.split()[0]}" for name in names.split(",")]
        else:
            found.append(origin)
    return found


@functools.cache
def _source(module: str) -> bytes:
    path = _SOURCE_ROOT.joinpath(*module.split("."))
    return (path / "__init__.py" if path.is_dir() else path.with_suffix(".py")).read_bytes()
