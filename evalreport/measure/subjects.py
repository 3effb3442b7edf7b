"""Turn each model's outputs into the columns that the declarations name."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from math import inf
from typing import Self

import polars as pl

from evalreport.cases import Model
from evalreport.measure.kernels.work import run
from evalreport.measure.plan import Plan
from evalreport.measure.scale import Scale
from evalreport.measure.thresholds import Cut, choose_cut
from evalreport.metrics import Metric, multiclass
from evalreport.metrics.declare import Needs
from evalreport.results import ModelInfo

_NO_SCORES = "the model gives no scores"
_NO_PROBABILITIES = "the model gives no probabilities"
_RANKING_SCORE = "the score is not a probability: it goes outside 0 to 1"
_DECLARED_RANKING = "the score is not a probability: the config declares it a ranking score"


@dataclass(frozen=True)
class Subject:
    """A model that is ready to be measured. `lacks` says why a kind of metric is undefined."""

    name: str
    rows: pl.DataFrame
    reference: pl.DataFrame | None = None
    pending: pl.DataFrame | None = None
    lacks: dict[Needs, str] = field(default_factory=dict)
    cut: Cut = field(default_factory=Cut)
    scale: Scale = field(default_factory=Scale)

    @property
    def info(self) -> ModelInfo:
        cut, scale = self.cut, self.scale
        return ModelInfo(self.name, cut.rule, cut.tuned, cut.failure, scale.type, scale.direction)

    def has(self, needs: Needs) -> bool:
        return needs not in self.lacks

    def able(self, metrics: tuple[Metric, ...]) -> list[Metric]:
        return [metric for metric in metrics if self.has(metric.needs)]

    def on(self, rows: pl.DataFrame) -> Self:
        """The same model on other rows."""
        return replace(self, rows=rows, reference=None, pending=None)

    def mapped(self, change: Callable[[pl.DataFrame], pl.DataFrame]) -> Self:
        """The same model, with each of its sets of rows changed alike."""
        reference, pending = (
            None if rows is None else change(rows) for rows in (self.reference, self.pending)
        )
        return replace(self, rows=change(self.rows), reference=reference, pending=pending)


def prepare(model: Model, plan: Plan) -> Subject:
    subject = Subject(model.name, model.rows, model.reference, model.pending)
    if "score" in model.rows.columns:
        return _with_score(subject, model, plan.beta)
    if "p0" in model.rows.columns:
        return subject.mapped(lambda rows: summarised(rows, plan.k))
    return replace(subject, lacks={"score": _NO_SCORES, "probability": _NO_PROBABILITIES})


def summarised(rows: pl.DataFrame, k: int) -> pl.DataFrame:
    """Multiclass rows with the summaries of their probabilities."""
    y, stored = pl.col("y"), [pl.col(f"p{j}") for j in range(k)]
    wide = [p.cast(pl.Float64) for p in stored]
    query = rows.lazy().with_columns(
        p_true=multiclass.probability_of(y, wide),
        top=multiclass.most_probable(stored).cast(rows["y"].dtype),
        top_p=pl.max_horizontal(stored),
    )
    query = query.with_columns(**multiclass.summarise(y, pl.col("p_true"), wide))
    if "prediction" not in rows.columns:
        query = query.with_columns(prediction="top")
    return run(query)


def _with_score(subject: Subject, model: Model, beta: float) -> Subject:
    scale = Scale.of(model)
    lacks: dict[Needs, str] = {}
    if not scale.has_probability:
        lacks["probability"] = _DECLARED_RANKING if model.score_type else _RANKING_SCORE
    subject = subject.mapped(scale.with_probability)
    cut = choose_cut(replace(model, rows=subject.rows, reference=subject.reference), scale, beta)
    if cut.failure:
        lacks["decision"] = cut.failure
    elif cut.value is not None:
        # Compared in the stored type: widened, a Float32 0.7 would fall below the threshold 0.7.
        lowest_event = inf if cut.value == inf else scale.flipped(cut.value)
        stored = subject.rows[scale.risk].dtype
        flagged = pl.col(scale.risk) >= pl.lit(lowest_event).cast(stored)
        subject = subject.mapped(lambda rows: rows.with_columns(prediction=flagged))
    return replace(subject, lacks=lacks, cut=cut, scale=scale)
