"""Time evalreport on unusual shapes of input, at a usual size and at ten times that."""

import argparse
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import harness
import shape_jobs as jobs
from harness import Command, Cost, Failed

LEAST_ROWS = 1000


@dataclass(frozen=True)
class Shape:
    title: str
    job: Callable[..., Command]
    usual: int = 100_000
    unit: str = "rows"
    rows: int | None = None
    """The fixed number of rows, where it is something else that grows."""

    def size(self, scale: float) -> int:
        return max(round(self.usual * scale), LEAST_ROWS if self.unit == "rows" else 3)

    def cost(self, folder: Path, size: int, scale: float, repeat: int) -> Cost:
        sizes = [max(round(self.rows * scale), LEAST_ROWS), size] if self.rows else [size]
        folder /= "x".join(map(str, sizes))
        costs = [harness.measure(self.job(folder, *sizes), folder) for _ in range(repeat)]
        return min(costs, key=lambda cost: cost.seconds)


SHAPES = {
    "parquet": Shape("Parquet, for comparison", jobs.plain),
    "csv": Shape("CSV", jobs.csv),
    "gzip": Shape("CSV in gzip", jobs.gzipped),
    "excel": Shape("Excel", jobs.excel, 20_000),
    "database": Shape("SQLite query", jobs.database),
    "wide-parquet": Shape("500 unused columns, Parquet", jobs.wide_parquet, 20_000),
    "wide-csv": Shape("500 unused columns, CSV", jobs.wide_csv, 20_000),
    "stacked": Shape("Stacked models, paired on a text id", jobs.stacked),
    "joined": Shape("A file for each model, joined on a text id", jobs.joined),
    "models": Shape("30 models", partial(jobs.models, count=30), 20_000),
    "more-models": Shape("More models, same rows", jobs.models, 3, "models", rows=50_000),
    "groups": Shape("10,000 groups", partial(jobs.groups, count=10_000)),
    "more-groups": Shape("More groups, same rows", jobs.groups, 1000, "groups", rows=300_000),
    "segments": Shape("Ten segment columns", partial(jobs.groups, count=8, columns=10)),
    "daily": Shape("Three years by day", jobs.daily),
    "classes": Shape("1,000 classes", partial(jobs.classes, count=1000), 2000),
    "more-classes": Shape("More classes, same rows", jobs.classes, 100, "classes", rows=5000),
    "weights": Shape("Weights", jobs.weights),
    "clusters": Shape("Clusters of about five rows", jobs.clusters),
    "ties": Shape("Scores of two decimals", jobs.ties),
    "rare": Shape("0.1% events", partial(jobs.plain, rate=0.001)),
    "balanced": Shape("50% events", partial(jobs.plain, rate=0.5)),
    "threshold": Shape("Threshold search", partial(jobs.plain, threshold={"optimize": "mcc"})),
    "history": Shape("History", jobs.history, 100, "runs"),
    "init": Shape("`init` on a CSV file", jobs.init, 300_000),
    "calls": Shape("`metric_table` on 1,000 rows, in one process", jobs.calls, 100, "calls"),
}


def _cells(name: str, shape: Shape, options: argparse.Namespace) -> list[str]:
    folder, size = options.data / "shapes" / name, shape.size(options.scale)
    usual, large = (shape.cost(folder, n, options.scale, options.repeat) for n in (size, 10 * size))
    return [
        f"{size:,} {shape.unit}",
        *(text for c in (usual, large) for text in (f"{c.seconds:.2f}", f"{c.megabytes:,.0f}")),
        f"{large.seconds / usual.seconds:.1f}×",
        f"{large.megabytes / usual.megabytes:.1f}×",
    ]


def _warm_up(names: list[str], data: Path) -> None:
    """Compile the libraries that the jobs import, by running the least of each kind of job."""
    harness.compile_evalreport()
    for name in ("csv", *(name for name in ("excel", "database") if name in names)):
        SHAPES[name].cost(data / "shapes" / name, LEAST_ROWS, 0, 1)


def main() -> int:
    options = harness.parser(__doc__, SHAPES, repeat=1).parse_args()
    names, failed = options.only or list(SHAPES), False
    _warm_up(names, options.data)
    titles = "Usual size", "s", "MB", "s at 10×", "MB at 10×", "Time grows", "Memory grows"
    harness.print_head("Name", "Shape", *titles)
    for name in names:
        try:
            cells = _cells(name, SHAPES[name], options)
        except Failed as error:
            print(error, file=sys.stderr)
            failed, cells = True, ["failed"] + [""] * (len(titles) - 1)
        harness.print_row(name, SHAPES[name].title, *cells)
    harness.print_setting(options, [])
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
