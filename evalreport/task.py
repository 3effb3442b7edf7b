"""What the stages may ask of a kind of model, and the registry of the kinds in `tasks/`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from importlib import import_module
from pkgutil import iter_modules
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from evalreport.metrics.data import DATA_METRICS
from evalreport.metrics.declare import Metric, Total

if TYPE_CHECKING:
    import polars as pl

    from evalreport.cases import Model
    from evalreport.config import Config
    from evalreport.engine import Rows
    from evalreport.expr.inputs import Inputs
    from evalreport.judge.statements import ModelFinder
    from evalreport.measure.exhibits.request import Request
    from evalreport.measure.plan import Plan
    from evalreport.measure.subjects import Subject
    from evalreport.measure.tables.baselines import Constant
    from evalreport.metrics.expected import Expected
    from evalreport.read.arranged import Arranged, Reading
    from evalreport.read.outputs import Outputs
    from evalreport.read.table import Table
    from evalreport.read.task import Sourced
    from evalreport.read.wanted import Column
    from evalreport.render.sections import SectionMaker
    from evalreport.starter.columns import Candidate, Pool
    from evalreport.starter.distributions import Distribution
    from evalreport.starter.entries import Entry

Outcome = Literal["event", "class", "amount", "labels"]
"""What a row's `y` holds: whether the event occurred, its class's position, a number, or the
positions of any number of labels."""


class Task(ABC):
    """One kind of model. Each module of `tasks/` has one, as `TASK`.

    All of them load with the config and with `evalreport.expr`. So a method imports a stage's
    building blocks itself, when that stage calls it.
    """

    name: ClassVar[str]
    outcome: ClassVar[Outcome]
    ordered: ClassVar[bool] = False
    """Whether the classes' positions are steps of a scale, so that an error has a size."""

    metrics: tuple[Metric, ...]
    totals: ClassVar[Mapping[str, Total]]
    """The totals over rows that the metrics are formulas of."""
    class_nouns: ClassVar[tuple[str, str]] = "class", "classes"
    """What one of the `classes` is called, and several."""
    per_class: ClassVar[tuple[Metric, ...]] = ()
    expected: ClassVar[tuple[Expected, ...]] = ()
    """What can be estimated from the scores while the outcomes are awaited."""
    of_data: ClassVar[tuple[Metric, ...]] = DATA_METRICS
    """The metrics that describe the data, and need no estimate."""

    # The metrics' roles, by key. Of several, those that apply are used, in order of preference.
    primary: tuple[str, ...]
    """Ranks the models."""
    headline: tuple[str, ...]
    strength: tuple[str, ...]
    """Tells a weak group from one that merely has another base rate."""
    naive: tuple[str, ...]
    """Is set against the constant model. The first for each kind of output gets a test."""
    relative: str | None = None
    """Is the first of `strength` over that of no skill, in each group, or else 1 less that."""
    by_case: str | None = None
    """Counts each case alike, so it shows what a rare class hides in a mean over classes."""
    loss: str | None = None
    """Takes the leading roles, in a task that is `priced_by` it."""
    level: str | None = None
    """Compares the calibration of groups and periods. It needs the overall row of `levels`."""
    auc: ClassVar[str | None] = None
    """Is below 0.5 where the scores point the wrong way."""
    tie_breaks: ClassVar[tuple[str, ...]] = ()
    """Is a loss of the probabilities, which decides between models that rank alike."""
    judged: tuple[str, ...] = ()
    """What else the findings rest on, which is measured whatever `metrics` says."""
    incomparable: tuple[str, ...] = ()
    """What means different things for these models, and so cannot rank them."""
    also: tuple[str, ...] = ()
    """The optional metrics that are computed unless `metrics` narrows them."""
    baseline: tuple[str, str] = ("constant", "Constant model")
    """The baseline that the tables show beside the models, and the heading of its column."""
    has_own_course: bool = False
    """Whether the outcomes are meant to move with time, so that a shift in them is no drift."""

    symbols: ClassVar[str]
    """What the letters in the metrics' definitions stand for."""
    remarks: ClassVar[str] = ""
    """What the manual says below the metrics, in Markdown."""
    sample_check: ClassVar[str]
    """The check that `init` suggests, in YAML."""

    @cached_property
    def by_key(self) -> dict[str, Metric]:
        """Each metric by its key, those that exist only per class included."""
        declared = self.per_class + self.metrics + self.expected + self.of_data
        return {metric.key: metric for metric in declared}

    def is_called_for(self, config: Config) -> bool:
        """Whether the config has keys that make this task take the place of its outcome's usual."""
        return False

    def given(self, particulars: Mapping[str, Any]) -> Task:
        """The same task, with the roles that suit what `arrange` found."""
        return self

    def priced_by(self, loss: str | None) -> Task:
        """The same task for a model that prices risks, and is judged by this loss."""
        return self

    def claim(self, pool: Pool) -> tuple[Candidate, list[Entry]] | None:
        """For `init`, an outcome that is no plain column, with its entry and then the models'."""
        return None

    def layout(self, pool: Pool) -> list[Entry] | None:
        """All that `init` writes, if the table is laid out as some library writes this task's."""
        return None

    def recognises(self, pool: Pool, target: Candidate) -> bool:
        """Whether `init` should take a table for this task's, and not for the usual one's."""
        return False

    def refine(
        self, entries: list[Entry], pool: Pool, target: Candidate, distributions: list[Distribution]
    ) -> list[Entry] | None:
        """What `init` proposed for the outcome's usual task, amended if this one suits better."""
        return None

    @abstractmethod
    def propose(
        self, pool: Pool, target: Candidate, distributions: list[Distribution]
    ) -> list[Entry]:
        """The entries that `init` writes for `task` and then the models, whose columns it takes."""

    @abstractmethod
    def expression_columns(self, inputs: Inputs, metric: Metric) -> dict[str, pl.Expr]:
        """The columns that the metric's totals name, from the arguments of its expression."""

    @abstractmethod
    def read(
        self, config: Config, table: Table, target: Column, models: Sequence[Sourced]
    ) -> Outputs:
        """The target and each model's columns. `table` holds the rows whose target is known."""

    def arrange(self, reading: Reading) -> Arranged | None:
        """What the rows tell of each other, where a case cannot be judged by its own row alone."""
        return None

    def prepare(self, subject: Subject, model: Model, plan: Plan) -> Subject:
        """The model with any columns that the totals name beyond those that were read."""
        return subject

    @abstractmethod
    def constant_model(self, rows: Rows, k: int) -> Constant:
        """What a model that knows nothing would say of these outcomes, of k classes."""

    def baselines(
        self, subjects: Sequence[Subject], paired: bool, plan: Plan
    ) -> Iterable[dict[str, Any]]:
        """The rows of the `baselines` table."""
        from evalreport.measure.tables.baselines import baselines

        return baselines(subjects, paired, plan)

    def unlike_periods(self, subject: Subject, plan: Plan) -> Sequence[int]:
        """The codes of the periods that differ from the others by design, and so show no drift."""
        return ()

    def exhibits(self, request: Request) -> Iterable[tuple[str, pl.DataFrame]]:
        """One model's parts of the tables behind the figures, by table name."""
        return ()

    def levels(self, request: Request) -> Iterable[dict[str, Any]]:
        """One model's rows of the `levels` table, by which its calibration is judged."""
        return ()

    @abstractmethod
    def finders(self) -> Sequence[ModelFinder]:
        """What is asked of each model, beside what is asked in every task.

        The verdict rests on a finding about `chance` or a `naive_baseline`.
        """

    @abstractmethod
    def sections(self) -> Sequence[SectionMaker]:
        """The report's sections on the whole table, which come before those on its groups."""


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


def usual_task(outcome: Outcome) -> Task:
    """The task to take where the kind of outcome is all that is known."""
    return TASKS[import_module("evalreport.tasks").USUAL[outcome]]
