"""What the owner keeps of a detached job. docs/files.md describes it."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from fractions import Fraction
from pathlib import Path
from typing import Any, Self

import numpy as np

from veilmine.rules.filters import RuleFilter
from veilmine.sales.baskets import Baskets
from veilmine.sales.money import PARTS_OF_A_UNIT, whole_parts
from veilmine.sales.non_products import NonProducts
from veilmine.settings import settings_folder
from veilmine_common.drafts import delete_abandoned_drafts
from veilmine_common.errors import InputError
from veilmine_common.files import make_private_folder, staged, sync_folder
from veilmine_common.patterns import Task
from veilmine_common.protocol.envelope import JobKey
from veilmine_common.protocol.invite import Invite
from veilmine_common.ragged import Ints, Ragged

SHORT_ID = 8
_VERSION = 2
_FILE_NAME = re.compile(r"[0-9a-f]{32}\.npz")


class DamagedRecordError(InputError):
    """A job's record cannot be read. The other jobs are none the worse for it."""


@dataclass(frozen=True)
class JobTicket:
    """All of a job's record but its baskets, so that listing jobs reads none of those."""

    invite: Invite
    key: JobKey
    request_digest: bytes
    bytes_sent: int
    # Seconds since the Unix epoch.
    submitted_at: float
    sales_file: str | None
    # What saving the result must not overwrite.
    inputs: list[str]
    # What the owner wants, and the part of it that the provider was given.
    asked: Task
    sent: Task
    verify: str
    # The files that `veilmine jobs fetch` writes unless it is told others, by their option.
    outputs: dict[str, str]
    filter: RuleFilter

    def to_json(self) -> str:
        return json.dumps(
            {
                "version": _VERSION,
                "invite": json.loads(self.invite.to_json()),
                "job_id": self.key.job_id.hex(),
                "job_key": self.key.secret.hex(),
                "request_digest": self.request_digest.hex(),
                "bytes_sent": self.bytes_sent,
                "submitted_at": self.submitted_at,
                "sales_file": self.sales_file,
                "inputs": self.inputs,
                "asked": asdict(self.asked),
                "sent": asdict(self.sent),
                "verify": self.verify,
                "outputs": self.outputs,
                "filter": asdict(self.filter),
            },
            default=str,
        )

    @classmethod
    def from_json(cls, document: bytes) -> Self:
        fields = json.loads(document)
        if fields["version"] == 1:
            # That version had no way to ask for a sample.
            fields["verify"] = "full"
        elif fields["version"] != _VERSION:
            raise ValueError("another version")
        return cls(
            Invite.from_json(json.dumps(fields["invite"]).encode(), "The job's invite"),
            JobKey(bytes.fromhex(fields["job_id"]), bytes.fromhex(fields["job_key"])),
            bytes.fromhex(fields["request_digest"]),
            fields["bytes_sent"],
            fields["submitted_at"],
            fields["sales_file"],
            fields["inputs"],
            _task(fields["asked"]),
            _task(fields["sent"]),
            fields["verify"],
            fields["outputs"],
            RuleFilter(**fields["filter"]),
        )


