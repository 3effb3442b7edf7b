"""Time evalreport beside its peers, and check that their values agree with ours.

Exits 1 if a side fails or the values differ. A missed target shows in the table.
"""

import json
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import harness
from agreement import disagreements
from contests import CONTESTS, Bench, Contest
from harness import Command, Cost, Failed

TITLES = "Work", "Against", "Our s", "Our MB", "Their s", "Their MB", "Ratio", "Target", "Met"


@dataclass(frozen=True)
class Outcome:
    cost: Cost
    metrics: list[dict]
    query_seconds: float | None
    versions: str | None


def _once(command: Command) -> Outcome:
    with TemporaryDirectory() as folder:
        cost = harness.measure(command, Path(folder))
        found = json.loads(Path(folder, "results.json").read_text(encoding="utf-8"))
    return Outcome(cost, found["metrics"], found.get("query_seconds"), found.get("versions"))


@cache
def _best(command: Command, repeat: int) -> Outcome:
    """The fastest run. A side that serves two contests is timed once."""
    outcomes = [_once(command) for _ in range(repeat)]
    queries = [outcome.query_seconds for outcome in outcomes if outcome.query_seconds]
    fastest = min(outcomes, key=lambda outcome: outcome.cost.seconds)
    return replace(fastest, query_seconds=min(queries, default=None))


def _judged(contest: Contest, ours: Cost, theirs: Cost) -> tuple[str, str, str]:
    """The ratio, the target, and whether it is met."""
    speedup, goals = theirs.seconds / ours.seconds, {}
    if contest.speedup:
        goals[f"{contest.speedup:g}× as fast"] = speedup >= contest.speedup
    if contest.memory_share:
        met = ours.megabytes <= contest.memory_share * theirs.megabytes
        goals[f"{contest.memory_share:.0%} of the memory"] = met
    if contest.growth:
        goals[f"at most {contest.growth:g}× the time"] = 1 / speedup <= contest.growth
    if contest.megabytes:
        goals[f"at most {contest.megabytes:,} MB"] = ours.megabytes <= contest.megabytes
    return (
        f"{1 / speedup:.2f}× the time" if contest.growth else f"{speedup:.2f}×",
        "; ".join(goals),
        "; ".join("yes" if met else "**no**" for met in goals.values()),
    )


def _rows(contest: Contest, ours: Outcome, theirs: Outcome) -> Iterator[list[str]]:
    costs = {contest.work: (ours.cost, theirs.cost)}
    if ours.query_seconds and theirs.query_seconds:
        alone = Cost(ours.query_seconds, 0), Cost(theirs.query_seconds, 0)
        costs["The same query alone, on a loaded frame"] = alone
    for work, pair in costs.items():
        cells = [(f"{c.seconds:.2f}", f"{c.megabytes:,.0f}" if c.megabytes else "") for c in pair]
        yield [work, contest.against, *cells[0], *cells[1], *_judged(contest, *pair)]


def _compete(contest: Contest, bench: Bench, repeat: int) -> tuple[Outcome, Outcome, int]:
    """Both sides' outcomes, and how many values agreed."""
    for side in (contest.ours, contest.theirs):
        _best(side(replace(bench, scale=0)), 1)  # A tiny run compiles all that the side imports.
    ours, theirs = (_best(side(bench), repeat) for side in (contest.ours, contest.theirs))
    expected = (_once(contest.oracle(bench)) if contest.oracle else theirs).metrics
    if lines := disagreements(ours.metrics, expected):
        raise Failed("\n".join([f"{len(lines)} values differ:", *lines[:10]]))
    return ours, theirs, len(expected)


def main() -> int:
    parser = harness.parser(__doc__, CONTESTS, repeat=3)
    parser.add_argument(
        "--evidently-python",
        type=lambda text: Path(text).absolute(),
        metavar="PATH",
        help="a Python that has Evidently; default: one that is set up under the data folder",
    )
    options = parser.parse_args()
    bench = Bench(options.data, options.scale, options.evidently_python)
    harness.compile_evalreport()
    harness.print_head(*TITLES)
    failed, agreed, versions = [], 0, set()
    for name in options.only or CONTESTS:
        try:
            ours, theirs, count = _compete(CONTESTS[name], bench, options.repeat)
        except Failed as error:
            print(f"{name}: {error}", file=sys.stderr)
            failed.append(name)
            continue
        for row in _rows(CONTESTS[name], ours, theirs):
            harness.print_row(*row)
        agreed += count
        versions |= {theirs.versions} - {None}
    harness.print_setting(options, ["pandas", "scikit-learn", "polars-ds", "rapidstats"], *versions)
    print(f"FAILED: {', '.join(failed)}." if failed else f"All {agreed:,} compared values agree.")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
