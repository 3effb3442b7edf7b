"""Write docs/metrics.md from the declarations."""

from pathlib import Path

from evalreport.metrics import Metric
from evalreport.metrics.data import DATA_METRICS
from evalreport.render.sections.appendix import SYMBOLS, direction_of, range_of
from evalreport.task import TASKS

INTRO = """# Metrics

<!-- Written by docs/make_metrics.py from the declarations in evalreport/metrics. -->

An undefined value is null with its reason in `note`: never 0, NaN or a huge number. Each model is
measured on the rows that it scored. n is the number of cases, or their total weight. † marks what
is computed for the whole table only, unless `metrics` or a check by group names it.
"""

REMARKS = {
    "binary": """\
`recall` is accepted for `sensitivity`. F-scores come from counts, so they are 0 when nothing is
caught. Log loss and the calibration fit clip probabilities at 2.2e-16. With weights, counts are
sums of weights, and the pairs that tau-a divides by are (n² − Σ w²) / 2, so that rescaling the
weights does not change it.""",
    "multiclass": """\
Without `prediction`, the predicted class is the most probable, the first listed
winning a tie. In a macro or weighted mean of decisions, a class's undefined value counts as 0.

RASE runs from 0 to √(2/k), and uniform guessing scores √(k − 1)/k: 0.5, 0.4714 and 0.4330 for 2, 3
and 4 classes. Some texts give √((k − 1)/k), which omits the division by k; from 4 classes on that
exceeds the maximum, so every model would beat it. Uniform guessing is an easy bar when classes are
unbalanced, so the report sets the constant model's score beside it.""",
    "regression": """\
RSE and R² are taken about each group's own mean. MAPE, SMAPE and WAPE are in
percent. The weighted median is that of the table with each row repeated by its weight.""",
}
HEAD = "| Key | Meaning | Formula | Range | Better if |\n|---|---|---|---|---|"
DATA_REMARK = """\
Both are computed when `metrics` or a check names them, and `scored_share` also when a model left a
case unscored. The age needs `time`, and counts rows with or without an outcome."""


def row(metric: Metric) -> str:
    cells = [
        f"`{metric.key}`" + " †" * metric.costly,
        f"**{metric.title}.** {metric.meaning}",
        metric.definition.replace("|", "\\|"),
        range_of(metric),
        direction_of(metric),
    ]
    return f"| {' | '.join(cells)} |"


def page() -> str:
    parts = [INTRO]
    for name, task in TASKS.items():
        parts.append(f"## {name.capitalize()}\n\n{SYMBOLS[name]}\n")
        parts.append("\n".join([HEAD, *map(row, task.metrics)]) + "\n")
        if task.per_class:
            keys = ", ".join(f"`{metric.key}`" for metric in task.per_class)
            parts.append(f"Each class also gets {keys}, against the rest.\n")
        parts.append(REMARKS[name] + "\n")
    parts.append("## Every task\n")
    parts.append("\n".join([HEAD, *map(row, DATA_METRICS)]) + "\n")
    parts.append(DATA_REMARK + "\n")
    return "\n".join(parts)


if __name__ == "__main__":
    Path(__file__).with_name("metrics.md").write_text(page(), encoding="utf-8")