@dataclass(frozen=True)
class JobRecord:
    """A job's files in the private folder: its ticket and baskets, then its reply or rejection."""

    path: Path

    @classmethod
    def all(cls) -> list[Self]:
        """Every job's record. A copy under another name, as a sync tool makes, is no job."""
        # A killed `mine --detach` leaves its baskets in a draft, which no job's deletion reaches.
        delete_abandoned_drafts(_folder())
        paths = sorted(_folder().glob("*.npz"))
        return [cls(path) for path in paths if _FILE_NAME.fullmatch(path.name)]

    @classmethod
    def create(cls, ticket: JobTicket, baskets: Baskets, item_of_symbol: Ints) -> Self:
        """Store a job with a copy of its baskets, since the sales file may change meanwhile."""
        record = cls(_folder() / f"{ticket.key.job_id.hex()}.npz")
        paths = list(map(str, baskets.paths))
        texts = json.dumps(
            {
                "items": baskets.items,
                "notes": baskets.notes,
                "paths": paths,
                "is_grouped": baskets.is_grouped,
                "families": baskets.families,
                "products": sorted(baskets.non_products.spared),
                "non_products": sorted(baskets.non_products.added),
                "all_products": baskets.non_products.spares_all,
            }
        )
        with staged(record.path, private=True) as draft, draft.open("wb") as file:
            np.savez(
                file,
                ticket=_as_array(ticket.to_json()),
                texts=_as_array(texts),
                starts=baskets.contents.starts,
                contents=baskets.contents.values,
                amounts=np.empty(0) if (amounts := baskets.amounts) is None else amounts,
                item_of_symbol=item_of_symbol,
            )
        sync_folder(_folder())
        return record

    @property
    def reply(self) -> Path:
        """The file of the sealed reply. Once it exists, the provider was told to delete its own."""
        return self.path.with_suffix(".reply")

    @property
    def rejection(self) -> Path:
        """The file that says why the result failed its check, if it did."""
        return self.path.with_suffix(".rejected")

    def why_rejected(self) -> str | None:
        """Why the result failed its check, if it did. A damaged rejection still stands."""
        if not self.rejection.exists():
            return None
        with suppress(OSError, UnicodeDecodeError):
            if (reason := self.rejection.read_text("utf-8")) and reason.isprintable():
                return reason
        return "The provider's result failed its check. Tell the provider's operator."

    def ticket(self) -> JobTicket:
        with self._opened() as arrays:
            ticket = JobTicket.from_json(arrays["ticket"].tobytes())
            if ticket.key.job_id.hex() != self.path.stem:
                raise ValueError("another job's record")
            return ticket

    def baskets_and_symbols(self) -> tuple[Baskets, Ints]:
        with self._opened() as arrays:
            # numpy stops short of the checksum if damage has shortened an array's shape.
            if arrays.zip.testzip():
                raise ValueError("a wrong checksum")
            texts = json.loads(arrays["texts"].tobytes())
            contents = Ragged(arrays["starts"], arrays["contents"])
            amounts = arrays["amounts"]
            baskets = Baskets(
                tuple(texts["items"]),
                contents,
                tuple(texts["notes"]),
                tuple(map(Path, texts["paths"])),
                money=whole_parts(amounts * PARTS_OF_A_UNIT) if len(amounts) else None,
                is_grouped=texts["is_grouped"],
                families=tuple(texts.get("families") or ()) or None,
                non_products=NonProducts().amended(
                    texts.get("products", ()),
                    texts.get("non_products", ()),
                    texts.get("all_products", False),
                ),
            )
            return baskets, arrays["item_of_symbol"]

    def damaged(self, fault: str) -> DamagedRecordError:
        """The error for a file of this job. `fault` says what is wrong and how to mend it."""
        return DamagedRecordError(
            f"{fault}, or run `veilmine jobs cancel --here {self.path.stem[:SHORT_ID]}`."
        )

    def delete(self) -> None:
        # The key goes first: without it the others mean nothing.
        for path in (self.path, self.reply, self.rejection):
            path.unlink(missing_ok=True)

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        try:
            # numpy would leave a damaged file open, and Windows could then not delete it.
            with self.path.open("rb") as file, np.load(file) as arrays:
                yield arrays
        except FileNotFoundError:
            raise InputError(f"Job {self.path.stem} was fetched or cancelled already.") from None
        except PermissionError:
            raise self.damaged(f"{self.path} may not be read. Change its permissions") from None
        except MemoryError:
            raise
        # zipfile, numpy and json raise errors of a dozen kinds on damaged bytes.
        except Exception:
            raise self.damaged(
                f"{self.path} is damaged or from a newer Veilmine. Restore it, upgrade"
            ) from None


def prepare_folder() -> None:
    """Make the folder of records. No job may be sent whose record has no place."""
    try:
        for folder in (settings_folder(), _folder()):
            make_private_folder(folder)
    except OSError as error:
        raise InputError(
            f"Cannot make {_folder()}: {error.strerror}. Set XDG_CONFIG_HOME to a folder of yours."
        ) from None


def _folder() -> Path:
    return settings_folder() / "jobs"


def _task(fields: dict[str, Any]) -> Task:
    confidence = fields["min_confidence"]
    return replace(Task(**fields), min_confidence=confidence and Fraction(confidence))


def _as_array(text: str) -> Any:
    return np.frombuffer(text.encode(), dtype=np.uint8)
