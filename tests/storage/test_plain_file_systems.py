"""Folders on file systems such as exFAT, which have no hard links and may not sync a folder."""

import errno
import os
import stat
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

import memvouch
from memvouch.storage.files import write_atomically


@pytest.fixture(autouse=True, params=[errno.EPERM, errno.ENOTSUP])
def plain_file_system(request, monkeypatch):
    def link(*paths, **options):
        raise OSError(request.param, os.strerror(request.param))

    def fsync(descriptor, real=os.fsync):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))
        real(descriptor)

    monkeypatch.setattr(os, "link", link)
    monkeypatch.setattr(os, "fsync", fsync)


def test_a_store_is_made_backed_up_and_restored(tmp_path):
    with memvouch.open(tmp_path / "store", embedder="none") as store:
        store.actor("ana").remember("The lease ends in May")
        store.backup(tmp_path / "backup", include_key=True)
    memvouch.restore(tmp_path / "backup", tmp_path / "restored")
    with memvouch.open(tmp_path / "restored", embedder="none") as store:
        assert [memory.text for memory in store.actor("ana").memories()] == ["The lease ends in May"]
        assert store.verify()


def test_of_several_that_make_one_file_exactly_one_succeeds(tmp_path):
    together = Barrier(8)

    def make(path, content):
        together.wait()
        try:
            write_atomically(path, content, replace=False)
        except FileExistsError:
            return None
        return content

    with ThreadPoolExecutor(8) as pool:
        for path in (tmp_path / f"{number}.key" for number in range(10)):
            made = pool.map(make, [path] * 8, [b"%d" % number for number in range(8)])
            assert list(filter(None, made)) == [path.read_bytes()]
    assert not list(tmp_path.glob("*.tmp"))
