import pytest

from tests.support.system import is_private
from veilmine_common import batch_file
from veilmine_common.wire import mining_pb2 as wire
from veilmine_provider.storage.blobs import FolderBlobs, TemporaryBlobs

# Larger than a reader's buffer.
BATCHES = [wire.Batch(index=index, ciphertext=bytes([index]) * 300_000) for index in range(4)]


@pytest.fixture(params=["folder", "temporary"])
def blobs(request, tmp_path):
    blobs = FolderBlobs(tmp_path / "rounds") if request.param == "folder" else TemporaryBlobs()
    batch_file.write(blobs.create("reply"), 0, BATCHES, durably=blobs.is_durable)
    return blobs


def test_two_readers_each_get_all_of_a_blob(blobs):
    readers = [batch_file.read_batches(blobs.path("reply")) for _ in range(2)]
    assert list(zip(*readers, strict=True)) == [(batch, batch) for batch in BATCHES]


def test_a_write_replaces_all_after_its_offset(blobs):
    offset = batch_file.size_of(BATCHES[:1])
    size = batch_file.write(blobs.path("reply"), offset, BATCHES[3:], durably=blobs.is_durable)
    assert list(batch_file.read_batches(blobs.path("reply"))) == BATCHES[::3]
    assert size == batch_file.size_of(BATCHES[::3])


def test_deleting_a_blob_breaks_no_download(blobs):
    reader = batch_file.read_batches(blobs.path("reply"))
    first = next(reader)
    blobs.delete("reply")
    assert [first, *reader] == BATCHES
    blobs.delete("reply")
    assert blobs.names() == set()


def test_a_folder_of_blobs_is_private(tmp_path):
    assert is_private(FolderBlobs(tmp_path / "rounds").create("request"))
    assert is_private(tmp_path / "rounds")
