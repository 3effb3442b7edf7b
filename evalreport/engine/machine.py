"""What the operating system says about memory."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

_OWN_GROUPS = Path("/proc/self/cgroup")
_GROUPS = Path("/sys/fs/cgroup")
# By the name of the controller: its limit, its usage, and the prefix of its statistics.
_CONTROLLERS = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


def resident() -> int:
    """The bytes that this process holds, with all that its allocators have yet to give back."""
    import psutil

    return psutil.Process().memory_info().rss


def free() -> int:
    """The bytes that it could take besides. psutil knows the machine, but not the container."""
    import psutil

    return max(min([psutil.virtual_memory().available, *_free_in_control_groups()]), 0)


def is_ram_disk(folder: Path) -> bool:
    import psutil

    kinds = {Path(mount.mountpoint): mount.fstype for mount in psutil.disk_partitions(all=True)}
    real = folder.resolve()
    kind = next((kinds[path] for path in (real, *real.parents) if path in kinds), None)
    return kind in ("tmpfs", "ramfs")


def _free_in_control_groups() -> Iterator[int]:
    """Under the limit of this process's group and of each above it, in either version of cgroups.

    Cached files count as used, though they give way.
    """
    for folder, (limit, usage, prefix) in _control_groups():
        # Most groups have no such files, or the limit `max`.
        with suppress(OSError, ValueError, KeyError):
            unused = int((folder / limit).read_text()) - int((folder / usage).read_text())
            stat = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
            yield unused + int(stat[f"{prefix}active_file"]) + int(stat[f"{prefix}inactive_file"])


def _control_groups() -> Iterator[tuple[Path, tuple[str, str, str]]]:
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else ():
        _, controller, path = line.split(":", 2)
        if controller in _CONTROLLERS:
            own = PurePosixPath(path.lstrip("/"))
            for group in (own, *own.parents):
                yield _GROUPS / controller / group, _CONTROLLERS[controller]
