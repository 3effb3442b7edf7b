"""The memory limit: what it is, where the rest goes, and that it changes no result."""

import gc
import io
import json
import os
import shutil
import signal
import stat
import subprocess
import sys
import tempfile
import threading
import time

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import evalreport
from evalreport.cli import main
from evalreport.config import parse_config
from evalreport.engine import LocalEngine, machine, run, scratch
from evalreport.engine.budget import Budget
from evalreport.engine.threads import parallel
from evalreport.errors import InputError
from evalreport.read.layout import width_of
from evalreport.render import progress
from tests.making import binary, project

MB = 1_000_000
FRAME = binary(3000)
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals, modes and resource limits")


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    """The system's temporary folder, here and in any command that is started."""
    folder = tmp_path / "temporary"
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@pytest.fixture
def holding(monkeypatch):
    """A call that says how much the process holds, on a machine with 10 GB free."""
    monkeypatch.setattr(machine, "free", lambda: 10_000 * MB)
    return lambda megabytes: monkeypatch.setattr(machine, "resident", lambda: megabytes * MB)


def start(arguments, setup="", **environment):
    """The command, on partitions of 800 rows."""
    script = "from evalreport.engine import budget, local; local.PARTITION_ROWS = 800\n"
    script += f"{setup}\nfrom evalreport.cli import run; raise SystemExit(run())"
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [sys.executable, "-c", script, *arguments]
    return subprocess.Popen(command, env=os.environ | environment, text=True, **pipes)


SPILL = "budget.Budget.may_keep = lambda self, size: False"


@pytest.mark.parametrize(
    ("text", "size"), [("2GB", 2e9), ("1.5 GiB", 1.5 * 2**30), ("800mb", 8e8), (10**9, 1e9)]
)
def test_sizes(text, size):
    assert parse_config({"target": "y", "score": "s", "memory_limit": text}).memory_limit == size


@pytest.mark.parametrize("text", ["lots", "1,5GB", "2 gigs", "50%", "-1GB", "2GB 5", True])
def test_what_is_no_size(text):
    with pytest.raises(InputError, match="`memory_limit`: should be a size such as `2GB`"):
        parse_config({"target": "y", "score": "s", "memory_limit": text})


def test_too_small_a_limit_is_refused_before_the_data_is_opened(tmp_path, holding, capsys):
    holding(120)
    (tmp_path / "c.yaml").write_text("data: none.csv\ntarget: y\nscore: s\nmemory_limit: 400MB")
    assert main(["build", str(tmp_path / "c.yaml")]) == 2
    message = capsys.readouterr().err
    assert "line 4: `memory_limit` is 400 MB" in message and "at least `450MB`" in message


def test_the_budget_allows_for_what_the_process_holds(holding, monkeypatch):
    monkeypatch.setattr(pl, "thread_pool_size", lambda: 64)
    holding(1000)
    tight, usual, beyond = Budget(2000 * MB), Budget(), Budget(50_000 * MB)
    assert [b.limit / MB for b in (tight, usual, beyond)] == [2000, 9000, 11_000]
    assert (tight.threads(), usual.threads()) == (3, 8)
    tight.note_partition(70 * MB)
    assert tight.threads() == 1
    assert tight.may_keep(20 * MB)
    holding(1301)
    assert not tight.may_keep(20 * MB) and usual.may_keep(20 * MB)


def test_a_low_limit_keeps_no_rows(holding):
    holding(100)
    assert not Budget(650 * MB).may_keep(20 * MB) and Budget(900 * MB).may_keep(20 * MB)


def test_a_pause_near_the_limit_ends_when_no_more_memory_comes_back(holding, monkeypatch):
    holding(100)
    budget = Budget(1100 * MB)
    budget.may_keep(20 * MB)
    falling = iter([1050, 1000, 1000, 700, 500])
    monkeypatch.setattr(time, "sleep", lambda _: holding(next(falling)))
    budget.wait_for_room()
    assert machine.resident() == 100 * MB
    holding(1090)
    budget.wait_for_room()
    assert machine.resident() == 1000 * MB
    budget.wait_for_room()
    assert machine.resident() == 700 * MB


def test_partitions_shrink_with_the_limit_and_the_width(holding, partitioned):
    partitioned(1 << 19)
    holding(100)
    limits = None, 2000 * MB, 812 * MB
    assert [LocalEngine(limit).rows_for(8) for limit in limits] == [1 << 19, 1 << 19, 250_000]
    assert LocalEngine(812 * MB).rows_for(40) == 50_000


def test_long_text_makes_a_row_wider():
    frame = pl.DataFrame({"short": ["a"], "long": ["a" * 800], "tags": [["a" * 80] * 2]})
    assert [width_of(frame, {name: set()}) for name in frame.columns] == [1, 50, 12]


