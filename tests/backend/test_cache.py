"""The kernel cache on disk. Whatever has happened to it, kernels give the right values."""

import errno
import itertools
import os
import stat
import subprocess
import sys
import threading
from pathlib import Path
from unittest import mock

import pytest

import workbench as wb
from tests import tools
from workbench.backend import store
from workbench.backend.cpu import cache
from workbench.backend.cpu.simd import calling

TEXT = "func.func @main(%x: i32) -> i32 { %y = arith.muli %x, %x : i32 return %y : i32 }"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("WORKBENCH_CACHE", str(tmp_path))
    return tmp_path / "kernels"


def comes_from_disk(text=TEXT):
    """Compile as a new process would, and check the kernel."""
    cache.machine_code.cache_clear()
    with mock.patch.object(calling, "build_nest", wraps=calling.build_nest) as build:
        assert wb.compile(wb.parse(text))(7) == 49
    return not build.called


def test_a_kernel_is_known_by_its_content(folder):
    assert [comes_from_disk(), comes_from_disk(TEXT.replace("%x", "%other"))] == [False, True]


@tools.not_on_windows("files have no modes")
def test_the_cache_is_private(folder):
    store.write("a", b"code")
    assert [stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.iterdir())] == [0o700, 0o600]  # fmt: skip


def flip_a_bit(data):
    middle = len(data) // 2
    return data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :]


@pytest.mark.parametrize("damage", [flip_a_bit, lambda data: data[:-9], lambda data: b""])
def test_a_damaged_file_is_replaced(folder, damage):
    comes_from_disk()
    (file,) = folder.iterdir()
    file.write_bytes(damage(file.read_bytes()))
    assert [comes_from_disk(), comes_from_disk()] == [False, True]


def test_a_file_under_the_wrong_name_is_not_used(folder):
    store.write("a", b"code")
    (folder / "a.kernel").rename(folder / "b.kernel")
    assert store.read("b") is None


@tools.not_on_windows("files have no modes")
def test_what_others_could_have_written_is_not_used(folder, monkeypatch):
    store.write("a", b"code")
    assert store.read("a") == b"code"
    with monkeypatch.context() as other_user:
        other_user.setattr(os, "geteuid", lambda: os.getuid() + 1)
        assert store.read("a") is None
        with pytest.raises(OSError, match="another user"):
            store.write("b", b"code")
    for path in folder, folder / "a.kernel":
        path.chmod(0o777)
    assert store.read("a") is None
    store.write("a", b"code")
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700


@pytest.mark.parametrize(
    ("step", "number"), [("os.fdopen", errno.ENOSPC), ("tempfile.mkstemp", errno.EROFS)]
)
def test_a_full_or_read_only_disk_only_costs_time(folder, monkeypatch, step, number):
    def fail(first, *_, **__):
        if step == "os.fdopen":
            os.close(first)  # As a write that fails would. Windows cannot delete an open file.
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(step, fail)
    assert not comes_from_disk() and not list(folder.iterdir())


def test_a_file_where_the_folder_should_be(folder):
    folder.write_text("mine")
    assert not comes_from_disk() and folder.read_text() == "mine"


def test_the_kernels_used_longest_ago_go_first(folder, monkeypatch):
    monkeypatch.setattr(store, "MAX_CACHE_BYTES", 3500)
    for age, key in enumerate("abcde"):
        store.write(key, bytes(1000))
        os.utime(folder / f"{key}.kernel", (age, age))
    store.read("a")
    for name in "crashed.draft", "busy.draft", "notes.txt":
        (folder / name).touch()
    for name in "crashed.draft", "notes.txt":
        os.utime(folder / name, (0, 0))
    monkeypatch.setattr(store, "_writes", itertools.count())  # As in a new process.
    store.write("f", b"")
    assert {path.stem for path in folder.iterdir()} == {*"adef", "busy", "notes"}


@tools.not_on_windows("a file that is being replaced cannot be opened")
def test_a_reader_never_sees_half_a_file(folder):
    versions = [bytes([n]) * 10**5 for n in range(2)]
    store.write("a", versions[0])
    writers = [
        threading.Thread(target=lambda data=data: [store.write("a", data) for _ in range(50)])
        for data in versions
    ]
    for writer in writers:
        writer.start()
    while any(writer.is_alive() for writer in writers):
        assert store.read("a") in versions


@pytest.mark.parametrize(
    ("what", "other"),
    [
        ("numba.__version__", "99.0"),
        ("llvmlite.__version__", "99.0"),
        ("sys.version", "3.99"),
        ("workbench.backend.cpu.cache._GENERATORS", ("backend/cpu/simd/memory.py",)),
    ],
)
def test_an_upgrade_changes_every_key(monkeypatch, what, other):
    before = cache._toolchain()
    monkeypatch.setattr(what, other)
    assert cache._toolchain.__wrapped__() != before


@pytest.mark.slow
def test_processes_share_the_cache_unless_their_processors_differ(folder):
    def start(**variables):
        script = "from tests.backend.test_cache import comes_from_disk; print(comes_from_disk())"
        return subprocess.Popen(
            [sys.executable, "-c", script],
            cwd=Path(__file__).parents[2],
            env=os.environ | variables,
            stdout=subprocess.PIPE,
            text=True,
        )

    runs = [start(), start(), start(NUMBA_CPU_NAME="generic")]
    said = [run.communicate()[0].strip() for run in runs]
    assert [run.returncode for run in runs] == [0, 0, 0] and said[2] == "False"
    assert len(list(folder.iterdir())) == 2 and comes_from_disk()
