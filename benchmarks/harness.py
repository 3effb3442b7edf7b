"""Run a command in its own process, and measure its wall time and peak memory."""

import argparse
import compileall
import importlib.util
import os
import platform
import subprocess
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

HERE = Path(__file__).resolve().parent
Command = tuple[str | Path, ...]

# Linux starts a child's peak memory at its parent's, so a bare interpreter does the starting.
_STOPWATCH = """
import os, sys, time
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
start = time.perf_counter()
child = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet)
_, status, usage = os.wait4(child, 0)
print(time.perf_counter() - start, usage.ru_maxrss, os.waitstatus_to_exitcode(status))
"""


class Failed(Exception):
    """A measured command did not succeed."""


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float


def measure(command: Command, folder: Path) -> Cost:
    """Run `command` in `folder`. It leaves bytecode behind, so that a warm-up compiles it all."""
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    done = subprocess.run(
        [sys.executable, "-S", "-c", _STOPWATCH, *command],
        cwd=folder,
        env=environment | {"DO_NOT_TRACK": "1"},
        capture_output=True,
        text=True,
    )
    seconds, peak, code = done.stdout.split() or (0, 0, "none")
    if code != "0":
        raise Failed(f"`{' '.join(map(str, command))}`: exit code {code}\n{done.stderr[-2000:]}")
    return Cost(float(seconds), int(peak) * (1 if sys.platform == "darwin" else 1024) / 1e6)


def cli(*arguments: str | Path) -> Command:
    return (sys.executable, "-m", "evalreport", *arguments)


def script(name: str, *arguments: str | Path, python: str | Path = sys.executable) -> Command:
    return (python, HERE / "sides" / f"{name}.py", *arguments)


def compile_evalreport() -> None:
    compileall.compile_dir(Path(importlib.util.find_spec("evalreport").origin).parent, quiet=1)


def parser(description: str, names: Iterable[str], repeat: int) -> argparse.ArgumentParser:
    names = list(names)
    made = argparse.ArgumentParser(description=description)
    made.add_argument(
        "--only", nargs="+", action="extend", choices=names, metavar="NAME", help=", ".join(names)
    )
    made.add_argument("--scale", type=float, default=1, help="multiplies the sizes; default: 1")
    made.add_argument("--repeat", type=int, default=repeat, help=f"best of; default: {repeat}")
    made.add_argument(
        "--data",
        type=lambda text: Path(text).resolve(),
        default=HERE / "data",
        metavar="DIR",
        help="where generated data is kept; default: benchmarks/data",
    )
    return made


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_head(*titles: str) -> None:
    print_row(*titles)
    print_row(*["---"] * len(titles))


def print_setting(options: argparse.Namespace, packages: Sequence[str], *more: str) -> None:
    """The method, the hardware and the versions."""
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = (line.partition(": ")[2] for line in lines if line.startswith("model name"))
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    versions = [f"{name} {version(name)}" for name in ("evalreport", "polars", "numpy", *packages)]
    print(
        f"\nWhole-process wall time and peak RSS, best of {options.repeat}, with bytecode compiled,"
        f" at scale {options.scale:g}.\n{next(names, platform.machine())}, {cores} cores,"
        f" {memory:.0f} GiB, {platform.system()}.\nPython {platform.python_version()},"
        f" {', '.join([*versions, *more])}."
    )
