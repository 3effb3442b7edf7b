"""Decide what to compute, and refuse a config that asks for what the data cannot give."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Self, get_args

from evalreport.cases import Cases, Model
from evalreport.config import Config
from evalreport.engine.divisions import WHOLE, Division
from evalreport.errors import InputError, unknown
from evalreport.measure.credit import Credit, credit_of, refuse_unmeasurable
from evalreport.measure.expected.choice import expected_metrics
from evalreport.measure.places import divisions_of
from evalreport.measure.pricing import power_of, pricing_loss
from evalreport.measure.protected import Protected, protected_columns
from evalreport.measure.scale import Scale
from evalreport.metrics import Metric, clinical, fairness
from evalreport.metrics.binary import NPV, PRECISION, SELECTION_RATE
from evalreport.metrics.credit import COST, cost_constants
from evalreport.metrics.data import DATA_AGE
from evalreport.metrics.declare import Needs
from evalreport.metrics.expected import Expected
from evalreport.metrics.fairness import Disparity
from evalreport.metrics.regression import TWEEDIE
from evalreport.task import TASKS, Task

MAX_CLASS_ROWS = 20_000
"""Past this many classes times groups, per-class results cover the whole table only."""
_QUANTILES: tuple[tuple[str, Needs], ...] = (("q0", "quantiles"), ("q1", "interval"))


@dataclass(frozen=True)
class Plan:
    """The metrics to compute and the places to compute them for."""

    task: Task
    metrics: tuple[Metric, ...]
    per_class: tuple[Metric, ...]
    divisions: tuple[Division, ...]
    named: frozenset[str]
    k: int
    beta: float
    intervals: bool
    level: float
    power: float = 1.0
    """That of the Tweedie deviance."""
    drawn: bool = False
    """Whether figures will follow, which read the same orderings as the metrics."""
    asked: frozenset[str] = frozenset()
    """The metrics that the config names anywhere."""
    expected: tuple[Expected, ...] = ()
    protected: tuple[Protected, ...] = ()
    favorable: str | None = None
    disparities: tuple[Disparity, ...] = ()
    """What is compared between the groups of the `protected` columns."""
    credit: Credit = field(default_factory=Credit)
    clinical: bool = False
    """Whether any model has a fixed risk threshold, which calls for the clinical metrics."""
    repeats: float = 1.0
    """How many times a cross-validation scored each case."""

    @property
    def constants(self) -> dict[str, float]:
        """The names that any formula may use."""
        costs = cost_constants(dict(self.credit.costs))
        return {"k": float(self.k), "beta": self.beta, "power": self.power} | costs

    @property
    def keys(self) -> set[str]:
        return {metric.key for metric in self.metrics + self.per_class + self.disparities}

    def divisions_for(self, metric: Metric) -> tuple[Division, ...]:
        return (WHOLE,) if metric.costly and metric.key not in self.named else self.divisions

    def reports_classes_at(self, metric: Metric) -> int:
        """The number of places, from the first, that get per-class rows of this metric."""
        places = sum(division.size for division in self.divisions)
        return places if metric.key in self.named or places * self.k <= MAX_CLASS_ROWS else 1

    def only(self, *keys: str, divisions: tuple[Division, ...] = (WHOLE,)) -> Self:
        """A plan for just these metrics, by default over the whole table."""
        metrics = tuple(self.task.by_key[key] for key in keys)
        return replace(self, metrics=metrics, per_class=(), divisions=divisions)


def supplied(model: Model) -> set[Needs]:
    """The kinds of metric that the model's columns speak to, even if their values then do not."""
    scored = "score" in model.rows.columns or "p0" in model.rows.columns
    if scored:
        return set(get_args(Needs))
    return {"target", "decision", *(kind for name, kind in _QUANTILES if name in model.rows)}


def _states_odds(model: Model) -> bool:
    """Whether the config fixes a threshold on its probability, and so prices a false alarm."""
    value = model.threshold.value if model.threshold else None
    if value is None or not 0 < value < 1 or "score" not in model.rows:
        return False
    return Scale.of(model).has_probability


def _called_for(
    task: Task, config: Config, cases: Cases, credit: Credit, is_clinical: bool
) -> Iterator[str]:
    """The optional metrics that other keys bring, unless `metrics` gives the list."""
    yield from task.also
    if task.loss:
        yield from task.headline
    if config.tweedie_power:
        yield TWEEDIE.key
    by_rate = any(model.threshold and model.threshold.selection_rate for model in cases.models)
    if config.fairness or credit.approval_rates or by_rate:
        yield SELECTION_RATE.key
    if credit.costs:
        yield COST.key
    if is_clinical:
        yield from (metric.key for metric in clinical.METRICS)


