"""What the stages may ask of a kind of model, and the registry of the kinds in `tasks/`."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from importlib import import_module
from pkgutil import iter_modules
from typing import ClassVar, Literal

from evalreport.metrics.data import DATA_METRICS
from evalreport.metrics.declare import Metric, Total

Outcome = Literal["event", "class", "amount"]
"""What a row's `y` holds: whether the event occurred, its class's position, or a number."""


class Task:
    """One kind of model. Each module of `tasks/` has one, as `TASK`."""

    name: ClassVar[str]
    outcome: ClassVar[Outcome]

    metrics: ClassVar[tuple[Metric, ...]]
    totals: ClassVar[Mapping[str, Total]]
    """The totals over rows that the metrics are formulas of."""
    per_class: ClassVar[tuple[Metric, ...]] = ()
    of_data: ClassVar[tuple[Metric, ...]] = DATA_METRICS
    """The metrics that describe the data, and need no estimate."""

    # The metrics' roles, by key. Of several, those that apply are used, in order of preference.
    primary: ClassVar[tuple[str, ...]]
    """Ranks the models."""
    headline: ClassVar[tuple[str, ...]]
    strength: ClassVar[tuple[str, ...]]
    """Tells a weak group from one that merely has another base rate."""
    naive: ClassVar[tuple[str, ...]]
    """Is set against the constant model."""
    level: ClassVar[str]
    """Compares the calibration of groups and periods."""
    judged: ClassVar[tuple[str, ...]] = ()
    """What else the findings rest on, which is measured whatever `metrics` says."""

    @cached_property
    def by_key(self) -> dict[str, Metric]:
        """Each metric by its key, those that exist only per class included."""
        return {metric.key: metric for metric in self.per_class + self.metrics + self.of_data}


class _Registry(Mapping[str, Task]):
    """The tasks by name. They are found on first use, since their modules import this one."""

    @cached_property
    def _found(self) -> dict[str, Task]:
        package = import_module("evalreport.tasks")
        modules = iter_modules(package.__path__, f"{package.__name__}.")
        tasks = (import_module(module.name).TASK for module in modules)
        return {task.name: task for task in tasks}

    def __getitem__(self, name: str) -> Task:
        return self._found[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._found)

    def __len__(self) -> int:
        return len(self._found)


TASKS: Mapping[str, Task] = _Registry()
