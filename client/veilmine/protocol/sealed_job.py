"""Steps 4 and 6 over the channel: a job's rounds go out sealed, and their replies are opened.

The cryptography is all in `envelope` and `keys`. This module makes the calls in their order.
"""

import time
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import Any

from veilmine.protocol.channel import Connection
from veilmine_common.errors import StaleKeyError
from veilmine_common.progress import Stage
from veilmine_common.protocol import limits, transport
from veilmine_common.protocol.envelope import Direction, JobKey, Opener, Sealer
from veilmine_common.protocol.keys import TrustedSealingKey, verify_sealing_key
from veilmine_common.wire import mining_pb2 as wire

_STAGE_OF_WIRE = {number: stage for stage, number in transport.WIRE_STAGES.items()}
# A provider that answers at once must not make the client spin.
_SECONDS_BETWEEN_WATCHES = 0.1


class SealedJob:
    """A job at a provider: rounds that are numbered from 0, under one job key.

    It knows nothing of what the parts mean, so any kind of round can run through it.
    """

    def __init__(self, connection: Connection, key: JobKey | None = None) -> None:
        self.connection, self.key = connection, key or JobKey.generate()
        # A new job makes no contact before its first upload, or the provider could time the
        # preparation. One that is taken up again must still find the same provider and protocol.
        self._sealing_key = self._fetch_sealing_key() if key else None
        self._next_round = 0
        self.request_digest = b""

    def run_round(self, parts: Iterable[wire.RequestPart]) -> Generator[wire.ReplyPart]:
        """The reply's parts. They are the whole reply only once the iteration has ended."""
        number, self._next_round = self._next_round, self._next_round + 1
        try:
            self.upload(number, parts)
            self.wait(number)
            yield from open_reply(self.key, number, self.request_digest, self.download(number))
        finally:
            self.end_best_effort(number)

    def upload(self, number: int, parts: Iterable[wire.RequestPart], detach: bool = False) -> None:
        """Step 4: seal a round's request and send it. A detached one's reply is kept longer."""
        self.connection.on_progress(Stage.SENDING, 0, 0)
        sealer = Sealer(self.key, Direction.REQUEST, number)
        groups = _in_groups(sealer.seal_all(parts))
        header, _ = self._begin(number, wire.UploadRequest, next(groups), detach)
        stored: Callable[[], object] = lambda: None  # noqa: E731
        # Each group is sealed while the one before it travels.
        for group in groups:
            stored()
            stored = self.connection.begin(wire.UploadRequest(header=header, batches=group))
        stored()
        self.request_digest = sealer.digest

    def watch(self, number: int) -> int | None:
        """Until when the reply is kept, or None if there is none yet. Raises if it failed."""
        status = self.connection.call(wire.WatchRoundRequest(name=self._name(number)))
        if status.HasField("failure"):
            raise self.connection.explain(status.failure)
        if status.HasField("ready_until"):
            return int(status.ready_until)
        report = status.progress
        stage = _STAGE_OF_WIRE.get(report.stage, Stage.MINING)
        self.connection.on_progress(stage, min(report.done, report.total), report.total)
        return None

    def wait(self, number: int) -> None:
        while True:
            next_at = time.monotonic() + _SECONDS_BETWEEN_WATCHES
            if self.watch(number) is not None:
                return
            time.sleep(max(next_at - time.monotonic(), 0))

    def download(self, number: int) -> Iterator[wire.Batch]:
        """The reply's batches, still sealed. Each call travels while the last one's are used."""
        name = self._name(number)
        answer = self.connection.begin(wire.DownloadRequest(name=name))
        while True:
            self.connection.on_progress(Stage.RECEIVING, 0, 0)
            response = answer()
            has_more = response.batches and not response.batches[-1].last
            if has_more:
                request = wire.DownloadRequest(name=name, cursor=response.cursor)
                answer = self.connection.begin(request)
            yield from response.batches
            if not has_more:
                return

    def call_group(self, call: wire.GroupCall) -> wire.GroupState:
        """Seal a call about a group as a round of its own, and open its answer."""
        number, self._next_round = self._next_round, self._next_round + 1
        sealer = Sealer(self.key, Direction.REQUEST, number)
        batches = list(sealer.seal_all([call]))
        _, response = self._begin(number, wire.GroupRequest, batches)
        self.request_digest = sealer.digest
        opener = Opener(self.key, Direction.REPLY, number, sealer.digest)
        return transport.parse(wire.GroupState, b"".join(opener.open_all(response.batches)))

    def end(self, number: int) -> None:
        self.connection.call(wire.EndRoundRequest(name=self._name(number)))

    def end_best_effort(self, number: int) -> None:
        """End a round if that is quick, so that Ctrl-C frees a worker and no reply is left."""
        if self.connection.has_answered:
            self.connection.call_best_effort(wire.EndRoundRequest(name=self._name(number)))

    def _begin(
        self,
        number: int,
        request: type[wire.UploadRequest | wire.GroupRequest],
        batches: list[wire.Batch],
        detach: bool = False,
    ) -> tuple[wire.RoundHeader, Any]:
        """Send the first batches with the wrapped job key, again if the sealing key was stale."""

        def send() -> tuple[wire.RoundHeader, Any]:
            self._sealing_key = self._sealing_key or self._fetch_sealing_key()
            header = wire.RoundHeader(
                name=self._name(number),
                sealing_key_id=self._sealing_key.key_id,
                wrapped_job_key=self.key.wrap(self._sealing_key.public_key),
                is_detached=detach,
            )
            return header, self.connection.call(request(header=header, batches=batches))

        try:
            return send()
        except StaleKeyError:
            self._sealing_key = None
            return send()

    def _fetch_sealing_key(self) -> TrustedSealingKey:
        hello = wire.GetSealingKeyRequest(protocol_version=transport.PROTOCOL_VERSION)
        announcement = self.connection.call(hello)
        return verify_sealing_key(announcement, self.connection.invite.signing_key, time.time())

    def _name(self, number: int) -> wire.RoundName:
        return wire.RoundName(job_id=self.key.job_id, round=number)


def open_reply(
    key: JobKey, number: int, request_digest: bytes, batches: Iterable[wire.Batch]
) -> Iterator[wire.ReplyPart]:
    """Step 6: the parts of a reply, which opens only if it answers the request with this digest."""
    for part in Opener(key, Direction.REPLY, number, request_digest).open_all(batches):
        yield transport.parse(wire.ReplyPart, part)


def _in_groups(batches: Iterable[wire.Batch]) -> Iterator[list[wire.Batch]]:
    group, size = [], 0
    for batch in batches:
        group.append(batch)
        size += len(batch.ciphertext)
        if size >= limits.PART_BYTES or batch.last or len(group) == limits.MAX_BATCHES_PER_CALL:
            yield group
            group, size = [], 0
