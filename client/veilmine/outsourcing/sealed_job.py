"""Steps 4 and 6 of the exchange: a job's rounds, sealed on the way out and opened on return."""

import itertools
import time
from collections.abc import Generator, Iterable, Iterator

from veilmine_common import transport
from veilmine_common.envelope import Direction, JobKey, Opener, Sealer, tampered
from veilmine_common.progress import OnProgress, Stage
from veilmine_common.sealing_key import TrustedSealingKey, verify_sealing_key
from veilmine_common.wire import mining_pb2 as wire
from veilmine_common.wire.mining_pb2_grpc import MiningStub

_CONNECT_SECONDS = 15
_STAGE_OF_WIRE = {number: stage for stage, number in transport.WIRE_STAGES.items()}


class SealedJob:
    """Knows nothing of what the parts mean, so any kind of round can run through it."""

    def __init__(self, stub: MiningStub, signing_key: bytes, on_progress: OnProgress) -> None:
        on_progress(Stage.CONNECTING, 0, 0)
        self._stub, self._signing_key = stub, signing_key
        self._sealing_key = self._fetch_sealing_key()
        self._key = JobKey.generate()
        self._on_progress = on_progress
        self._next_round = 0
        self._failure: Exception | None = None
        self.request_digest = b""
        self.bytes_sent = self.bytes_received = 0

    def run_round(self, parts: Iterable[wire.RequestPart]) -> Generator[wire.ReplyPart]:
        """The reply's parts. They are the whole reply only once the iteration has ended."""
        round_number, self._next_round = self._next_round, self._next_round + 1
        if round_number:
            # A long job can outlive a sealing key.
            self._sealing_key = self._fetch_sealing_key()
        self.request_digest = b""
        self._on_progress(Stage.SENDING, 0, 0)
        call = self._stub.RunRound(self._sealed(parts, round_number))
        try:
            yield from self._opened(call, round_number)
        finally:
            call.cancel()
            if self._failure:
                raise self._failure

    def _fetch_sealing_key(self) -> TrustedSealingKey:
        hello = wire.GetSealingKeyRequest(protocol_version=transport.PROTOCOL_VERSION)
        announcement = self._stub.GetSealingKey(hello, timeout=_CONNECT_SECONDS)
        return verify_sealing_key(announcement, self._signing_key, time.time())

    def _sealed(
        self, parts: Iterable[wire.RequestPart], round_number: int
    ) -> Iterator[wire.RunRoundRequest]:
        try:
            header = wire.RoundHeader(
                job_id=self._key.job_id,
                sealing_key_id=self._sealing_key.key_id,
                wrapped_job_key=self._key.wrap(self._sealing_key.public_key),
                round=round_number,
            )
            yield self._counted(wire.RunRoundRequest(header=header))
            request = Sealer(self._key, Direction.REQUEST, round_number)
            for part in parts:
                batch = request.seal(part.SerializeToString())
                yield self._counted(wire.RunRoundRequest(batch=batch))
            self.request_digest = request.digest
            yield self._counted(wire.RunRoundRequest(batch=request.close()))
        except Exception as error:
            # This runs in gRPC's thread, which would log the error and report another.
            self._failure = error

    def _counted(self, message: wire.RunRoundRequest) -> wire.RunRoundRequest:
        self.bytes_sent += message.ByteSize()
        return message

    def _opened(
        self, messages: Iterator[wire.RunRoundResponse], round_number: int
    ) -> Iterator[wire.ReplyPart]:
        # The digest is known only when the request is all out, which the first message follows.
        first = next(messages, None)
        if first is None or not self.request_digest:
            raise tampered(Direction.REPLY, "is missing, or came before the request was sent")
        progress = Opener(self._key, Direction.PROGRESS, round_number, self.request_digest)
        reply = Opener(self._key, Direction.REPLY, round_number, self.request_digest)
        for message in itertools.chain([first], messages):
            self.bytes_received += message.ByteSize()
            if message.HasField("progress"):
                report = transport.parse(wire.Progress, progress.open(message.progress) or b"")
                stage = _STAGE_OF_WIRE.get(report.stage, Stage.MINING)
                self._on_progress(stage, min(report.done, report.total), report.total)
            elif (part := reply.open(message.batch)) is not None:
                self._on_progress(Stage.RECEIVING, 0, 0)
                yield transport.parse(wire.ReplyPart, part)
        reply.require_complete()
