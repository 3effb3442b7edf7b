"""A set of files changes as one, whatever happens meanwhile."""

import errno
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from evalreport.files import staging, write_together

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and permissions")

SIGNAL_AT_EACH_RENAME = """
import os, pathlib, signal, sys
from evalreport.files import write_together
number = signal.Signals[sys.argv[2]]
if number != signal.SIGKILL:
    signal.signal(number, signal.default_int_handler if number == 2 else signal.SIG_DFL)
sys.addaudithook(lambda event, _: event == "os.rename" and os.kill(os.getpid(), number))
write_together(pathlib.Path(sys.argv[1]), {"a": b"new", "b": b"new"})
"""


def everything(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def signalled(folder, name):
    write_together(folder, {"a": b"old", "b": b"old"})
    command = [sys.executable, "-c", SIGNAL_AT_EACH_RENAME, folder, name]
    return subprocess.run(command, capture_output=True).returncode


@posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_takes_effect_after_the_renames(tmp_path, name):
    assert signalled(tmp_path, name) == -signal.Signals[name]
    assert everything(tmp_path) == {"a": b"new", "b": b"new"}


@posix
def test_what_a_killed_run_left_is_cleared(tmp_path):
    assert signalled(tmp_path, "SIGKILL") == -signal.SIGKILL
    for hidden, name in ((".evalreport-k3x_09ab", "0"), (".evalreport-settings", "mine")):
        (tmp_path / hidden).mkdir()
        (tmp_path / hidden / name).write_bytes(b"x")
    write_together(tmp_path, {"a": b"next"})
    mine = {".evalreport-settings": False, "mine": b"x"}
    assert everything(tmp_path) == {"a": b"next", "b": b"old"} | mine


def test_writers_take_turns(tmp_path):
    write_together(tmp_path, {"count": b"0"})

    def add_one(_):
        with staging(tmp_path) as staged:
            staged.add("count", b"%d" % (int((tmp_path / "count").read_bytes()) + 1))
            staged.publish(["count"])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add_one, range(40)))
    assert everything(tmp_path) == {"count": b"40"}


@pytest.mark.parametrize("hard_links", [True, False])
def test_a_locked_file_is_named_and_the_earlier_files_stay(tmp_path, monkeypatch, hard_links):
    write_together(tmp_path, {"a": b"old", "stale": b"old", "metrics.csv": b"old"})
    before = everything(tmp_path)

    def refuse(*paths):
        raise PermissionError(errno.EACCES, "Access is denied")

    def replace(source, target, really=os.replace):
        (refuse if target.name == "metrics.csv" else really)(source, target)

    monkeypatch.setattr(os, "replace", replace)
    if not hard_links:
        monkeypatch.setattr(os, "link", refuse)
    with staging(tmp_path) as staged:
        for name in ("a", "figures/b", "metrics.csv"):
            staged.add(name, b"new")
        with pytest.raises(PermissionError, match=r"open in another program.*metrics\.csv"):
            staged.publish(["a", "stale", "figures/b", "metrics.csv"])
    assert everything(tmp_path) == before


@posix
def test_files_are_staged_with_the_usual_permissions(tmp_path):
    (tmp_path / "usual").mkdir()
    (tmp_path / "usual/a").touch()
    with staging(tmp_path) as staged:
        path = staged.add("a", b"")
        assert path.parent.stat().st_mode == (tmp_path / "usual").stat().st_mode
        assert path.stat().st_mode == (tmp_path / "usual/a").stat().st_mode