@pytest.mark.parametrize(
    ("own", "folder", "limit", "usage", "prefix"),
    [
        ("0::/pod/job", "pod", "memory.max", "memory.current", ""),
        ("4:memory:/a/b", "memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
    ],
)
def test_a_container_limits_what_is_free(tmp_path, monkeypatch, own, folder, limit, usage, prefix):
    cached = f"{prefix}active_file 20\n{prefix}inactive_file 30\n"
    files = {"own": f"1:cpu:/\n{own}\n", "pod/job/memory.max": "max\n"}
    files |= {f"{folder}/{limit}": "1000\n", f"{folder}/{usage}": "700\n"}
    for name, text in (files | {f"{folder}/memory.stat": cached}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(machine, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(machine, "_GROUPS", tmp_path)
    assert machine.free() == 350


@pytest.mark.parametrize(("taken", "alone"), [(100, False), (600, True)])
def test_heavy_work_on_the_first_partition_leaves_one_thread(holding, monkeypatch, taken, alone):
    monkeypatch.setattr(pl, "thread_pool_size", lambda: 4)
    holding(100)

    def work(_):
        holding(300 + taken)
        return threading.current_thread()

    used = set(LocalEngine(1100 * MB).one_pass(work, range(4)))
    assert (used == {threading.current_thread()}) == alone


@pytest.mark.parametrize(("partition_rows", "together"), [(3000, True), (100, False)])
def test_tasks_share_the_threads_only_on_a_short_table(
    partitioned, holding, monkeypatch, partition_rows, together
):
    partitioned(partition_rows)
    monkeypatch.setattr(pl, "thread_pool_size", lambda: 4)
    with LocalEngine() as engine:
        engine.of_frame(FRAME)
        threads = set(parallel(lambda _: threading.current_thread(), range(3)))
    assert (threading.current_thread() not in threads) == together


def test_partitions_do_not_depend_on_how_the_rows_arrive(tmp_path, partitioned):
    partitioned(700)
    FRAME.write_parquet(tmp_path / "d.parquet", row_group_size=450)
    chunked = pl.concat(FRAME.iter_slices(1100), rechunk=False)
    engine = LocalEngine()
    scans = pl.scan_parquet(tmp_path / "d.parquet"), chunked.lazy()
    for rows in (*map(engine.read, scans), engine.of_frame(chunked)):
        parts = list(rows.each(run))
        assert [part.height for part in parts] == [700, 700, 700, 700, 200]
        assert {chunks for part in parts for chunks in part.n_chunks("all")} == {1}
        assert_frame_equal(pl.concat(parts), FRAME)


@posix
def test_a_spilled_frame_is_private_and_lasts_as_long_as_a_scan_of_it(temporary, partitioned):
    partitioned(spill=True)
    kind = pl.Categorical(pl.Categories.random())
    frame = pl.DataFrame({"x": [2, 1, 3], "c": pl.Series(["b", "c", "a"], dtype=kind)}).sort("x")
    with LocalEngine() as engine:
        scan = engine.store.keep(frame).scan().select("x", pl.col("c").to_physical())
        del frame
        gc.collect()
        (folder,) = temporary.iterdir()
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700
        assert run(scan).rows() == [(1, 1), (2, 0), (3, 2)]
        assert run(scan)["x"].flags["SORTED_ASC"]
        del scan
        deadline = time.monotonic() + 10
        while list(folder.iterdir()) and time.monotonic() < deadline:
            time.sleep(0.01)
        assert not list(folder.iterdir())
    assert not list(temporary.iterdir())


def test_the_folder_is_removed_after_success_and_after_a_fault(temporary, partitioned, monkeypatch):
    partitioned(1000, spill=True)
    made, make = [], tempfile.mkdtemp
    monkeypatch.setattr(tempfile, "mkdtemp", lambda **how: made.append(how) or make(**how))
    evalreport.metric_table(FRAME.lazy(), target="y", score="good", metrics="auc")
    broken = FRAME.with_columns(good=np.where(np.arange(3000) == 2500, np.inf, 0.5))
    with pytest.raises(InputError, match="row 2501") as still_held:
        evalreport.evaluate(broken.lazy(), target="y", score="good")
    assert made and still_held and not list(temporary.iterdir())


@pytest.mark.slow
@posix
def test_the_folder_is_removed_on_a_signal(tmp_path, temporary):
    pause = f"""{SPILL}
import signal, sys
from evalreport.api import report
signal.signal(signal.SIGINT, signal.default_int_handler)
def pause(cases, *_):
    kept = cases.models[0].rows.stored()
    print("spilled", flush=True)
    sys.stdin.read()
report.measure = pause"""
    config = project(tmp_path, FRAME, "score: good")
    with start(["build", config], pause) as first, start(["build", config], pause) as second:
        assert first.stdout.readline() == second.stdout.readline() == "spilled\n"
        assert len(list(temporary.glob("evalreport-*"))) == 2
        first.send_signal(signal.SIGINT)
        second.send_signal(signal.SIGTERM)
        assert (first.wait(), second.wait()) == (130, -signal.SIGTERM)
        assert first.stderr.read() == "evalreport: interrupted\n"
    assert not list(temporary.glob("evalreport-*")) and not (tmp_path / "report").exists()


@posix
def test_a_signal_does_not_cut_the_removal_short(temporary, partitioned, monkeypatch):
    partitioned(spill=True)
    remove = shutil.rmtree

    def interrupted(path, **how):
        signal.raise_signal(signal.SIGINT)
        remove(path, **how)

    monkeypatch.setattr(shutil, "rmtree", interrupted)
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt), LocalEngine() as engine:
        kept = engine.store.keep(FRAME)
    signal.signal(signal.SIGINT, usual)
    assert kept and not list(temporary.iterdir())


@posix
def test_a_full_disk(tmp_path, temporary):
    full = f"{SPILL}\nimport resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))"
    config = project(tmp_path, FRAME, "score: good")
    with start(["build", config], full, PYTHONDONTWRITEBYTECODE="1") as process:
        message = process.stderr.read()
    assert process.returncode == 2
    assert f"cannot be written to {temporary}: File too large; make room there" in message
    assert not list(temporary.glob("evalreport-*")) and not (tmp_path / "report").exists()


def test_a_ram_disk_is_avoided_or_else_counted(tmp_path, temporary, holding, monkeypatch):
    monkeypatch.setattr(machine, "is_ram_disk", lambda path: path.is_relative_to(temporary))
    monkeypatch.setattr(scratch, "_USUALLY_ON_DISK", tmp_path)
    frame = pl.DataFrame({"x": np.zeros(2_500_000)})
    holding(100)
    with LocalEngine(500 * MB) as engine:
        assert engine.store.budget.spare() == 200 * MB
        holding(270)
        kept = engine.store.keep(frame)
        with pytest.raises(InputError, match=r"is itself in memory \(tmpfs\); set TMPDIR"):
            engine.store.keep(frame)
    monkeypatch.delenv("TMPDIR")
    holding(100)
    with LocalEngine(500 * MB) as engine:
        assert engine.store.budget.spare() == 200 * MB
        holding(270)
        kept = [engine.store.keep(frame) for _ in range(2)]
        assert len(list(tmp_path.glob("evalreport-*/*"))) == len(kept)


@pytest.mark.slow
def test_every_output_has_the_same_bytes_whatever_the_memory_and_threads(tmp_path):
    frame = FRAME.with_columns(w=pl.col("noise") + 0.5, person=pl.int_range(3000) % 700)
    settings = """models: [good, twin]\nsegments: region\ntime: {column: day, every: quarter}
weight: w\ncluster: person\nhistory: runs\nchecks: [{metric: auc, min: 0.6}]"""
    ways = {"1": "", "4": SPILL}
    processes = []
    for threads, setup in ways.items():
        (tmp_path / threads).mkdir()
        config = project(tmp_path / threads, frame, settings + "\nmemory_limit: 2GB")
        environment = {"POLARS_MAX_THREADS": threads, "SOURCE_DATE_EPOCH": "1767225600"}
        processes.append(start(["build", "-q", config], setup, **environment))
    assert [(p.communicate()[1], p.returncode) for p in processes] == [("", 0)] * 2
    one, other = (
        {p.relative_to(tmp_path / way): p.read_bytes() for p in tmp_path.glob(f"{way}/*/*.*")}
        for way in ways
    )
    assert len(one) > 5 and [name for name in one | other if one[name] != other[name]] == []
    assert json.loads((tmp_path / "4/report/results.json").read_text())["metrics"]


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(("seconds", "shown"), [(0, True), (60, False)])
def test_the_bar_shows_the_current_pass_of_a_long_build(monkeypatch, partitioned, seconds, shown):
    partitioned(750)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    monkeypatch.setattr(progress, "_SECONDS_UNSEEN", seconds)
    with progress.ProgressBar() as bar:
        bar._timer.join(5 if shown else 0)
        bar.stage("Measuring")
        rows = LocalEngine(progress=bar).of_frame(FRAME)
        assert rows.collect().height == 3000
        next(rows.each(run))
    assert ("25% of pass 2" in terminal.getvalue()) if shown else not terminal.getvalue()
