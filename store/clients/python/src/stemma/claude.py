"""A `SessionStore` for the Claude Agent SDK. It imports the SDK only to fold summaries."""

import asyncio
import dataclasses
import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NotRequired, Self, TypedDict, Unpack

from . import AsyncStemma, ConflictError, InvalidError, NotFoundError, Stemma, StemmaError, types
from ._call import encode_json
from ._outbox import Outbox
from ._retry import new_key
from ._spool import Batch, Spool, prefix_of

__all__ = ["ListedSession", "SessionKey", "SessionSummary", "StemmaSessionStore"]

# The TypeScript SDK's summaries have other fields, so each language keeps its own.
_SUMMARY_NAME = "python"


class SessionKey(TypedDict):
    """Names a transcript: a session's own, or with a subpath, one of its sub-agents'."""

    project_key: str
    session_id: str
    subpath: NotRequired[str]


class ListedSession(TypedDict):
    session_id: str
    mtime: int


class SessionSummary(ListedSession):
    data: dict[str, Any]


class StemmaSessionStore:
    """Keeps the SDK's transcripts as Stemma sessions. Pass it to `ClaudeAgentOptions` as `session_store`.

    On a resumed turn the store has the only copy, and the SDK soon drops a batch that fails. So a batch that cannot be
    delivered waits in a private file, in `spool_dir` or else the home's spool directory, and every read delivers
    those first. A read that cannot reach the service raises: None would make the SDK resume from an older file.
    """

    def __init__(self, stemma: AsyncStemma | Stemma, *, spool_dir: str | os.PathLike[str] | None = None) -> None:
        settings = stemma._caller.settings
        self._stemma = Stemma(**dataclasses.asdict(settings))  # the outbox's threads need a blocking client
        self._api = self._stemma.api
        self._outbox = Outbox(self._stemma, Spool(Path(spool_dir or settings.home_dir() / "spool").absolute()))

    async def append(self, key: SessionKey, entries: Sequence[Mapping[str, Any]]) -> None:
        """Add records to a transcript. When this returns they are on disk, in the store or in the spool."""
        if not entries:
            return
        records = json.loads(encode_json(entries))  # a copy, since the caller may be gone before they are sent
        batch = Batch(key=new_key(), project=key["project_key"], session_id=key["session_id"], records=records)
        if key.get("subpath"):
            batch["subpath"] = key["subpath"]
        await asyncio.to_thread(self._outbox.send(batch).result)

    async def load(self, key: SessionKey) -> list[Any] | None:
        """Return a transcript's records in order, or None if the service says that it was never written."""
        await self._drain(key["project_key"], key["session_id"])
        records = self._api.iter_records(
            project=key["project_key"], native_id=key["session_id"], subpath=key.get("subpath")
        )
        try:
            return await asyncio.to_thread(list, records)
        except NotFoundError:
            return None

    async def delete(self, key: SessionKey) -> None:
        """Delete a transcript. A session's own takes its sub-agents' along."""
        if key.get("subpath") == "":
            raise InvalidError("subpath is empty (leave it out to delete the whole session)")
        project, session_id = key["project_key"], key["session_id"]
        await self._drain(project, session_id)  # or a spooled batch would bring it back
        await asyncio.to_thread(
            self._api.delete_records, project=project, native_id=session_id, subpath=key.get("subpath")
        )

    async def list_sessions(self, project_key: str) -> list[ListedSession]:
        await self._drain(project_key)
        return [
            {"session_id": log["native_id"], "mtime": log["mtime"]} for log in await self._logs(project=project_key)
        ]

    async def list_subkeys(self, key: SessionKey) -> list[str]:
        await self._drain(key["project_key"], key["session_id"])
        logs = await self._logs(project=key["project_key"], native_id=key["session_id"], subpaths=True)
        return [log["subpath"] for log in logs]

    async def list_session_summaries(self, project_key: str) -> list[SessionSummary]:
        """Return each session's summary. The service keeps it, so only the records that came since are read."""
        await self._drain(project_key)
        summaries = []
        for log in await self._logs(project=project_key, summary=_SUMMARY_NAME):
            with suppress(NotFoundError):  # it was deleted after it was listed
                summaries.append(await asyncio.to_thread(self._summarise, log))
        return summaries

    async def flush(self) -> None:
        """Deliver all that is in the spool, whichever process put it there."""
        await self._drain()

    async def aclose(self) -> None:
        """Finish the writes in progress, and stop the store's threads. The spool stays for the next store."""
        await asyncio.to_thread(self._outbox.close)
        self._stemma.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def _drain(self, *names: str) -> None:
        await asyncio.to_thread(self._outbox.drain, prefix_of(*names))

    async def _logs(self, **filters: Unpack[types.ListRecordLogsOptions]) -> list[types.RecordLog]:
        if not all(filters.get(name, True) for name in ("project", "native_id")):
            return []  # the service would take an empty name for no filter
        return await asyncio.to_thread(list, self._api.iter_record_logs(**filters))

    def _summarise(self, log: types.RecordLog) -> SessionSummary:
        summary = SessionSummary(session_id=log["native_id"], mtime=log["mtime"], data={})
        if "summary" not in log:
            return self._fold(log, summary, None)
        saved: SessionSummary = {**summary, "data": log["summary"]["data"]}
        if log["summary"]["cursor"] == log.get("cursor"):
            return saved
        try:
            return self._fold(log, saved, log["summary"]["cursor"])
        except ConflictError:  # it was rewound after it was listed
            return self._fold(log, summary, None)

    def _fold(self, log: types.RecordLog, summary: SessionSummary, after: str | None) -> SessionSummary:
        """Fold the records after a cursor into a summary, and save it."""
        from claude_agent_sdk import fold_session_summary

        project, session_id = log["project"], log["native_id"]
        key = SessionKey(project_key=project, session_id=session_id)
        while True:
            page = self._api.list_records(project=project, native_id=session_id, page=after)
            summary = fold_session_summary(summary, key, page["records"])
            after = page.get("next")
            if not after:
                break
        if "cursor" in page:
            with suppress(StemmaError):  # it only saves work, and the token may be one that cannot write
                self._api.put_record_summary(
                    project=project,
                    native_id=session_id,
                    name=_SUMMARY_NAME,
                    cursor=page["cursor"],
                    data=summary["data"],
                )
        return {"session_id": session_id, "mtime": log["mtime"], "data": summary["data"]}
