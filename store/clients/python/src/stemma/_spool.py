"""Batches of records that wait on disk for the service. The TypeScript client reads and writes the same files.

A batch is one file, PROJECT-SESSION-NUMBER-KEY.json, whose first two parts are hashes. Its key makes a second
delivery harmless, so any number of processes may drain a spool without a lock.
"""

import hashlib
import json
import os
import re
import tempfile
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from ._call import encode_json

_NAME = re.compile(r"[0-9a-f]{16}-[0-9a-f]{16}-[0-9]{10}-.+\.json")


class Batch(TypedDict):
    key: str
    project: str
    session_id: str
    subpath: NotRequired[str]
    records: list[Any]


def prefix_of(*names: str) -> str:
    """Return how the files' names start for a project, or for a project and a session."""
    return "".join(hashlib.sha256(name.encode(errors="replace")).hexdigest()[:16] + "-" for name in names)


class Spool:
    def __init__(self, directory: Path) -> None:
        self.directory = directory

    def waiting(self, prefix: str) -> list[Path]:
        """Return the files whose names start so, each session's in the order that they were added."""
        try:
            names = os.listdir(self.directory)
        except (FileNotFoundError, NotADirectoryError):
            return []
        return [self.directory / name for name in sorted(names) if name.startswith(prefix) and _NAME.fullmatch(name)]

    def add(self, batch: Batch) -> None:
        """Put a batch behind its session's others. It is on disk when this returns."""
        _make_private_directory(self.directory)
        prefix = prefix_of(batch["project"], batch["session_id"])
        number = max((int(path.name.split("-")[2]) for path in self.waiting(prefix)), default=0) + 1
        descriptor, temporary = tempfile.mkstemp(prefix=".tmp-", dir=self.directory)
        try:
            with open(descriptor, "wb") as file:
                file.write(encode_json(batch))
                file.flush()
                os.fsync(descriptor)
            os.replace(temporary, self.directory / f"{prefix}{number:010}-{batch['key']}.json")
        finally:
            Path(temporary).unlink(missing_ok=True)
        _sync_directory(self.directory)


def read(path: Path) -> Batch:
    """Return a file's batch, or raise ValueError if it holds none."""
    batch: Batch = json.loads(path.read_bytes())
    match batch:
        case {"key": str(), "project": str(), "session_id": str(), "records": list()}:
            return batch
    raise ValueError("it is not a batch of records")


def _make_private_directory(directory: Path) -> None:
    """Make a directory and its parents: one of them may be a home that the service has yet to make."""
    if not directory.is_dir():
        _make_private_directory(directory.parent)
        directory.mkdir(mode=0o700, exist_ok=True)
        _sync_directory(directory.parent)


def _sync_directory(directory: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
