"""Turn each model's outputs into the columns that the declarations name."""

from dataclasses import dataclass, field, replace
from typing import Self

import polars as pl

from evalreport.cases import Model
from evalreport.measure.plan import Plan
from evalreport.measure.thresholds import Cut, choose_cut
from evalreport.measure.work import run
from evalreport.metrics import Metric, multiclass
from evalreport.metrics.declare import Needs

_NO_SCORES = "the model gives no scores"
_NO_PROBABILITIES = "the model gives no probabilities"
_RANKING_SCORE = "the score is not a probability: it goes outside 0 to 1"


@dataclass(frozen=True)
class Subject:
    """A model that is ready to be measured. `lacks` says why a kind of metric is undefined."""

    name: str
    rows: pl.DataFrame
    reference: pl.DataFrame | None = None
    lacks: dict[Needs, str] = field(default_factory=dict)
    cut: Cut = field(default_factory=Cut)

    def has(self, needs: Needs) -> bool:
        return needs not in self.lacks

    def able(self, metrics: tuple[Metric, ...]) -> list[Metric]:
        return [metric for metric in metrics if self.has(metric.needs)]

    def on(self, rows: pl.DataFrame) -> Self:
        """The same model on other rows."""
        return replace(self, rows=rows, reference=None)


def prepare(model: Model, plan: Plan) -> Subject:
    subject = Subject(model.name, model.rows, model.reference)
    if "score" in model.rows.columns:
        return _with_score(subject, model, plan.beta)
    if "p0" in model.rows.columns:
        reference = None if model.reference is None else summarised(model.reference, plan.k)
        return replace(subject, rows=summarised(model.rows, plan.k), reference=reference)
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
    tables = [rows for rows in (model.rows, model.reference) if rows is not None]
    score = pl.col("score")
    within = (score.min() >= 0) & (score.max() <= 1)
    is_probability = all(rows.select(within).item() is not False for rows in tables)
    lacks: dict[Needs, str] = {} if is_probability else {"probability": _RANKING_SCORE}
    cut = choose_cut(model, is_probability, beta)
    columns = {"p": score} if is_probability else {}
    if cut.failure:
        lacks["decision"] = cut.failure
    elif cut.value is not None:
        # Compared in the stored type: widened, a Float32 0.7 would fall below the threshold 0.7.
        columns["prediction"] = score >= pl.lit(cut.value).cast(model.rows["score"].dtype)
    rows, *reference = (table.with_columns(**columns) for table in tables)
    return replace(subject, rows=rows, reference=next(iter(reference), None), lacks=lacks, cut=cut)
