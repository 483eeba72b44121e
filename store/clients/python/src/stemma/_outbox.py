"""Gets each session's batches to the service in order, by way of the spool when it has to."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from pathlib import Path

from . import ConflictError, InvalidError, Stemma, StemmaError, TooLargeError, _spool
from ._spool import Batch, Spool

_log = logging.getLogger("stemma")

_LANES = 8
_SEND_TIMEOUT = 10
_REDELIVERY_PAUSE = 1.0


class Outbox:
    """Works on threads, so a batch is delivered or spooled even if its caller is cancelled or its event loop ends.

    A session is known by the prefix of its files in the spool.
    """

    def __init__(self, stemma: Stemma, spool: Spool) -> None:
        self._patient = stemma
        self._hasty = stemma.with_options(retry_seconds=0, timeout=_SEND_TIMEOUT)
        self._spool = spool
        # A session always has the same lane, which keeps its writes in order. Python waits for these threads at exit.
        self._lanes = [ThreadPoolExecutor(1, "stemma") for _ in range(_LANES)]
        self._lock = threading.Lock()
        self._behind: set[str] = set()
        self._redelivering = False
        self._closed = threading.Event()

    def send(self, batch: Batch) -> Future[None]:
        session = _spool.prefix_of(batch["project"], batch["session_id"])
        return self._in_order(session, lambda: self._deliver_or_spool(session, batch))

    def drain(self, prefix: str) -> None:
        """Deliver all that has been sent or spooled for a prefix, or raise if the service stays out of reach."""
        self._wait_for_lanes()
        if self._spool.waiting(prefix):
            self._deliver_spooled(self._patient, prefix)
            self._wait_for_lanes()  # one may be sending the same batch, which must not arrive after a delete

    def close(self) -> None:
        self._closed.set()
        for lane in self._lanes:
            lane.shutdown()

    def _in_order(self, session: str, work: Callable[[], None]) -> Future[None]:
        return self._lanes[hash(session) % _LANES].submit(work)

    def _wait_for_lanes(self) -> None:
        wait([lane.submit(lambda: None) for lane in self._lanes])

    def _deliver_or_spool(self, session: str, batch: Batch) -> None:
        try:
            self._deliver_spooled(self._hasty, session)
            _deliver(self._hasty, batch)
        except (StemmaError, OSError) as error:
            # Parts of one that is too large are stored, and the SDK's retry, under a new key, would double them.
            if _is_final(error) and not isinstance(error, TooLargeError):
                raise
            self._spool.add(batch)
            if session not in self._behind:
                _log.warning("records of session %r wait in %s: %s", batch["session_id"], self._spool.directory, error)
            self._redeliver_later(session)

    def _deliver_spooled(self, stemma: Stemma, prefix: str) -> None:
        for path in self._spool.waiting(prefix):
            try:
                _deliver(stemma, _spool.read(path))
            except FileNotFoundError:
                continue  # another process has delivered it
            except ValueError as error:
                _set_aside(path, error)
            except StemmaError as error:
                if not _is_final(error):
                    raise
                _set_aside(path, error)
            else:
                path.unlink(missing_ok=True)

    def _redeliver_later(self, session: str) -> None:
        with self._lock:
            self._behind.add(session)
            if not self._redelivering:
                self._redelivering = True
                threading.Thread(target=self._redeliver_all, name="stemma", daemon=True).start()

    def _redeliver_all(self) -> None:
        while not self._closed.wait(_REDELIVERY_PAUSE):
            with self._lock:
                sessions = list(self._behind)
                if not sessions:
                    self._redelivering = False
                    return
            try:
                for session in sessions:
                    self._in_order(session, partial(self._redeliver, session)).result()
            except RuntimeError:
                return  # the lanes take no more work after close, or at exit

    def _redeliver(self, session: str) -> None:
        with suppress(StemmaError, OSError):
            self._deliver_spooled(self._hasty, session)
            with self._lock:
                self._behind.discard(session)


def _is_final(error: Exception) -> bool:
    """Tell a fault that the service finds in the batch from one of the service or the settings, which may pass."""
    return isinstance(error, InvalidError | ConflictError) and error.status is not None


def _deliver(stemma: Stemma, batch: Batch) -> None:
    """Send a batch, in halves if it is too large. A record that is too large stops no other."""
    key, records = batch["key"], batch["records"]
    try:
        stemma.api.append_records(
            project=batch["project"],
            native_id=batch["session_id"],
            subpath=batch.get("subpath"),
            key=key,
            records=records,
        )
    except TooLargeError:
        half = len(records) // 2
        if not half:
            raise
        # A repeat, in either language, splits in the same way and so has the same keys.
        refusal = None
        for number, part in enumerate((records[:half], records[half:])):
            try:
                _deliver(stemma, {**batch, "key": f"{key}.{number}", "records": part})
            except TooLargeError as error:
                refusal = error
        if refusal:
            raise refusal from None


def _set_aside(path: Path, error: Exception) -> None:
    refused = path.with_name(path.name + ".refused")
    with suppress(FileNotFoundError):
        path.rename(refused)
        _log.warning("a batch of records can never be delivered, and is kept in %s: %s", refused, error)