def make_plan(config: Config, cases: Cases) -> Plan:
    """Every metric that applies, or those named, with any that the checks and ranking need."""
    task = TASKS[cases.task].given(cases.particulars).priced_by(pricing_loss(config, cases))
    credit = credit_of(config, cases)
    for key, name in config.metric_entries.items():
        if name == TWEEDIE.key and config.tweedie_power is None:
            raise InputError(f"`{name}` needs `tweedie_power`, such as 1.5", key)
        if name == DATA_AGE.key and not config.time:
            raise InputError(f"`{name}` needs `time`, the column of dates", key)
        if key[0] == "group_metrics" and task.by_key[name] in set(task.per_class) - set(
            task.metrics
        ):
            raise InputError(f"`{name}` has a value for each class, and none for a group", key)
        refuse_unmeasurable(name, key, credit)
    needed = config.named_metrics
    is_clinical = task.outcome == "event" and any(map(_states_odds, cases.models))
    if not config.metrics:
        needed.update(_called_for(task, config, cases, credit, is_clinical))
    scored = any("score" in supplied(model) for model in cases.models)
    if scored and any(check.against or check.metric == "ks" for check in config.checks):
        # These checks hold only if the scores point the right way, which AUC shows.
        needed.add(task.auc or task.strength[0])
    named = {*config.metrics, *config.group_metrics}
    named |= {check.metric for check in config.checks if check.metric and check.by}
    kinds = set() if config.metrics else set().union(*map(supplied, cases.models))

    favorable = config.fairness.favorable if config.fairness else None
    disparities = tuple(
        metric
        for metric in _disparities(favorable)
        if config.fairness
        and metric in fairness.METRICS
        and (metric.key in needed or not config.metrics)
    )

    def wanted(metrics: tuple[Metric, ...]) -> tuple[Metric, ...]:
        return tuple(m for m in metrics if m.key in needed or (m.needs in kinds and not m.optional))

    return Plan(
        task=task,
        metrics=wanted(task.metrics),
        per_class=wanted(task.per_class),
        divisions=divisions_of(cases.groupings),
        named=frozenset(named),
        k=len(cases.classes),
        beta=config.beta,
        power=power_of(config),
        intervals=config.intervals,
        level=config.confidence_level,
        asked=frozenset(config.named_metrics),
        expected=expected_metrics(task, list(config.metric_entries.items()), config, cases),
        protected=protected_columns(config.fairness, cases) if config.fairness else (),
        favorable=favorable,
        disparities=disparities,
        credit=credit,
        clinical=is_clinical,
        repeats=cases.rows_per_id if config.repeat else 1.0,
    )


def _disparities(favorable: str | None) -> tuple[Disparity, ...]:
    of_decisions = fairness.IMPACT_RATIO if favorable else fairness.SELECTION_GAP
    of_errors = fairness.SENSITIVITY_GAP, fairness.SPECIFICITY_GAP
    return of_decisions, *of_errors, fairness.CALIBRATION_RATIO


def with_rates(plan: Plan) -> Plan:
    """The plan with the metrics that its disparities rest on."""
    if not plan.disparities:
        return plan
    needed = {*plan.metrics, SELECTION_RATE, *(disparity.of for disparity in plan.disparities)}
    return replace(plan, metrics=tuple(m for m in plan.task.metrics if m in needed))


def for_judging(plan: Plan, cases: Cases) -> Plan:
    """The plan with what the findings rest on, if `metrics` left it out."""
    task = plan.task
    kinds = set().union(*map(supplied, cases.models))
    added = [task.by_key[key] for key in (*task.strength, task.level, *task.judged) if key]
    added += [task.by_key[metric.of.key] for metric in plan.expected]
    if plan.clinical:
        added += [clinical.NET_BENEFIT, PRECISION, NPV]
    disparities = tuple(m for m in _disparities(plan.favorable) if m.needs in kinds)
    if plan.protected:
        plan = with_rates(replace(plan, disparities=disparities))
    keys = plan.keys | {metric.key for metric in added if metric.needs in kinds}
    return replace(
        plan,
        drawn=True,
        metrics=tuple(metric for metric in task.metrics if metric.key in keys),
        per_class=tuple(metric for metric in task.per_class if metric.key in keys),
    )


def champion_of(config: Config, cases: Cases) -> str:
    names = [model.name for model in cases.models]
    if config.champion is not None and config.champion not in names:
        raise InputError(unknown("model", config.champion, names), ("champion",))
    return config.champion or names[0]


def _share_a_threshold(models: Sequence[Model]) -> bool:
    """Whether they are all cut at the same risk, whatever the data."""
    risks = set()
    for model in models:
        value = model.threshold.value if model.threshold else 0.5
        if value is None:
            return len(models) == 1
        risks.add(Scale(model.score_type, model.score_direction).probability_of(value))
    return len(risks) == 1


def primary_of(config: Config, cases: Cases, plan: Plan) -> str | None:
    """The metric that ranks the models: as configured, or the first choice that all supply."""
    rankable = {m.key: m for m in plan.metrics if m.better in ("higher", "lower")}
    if config.primary_metric and config.primary_metric not in rankable:
        raise InputError(
            f"`{config.primary_metric}` cannot rank models; choose a metric of the whole model "
            "in which higher or lower is better",
            ("primary_metric",),
        )
    if config.primary_metric in plan.task.incomparable:
        message = f"`{config.primary_metric}` is not the same measure for each of these models"
        raise InputError(f"{message}, and cannot rank them", ("primary_metric",))
    rankable = {key: m for key, m in rankable.items() if key not in plan.task.incomparable}
    if not _share_a_threshold(cases.models):
        rankable = {key: m for key, m in rankable.items() if m.needs != "risk_threshold"}
        if config.primary_metric and config.primary_metric not in rankable:
            raise InputError(
                f"`{config.primary_metric}` ranks models only at one threshold; give them all the "
                "same number as `threshold`",
                ("primary_metric",),
            )
    shared = set.intersection(*map(supplied, cases.models))
    choices = [key for key in (*plan.task.primary, *config.metrics) if key in rankable]
    choices.sort(key=lambda key: rankable[key].needs not in shared)
    return config.primary_metric or next(iter(choices), None)
