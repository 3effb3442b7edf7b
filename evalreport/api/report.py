"""`evaluate` and `build`. They connect the stages: read, measure, judge, render."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from importlib import import_module
from pathlib import Path
from typing import Any

from evalreport.api.engines import with_cases
from evalreport.api.table import configure
from evalreport.audit import build_time, make_audit
from evalreport.cases import Cases
from evalreport.config import Config
from evalreport.config.load import load_config
from evalreport.config.parse import ConfigFile
from evalreport.engine.progress import Progress
from evalreport.errors import InputError
from evalreport.history import History
from evalreport.judge import judge, validate_checks
from evalreport.measure.measured import Measured
from evalreport.measure.stage import measure
from evalreport.results import Results, RowCounts


def evaluate(frame: Any = None, /, **settings: Any) -> Results:
    """Evaluate predictions and return the results, without writing a report.

    `frame` is a Polars DataFrame or LazyFrame, a pandas, Arrow or Spark table, a dict of columns,
    or what `data` takes, such as a path. The keyword arguments are the config's keys, and paths in
    them are relative to the working folder. A key that names a column also takes its values, as an
    array, a list or a Series. `outcomes` may be a table too. With `history`, the run is recorded
    there. Raises `InputError` if the settings or data are at fault.

    >>> results = evaluate(target=y, models={"rf": rf.predict_proba(X), "lr": lr.predict_proba(X)})
    >>> results = evaluate(frame, target="y", models=["a", "b"], segments=["region"])
    >>> results.save("report")
    """
    config, frame = configure(frame, settings)
    results, record = _evaluate(config, ConfigFile(), Path(), frame, Progress())
    record()
    return results


def build(config: str | os.PathLike[str], output: str | os.PathLike[str] | None = None) -> Results:
    """Do what `evalreport build` does: write the report for a config file, and return its results.

    `output` replaces the config's folder. A failed check raises nothing: see `Results.exit_code`.
    Raises `InputError` if the config or data is at fault, and then nothing is written.
    """
    return build_files(Path(config), None if output is None else Path(output), Progress())[0]


def build_files(path: Path, output: Path | None, progress: Progress) -> tuple[Results, list[Path]]:
    """`build`, with its progress and the paths that it wrote."""
    config, file = load_config(path)
    folder = output or path.parent / Path(config.output).expanduser()
    try:
        with ThreadPoolExecutor(1) as spare:
            # These load while Polars works, and any failure shows when they are used.
            spare.map(import_module, ["scipy.special", "evalreport.render"])
            results, record = _evaluate(config, file, path.parent, None, progress)
        progress.stage("Drawing the report")
        paths = results.save(folder)
    except InputError as error:
        raise InputError(file.locate(str(error), error.key) if error.key else str(error)) from None
    record()
    return results, paths


def templates_folder(folder: Path) -> Path:
    if not folder.is_dir():
        raise InputError(f"there is no folder of templates `{folder}`", ("templates",))
    return folder.resolve()


def _evaluate(
    config: Config, file: ConfigFile, base: Path, frame: Any, progress: Progress
) -> tuple[Results, Callable[[], None]]:
    """The results, and a call that adds them to the history with all that they were judged by."""
    created = build_time()
    templates = (
        templates_folder(base / Path(config.templates).expanduser()) if config.templates else None
    )

    def measure_all(cases: Cases) -> tuple[Cases, Measured]:
        validate_checks(config, cases)
        progress.stage(f"Measuring {cases.used or cases.population.height:,} rows")
        return cases, measure(cases, config, date.fromisoformat(created[:10]))

    progress.stage("Reading the data")
    cases, measured = with_cases(measure_all, config, base, frame, progress)
    progress.stage("Judging the results")
    results = Results(
        study=measured.study,
        rows=RowCounts(cases.read, cases.used, cases.excluded),
        audit=make_audit(config, cases, measured.study, created, file),
        metrics=measured.metrics,
        comparisons=measured.comparisons,
        tables=measured.tables,
        templates=templates,
    )
    notices = measured.notices + cases.notices
    if not config.history:
        return judge(results, notices, config.checks, None).without(measured.unlisted), lambda: None
    history = History.open(base / Path(config.history).expanduser(), results, config)
    results = judge(results, notices + history.notices, config.checks, history.past)
    return history.with_trend(results).without(measured.unlisted), lambda: history.record(results)
