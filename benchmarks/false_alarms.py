"""How often does a report warn when nothing is wrong, and how often when something is?

    python benchmarks/false_alarms.py [--reports 60] [--planted 5]

Every report has two calibrated models of equal skill, two segments (one with different base rates
or scales), five folds, eight quarters and a reference split. The same two models are then tried on
each of the `scenarios`. Exits 1 if more than 1 clean report in 10 of any kind raises a warning or a
problem, or 1 in 5 at an autocorrelation of 0.8.
"""

import argparse
import sys
from collections import Counter
from collections.abc import Iterable
from datetime import date

import numpy as np
import polars as pl
from scenarios import SCENARIOS
from simulated import TASKS, Model, World, markdown

import evalreport

SIZES = (500, 2_000, 10_000)
PLANTED_SIZES = (2_000, 10_000)
QUARTERS = pl.date_range(date(2024, 1, 1), date(2025, 10, 1), "1q", eager=True)
AUTOCORRELATED = ("daily series", "panel")
FAULTS = {
    "The challenger is noisier everywhere": "comparison",
    "The challenger is noisier in one region of four": "segment_regression",
    "Both are noisier in one region of four": "weak_segment",
    "The challenger is overconfident": "calibration",
    "The challenger predicts too high": "calibration",
    "Both are noisier in the last two quarters": "drift",
    "The outcomes rise in the last two quarters, unknown to the models": "drift",
    "Both are less noisy on the reference split": "overfit",
    "The challenger is noisier in one fold of five": "weak_segment",
}


def alarms(task: str, rows: int, seed: int, fault: int | None = None) -> set[str]:
    """The codes of one report's warnings and problems. `rows` are evaluated; as many are not."""
    random = np.random.default_rng([TASKS.index(task), rows, seed])
    region, channel, fold, quarter = (random.integers(k, size=2 * rows) for k in (4, 3, 5, 8))
    evaluated = np.arange(2 * rows) < rows
    level = 0.4 * (channel - 1)
    there, late = region == 0, evaluated & (quarter >= 6)
    sound, weak, faded = Model(), Model(0.5 + 1.5 * there), Model(0.5 + 1.5 * late)
    stale, overfitted = Model(shift=-0.6 * late), Model(0.5 + 0.5 * evaluated)
    planted = [
        (sound, Model(0.8)), (sound, weak), (weak, weak), (sound, Model(stretch=1.5)),
        (sound, Model(shift=0.5)), (faded, faded), (stale, stale), (overfitted, overfitted),
        (sound, Model(0.5 + 2.5 * (fold == 0))),
    ]  # fmt: skip
    champion, challenger = (sound, sound) if fault is None else planted[fault]
    if champion is stale:
        level = level - stale.shift / (4 if task == "regression" else 1)
    world = World(random, 2 * rows, level)
    table, settings = world.draw(task, {"champion": champion, "challenger": challenger})
    table = table.with_columns(
        region=region,
        channel=channel,
        fold=fold,
        day=QUARTERS.gather(quarter),
        part=pl.Series(["train", "test"]).gather(evaluated.astype(int)),
    )
    results = evalreport.evaluate(
        table,
        segments=["region", "channel"],
        fold="fold",
        time={"column": "day", "every": "quarter"},
        split={"column": "part", "evaluate": "test", "reference": "train"},
        **settings,
    )
    return codes_of(results)


def codes_of(results: evalreport.Results) -> set[str]:
    return {f.code for f in results.findings if f.severity in ("warning", "problem")}


def alarms_in(name: str, task: str, seed: int) -> set[str]:
    random = np.random.default_rng([list(SCENARIOS).index(name), TASKS.index(task), seed])
    models = {"champion": Model(), "challenger": Model()}
    table, settings = SCENARIOS[name].draw(task, random, models)
    if name == "low-default grades":
        # The default threshold catches no rare event, and the report is right to say so.
        settings |= {"threshold": "prevalence"}
    return codes_of(evalreport.evaluate(table, **settings))


def awkward(reports: int) -> bool:
    lines, quiet = [], True
    for name, scenario in SCENARIOS.items():
        found = {
            task: [alarms_in(name, task, i) for i in range(reports)] for task in scenario.tasks
        }
        shares = {task: np.mean(list(map(bool, own))) for task, own in found.items()}
        cells = [f"{shares[task]:.0%}" if task in shares else "" for task in TASKS]
        lines.append([name.capitalize(), f"{scenario.rows:,}", *cells, by_code(found.values())])
        quiet &= bool(max(shares.values()) <= (0.2 if name in AUTOCORRELATED else 0.1))
    print(f"\nClean reports that raise an alarm, of {reports} in each cell\n")
    print(markdown(["Data", "Cases", *map(str.title, TASKS), "Reports by code"], lines))
    return quiet


def by_code(found: Iterable[list[set[str]]]) -> str:
    codes = Counter(code for reports in found for codes in reports for code in sorted(codes))
    return ", ".join(f"`{code}` {count}" for code, count in codes.most_common())


def clean(reports: int) -> bool:
    lines, quiet = [], True
    for task in TASKS:
        found = [[alarms(task, rows, seed) for seed in range(reports)] for rows in SIZES]
        shares = [np.mean([bool(codes) for codes in size]) for size in found]
        named = by_code(found)
        lines.append([task, *(f"{s:.0%}" for s in shares), f"{np.mean(shares):.1%}", named])
        quiet &= bool(np.mean(shares) <= 0.1)
    print(f"Clean reports that raise an alarm, of {reports} at each size\n")
    print(markdown(["Task", *(f"{n:,} rows" for n in SIZES), "All", "Reports by code"], lines))
    return quiet


def power(reports: int) -> None:
    def found(task: str, rows: int, fault: int, code: str) -> str:
        return str(sum(code in alarms(task, rows, seed, fault) for seed in range(reports)))

    lines = [
        [name, f"`{code}`"]
        + [" / ".join(found(task, rows, i, code) for rows in PLANTED_SIZES) for task in TASKS]
        for i, (name, code) in enumerate(FAULTS.items())
    ]
    sizes = " / ".join(f"{n:,}" for n in PLANTED_SIZES)
    print(f"\nPlanted faults that are found, of {reports} reports at {sizes} rows\n")
    print(markdown(["Fault", "Code", *map(str.title, TASKS)], lines))


def main() -> int:
    parser = argparse.ArgumentParser(description="Simulate false alarms and planted faults.")
    parser.add_argument("--reports", type=int, default=60, help="clean reports of each kind")
    parser.add_argument("--planted", type=int, default=5, help="faulty reports of each kind")
    options = parser.parse_args()
    quiet = not options.reports or all([clean(options.reports), awkward(options.reports)])
    if options.planted:
        power(options.planted)
    return int(not quiet)


if __name__ == "__main__":
    sys.exit(main())
