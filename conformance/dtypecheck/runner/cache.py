"""The files of the cache. One that is damaged or cannot be written is only missed. See docs/cache.md."""

from __future__ import annotations

import hashlib
import os
import platform
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import dtypecheck_generators
import dtypecheck_reference

from ..support.machine import cache_folder, package_version, package_versions, platform_name
from ..worker.cpu import cpu_features

MOST_BYTES = 420 * 10**6
_BYTES_BETWEEN_PRUNINGS = 4 * 10**6  # what each judge may add to that
_MOST_AGE = 30 * 24 * 3600
_BLOCK = 4096
_CHECK_SIZE = hashlib.sha256().digest_size
_NAMES = "[0-9a-f]" * 32 + ".*"
_SOURCES = [Path(package.__path__[0]) for package in (dtypecheck_reference, dtypecheck_generators)]
_SOURCES.append(Path(__file__).parents[1])


@dataclass
class Cache:
    folder: Path
    origin: str  # a digest of the code and the machine
    opened: float  # the time; what was used since then is not pruned, or a large run would evict itself
    room: int = 0  # the bytes that may be written before the folder is looked at again

    def name(self, *facts: object) -> str:
        return hashlib.sha256(ascii((self.origin, *facts)).encode()).hexdigest()[:32]

    def read(self, name: str) -> bytes | None:
        path = self.folder / name
        try:
            data = path.read_bytes()
        except OSError:
            return None
        content = data[_CHECK_SIZE:]
        if data[:_CHECK_SIZE] != _check(name, content):
            return None
        with suppress(OSError):
            os.utime(path)
        return content

    def write(self, name: str, content: bytes) -> None:
        """Writes in one step, so that two runs can share the folder without a lock."""
        size, fresh = _on_disk(_CHECK_SIZE + len(content)), self.folder / f"{name}.{os.urandom(8).hex()}"
        with suppress(OSError):
            self.folder.mkdir(parents=True, exist_ok=True)
            if size > self.room:
                self.room = min(self._prune(size), size + _BYTES_BETWEEN_PRUNINGS)
            if size <= self.room:
                self.room -= size
                try:
                    fresh.write_bytes(_check(name, content) + content)
                    fresh.replace(self.folder / name)
                finally:
                    fresh.unlink(missing_ok=True)

    def _prune(self, wanted: int) -> int:
        """Removes the files that were used longest ago, and gives the bytes that are left."""
        files = []
        for path in self.folder.glob(_NAMES):
            with suppress(OSError):  # another run has removed it
                status = path.stat()
                files.append((status.st_mtime, _on_disk(status.st_size), path))
        free = MOST_BYTES - sum(size for _, size, _ in files)
        for used, size, path in sorted(files):
            is_in_the_way = free < wanted + _BYTES_BETWEEN_PRUNINGS and used < self.opened
            if is_in_the_way or used < self.opened - _MOST_AGE:
                with suppress(OSError):
                    path.unlink()
                    free += size
        return free


def open_cache() -> Cache | None:
    if os.environ.get("DTYPECHECK_NO_CACHE"):
        return None
    # numpy picks its kernels by the CPU and calls the C library, which moves the last bits of an answer.
    machine = platform_name(), platform.libc_ver(), cpu_features()
    libraries = package_versions(), [package_version(name) for name in ("protobuf", "pillow", "google-re2")]
    origin = hashlib.sha256(ascii((machine, libraries)).encode())
    for folder in _SOURCES:
        for path in sorted([*folder.rglob("*.py"), *folder.rglob("*.toml"), *folder.rglob("*.zst")]):
            origin.update(_check(path.relative_to(folder).as_posix(), path.read_bytes()))
    return Cache(cache_folder() / "cases", origin.hexdigest(), time.time() - 2)  # files have a coarser clock


def _check(name: str, content: bytes) -> bytes:
    digest = hashlib.sha256(f"{name!a}".encode())
    digest.update(content)
    return digest.digest()


def _on_disk(size: int) -> int:
    return size + -size % _BLOCK
