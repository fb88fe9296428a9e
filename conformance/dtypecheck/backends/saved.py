"""Describes a user's model as it lies on disk, for backends that load from a path."""

from __future__ import annotations

import zlib
from pathlib import Path


class SavedModel:
    """`content` is the model as one message. `external` has the files of its data, from its folder."""

    def __init__(self, content: bytes, path: Path, external: tuple[str, ...]) -> None:
        self.path, self.external = path, external
        self._size, self._checksum = len(content), zlib.crc32(content)

    def holds(self, model: bytes) -> bool:
        return len(model) == self._size and zlib.crc32(model) == self._checksum

    def description(self) -> dict[str, object]:
        """A worker on another machine can tell by the size that it does not have this file."""
        return {"path": str(self.path.absolute()), "size": self.path.stat().st_size}
