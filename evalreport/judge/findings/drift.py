"""What changed over time?"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import polars as pl

from evalreport.cases import MISSING_GROUP
from evalreport.codes import CODES
from evalreport.judge.findings.contrasts import (
    against_the_rest,
    gaps,
    in_brief,
    is_further_off,
    is_worse,
    off_level,
)
from evalreport.judge.findings.materiality import (
    OVER_TIME,
    RATE_ODDS,
    Yardstick,
    half_the_skill,
    leaning,
    noise_hides_skill,
    odds_gap,
)
from evalreport.judge.findings.shifts import shifts
from evalreport.judge.statements import Statement, Where, critical, strength, with_sizes
from evalreport.metrics import Metric
from evalreport.results import Results, Severity
from evalreport.results.numbers import agreeing, in_text, joined, percent, plural, show
from evalreport.results.results import Row

_OFF_IN_A_PERIOD = 1.5
"""This many times the gap that matters overall."""
_MOST_NAMED = 6
_RISEN, _SOARED = 2, 5
"""A forecast's loss gets a note, and a warning, at so many times that of the periods before."""
UNEXPLAINED_RISE = "risen"
"""The kind of a note that leaves no all-clear."""


def find_drift(results: Results) -> Iterator[Statement]:
    found = list(shifts(results))
    if time := results.study.time:
        found = [*_event_rate(results, time), *_models(results, time), *found]
        blamed = {one.model for one in found if one.evidence == "time" and one.bad}
        for model in results.models if results.task.has_own_course else ():
            found += () if model in blamed else _risen(results, time, model)
        in_time = [statement for statement in found if statement.evidence == "time"]
        if not any(one.bad or one.kind == UNEXPLAINED_RISE for one in in_time):
            differences = [*_better(results), *_unsteady(results, time)]
            found += differences or _no_drift(results, time)
    yield from found


@dataclass(frozen=True)
class _Run:
    """Some periods, as unbroken stretches, their contrast with others, and words for those."""

    stretches: list[list[str]]
    row: Row
    others: str

    @property
    def periods(self) -> list[str]:
        return [period for stretch in self.stretches for period in stretch]

    @property
    def when(self) -> str:
        is_span = len(self.stretches) == 1 and len(self.periods) > 1
        return f"{'from' if is_span else 'in'} {_named(self.stretches)}"

    def told(self, metric: Metric) -> str:
        told = against_the_rest(metric, self.row, self.others)
        if metric.basis != "sums" and len(self.periods) > 1:
            return told.replace(" is ", " averages ", 1)
        return told


def _named(stretches: Sequence[Sequence[str]]) -> str:
    names = [f"{s[0]} to {s[-1]}" if s[1:] else s[0] for s in stretches[:_MOST_NAMED]]
    if more := sum(map(len, stretches[_MOST_NAMED:])):
        names.append(plural(more, "later period"))
    return joined(names, len(names))


def _runs(results: Results, model: str, key: str | None, tests: int) -> list[_Run]:
    """The runs that differ beyond doubt. Each was set against what the earlier ones left."""
    runs: list[_Run] = []
    small = set(results.table("groups", model=model, too_small=True)["group"])
    needs_both_classes = key in results.task.strength
    earlier: list[list[str]] = []
    for rows in results.table("changes", model=model, metric=key).partition_by("run"):
        row, periods = rows.row(0, named=True), rows["group"].to_list()
        if row["p_value"] >= CODES["drift"].alpha / tests:
            break
        stretches = [stretch["group"].to_list() for stretch in rows.partition_by("stretch")]
        others = "the other periods"
        if earlier:
            others += f" (leaving out {_named(sorted(earlier))})"
        if not (needs_both_classes and len(periods) < 3 and small.intersection(periods)):
            runs.append(_Run(stretches, row, others))
        earlier += stretches
    return runs


def _said(
    time: str,
    model: str | None,
    runs: list[_Run],
    kind: str,
    what: str,
    told: str,
    briefs: list[str],
) -> Statement:
    """The clearest run, then the others in brief."""
    clause = f"{what} {runs[0].when}"
    text = f"{clause[0].upper()}{clause[1:]}: {told}."
    if also := [f"{run.when} ({brief})" for run, brief in zip(runs, briefs, strict=True)][1:]:
        text += f" Also {joined(also)}."
    places: dict[Where, str] = {(time, period): text for run in runs for period in run.periods}
    return Statement(
        "drift",
        "warning",
        model,
        text,
        "time",
        kind,
        clause,
        briefs[0],
        places,
        cites=runs[0].row["metric"],
    )


def _by_side(runs: list[_Run], rising: list[bool]) -> Iterator[tuple[bool, list[_Run]]]:
    for side in dict.fromkeys(rising):
        yield side, [run for run, rises in zip(runs, rising, strict=True) if rises == side]


def _event_rate(results: Results, time: str) -> Iterator[Statement]:
    runs = _runs(results, results.study.champion, "prevalence", 1)
    runs = [run for run in runs if abs(odds_gap(run.row["value"], run.row["rest"])) >= RATE_ODDS]
    for higher, same in _by_side(runs, [run.row["value"] > run.row["rest"] for run in runs]):
        rates = [percent(run.row["value"]) for run in same]
        told = f"{rates[0]}, against {percent(same[0].row['rest'])} in {same[0].others}"
        what = f"the event rate is {'higher' if higher else 'lower'}"
        yield _said(time, None, same, "rate", what, told, rates)


def _models(results: Results, time: str) -> Iterator[Statement]:
    for model in results.models:
        if metric := strength(results, model):
            what = "it ranks worse" if metric.key == results.task.auc else "it performs worse"
            worse = list(_worse(results, time, model, metric, "strength", what))
            if results.task.loss and noise_hides_skill(results, model):
                # The loss for a unit of exposure also rises when the policies are merely shorter.
                worse = []
            yield from worse or _lost_skill(results, time, model)
        if results.task.level is None:
            continue
        level = results.task.by_key[results.task.level]
        if level.ideal is None:
            yield from _worse(results, time, model, level, "level", "it is less well calibrated")
        else:
            yield from _off_level(results, time, model)


def _worse(
    results: Results, time: str, model: str, metric: Metric, kind: str, what: str
) -> Iterator[Statement]:
    runs = _runs(results, model, metric.key, len(results.models))
    runs = [run for run in runs if is_worse(metric, run.row, OVER_TIME)]
    if metric.basis == "bins":
        # Noise alone raises ECE in a small period, and the lower end allows for that.
        runs = [run for run in runs if run.row["lowest"] > run.row["rest"]]
    if runs:
        briefs = [in_brief(metric, run.row) for run in runs]
        yield _said(time, model, runs, kind, what, runs[0].told(metric), briefs)


def _lost_skill(results: Results, time: str, model: str) -> Iterator[Statement]:
    """Where the outcomes are mostly noise, a loss shows in RSE and hardly in RMSE."""
    if not noise_hides_skill(results, model):
        return
    relative = results.task.by_key[str(results.task.relative)]
    runs = _runs(results, model, relative.key, len(results.models))
    if runs := [r for r in runs if r.row["value"] - r.row["rest"] >= half_the_skill(r.row)]:
        briefs = [show(relative, run.row["value"]) for run in runs]
        yield _said(time, model, runs, "skill", "it explains less", runs[0].told(relative), briefs)


def _off_level(results: Results, time: str, model: str) -> Iterator[Statement]:
    runs = _runs(results, model, results.task.level, len(results.models))
    if not runs:
        return
    yardstick = Yardstick.of(results, model)
    runs = [run for run in runs if is_further_off(yardstick, run.row, _OFF_IN_A_PERIOD)]
    for over, same in _by_side(runs, [gaps(yardstick, run.row)[0] > 0 for run in runs]):
        pairs = (yardstick.shown(run.row["predicted"], run.row["observed"]) for run in same)
        briefs = [" against ".join(pair) for pair in pairs]
        told = off_level(yardstick, same[0].row, same[0].others)
        yield _said(time, model, same, "level", f"it {leaning(over)}", told, briefs)


def _better(results: Results) -> Iterator[Statement]:
    """A few periods that are better than the others are no fault, but no all-clear either."""
    for model in results.models:
        if metric := strength(results, model):
            for run in _runs(results, model, metric.key, len(results.models)):
                if is_worse(
                    metric, {"value": run.row["rest"], "rest": run.row["value"]}, OVER_TIME
                ):
                    text = f"It does better {run.when}: {run.told(metric)}."
                    yield Statement(
                        "drift", "note", model, text, "time", f"better {run.when}", cites=metric.key
                    )
                    break


def _unsteady(results: Results, time: str) -> Iterator[Statement]:
    """Periods that are plainly worse, but no further apart than shocks to single dates can be."""
    others = "the other periods"
    # The number of rows says nothing of how far the periods of a series should differ.
    for model in () if results.task.has_own_course else results.models:
        if (metric := strength(results, model)) is None:
            continue
        rows = _beyond_their_rows(results, time, model, metric.key)
        if odd := [r for r in rows if not r["too_small"] and is_worse(metric, r, OVER_TIME)]:
            what, told = "does worse", against_the_rest(metric, odd[0], others)
        elif rows := _beyond_their_rows(results, time, model, results.task.level):
            yardstick = Yardstick.of(results, model)
            odd = [row for row in rows if is_further_off(yardstick, row, _OFF_IN_A_PERIOD)]
            what, told = "is further off", off_level(yardstick, odd[0], others) if odd else ""
        if odd:
            text = (
                f"It {what} in {_named([[row['group']] for row in odd])} than the number of rows "
                f"explains. In {odd[0]['group']}, {told}. The data cannot tell a change from "
                "passing ups and downs."
            )
            yield Statement("drift", "note", model, text, "time", text, cites=odd[0]["metric"])


def _risen(results: Results, time: str, model: str) -> Iterator[Statement]:
    """Over few windows, a rise in a forecast's loss widens its own interval, however large."""
    if (metric := strength(results, model)) is None:
        return
    rows = results.table("contrasts", model=model, by=time, metric=metric.key).sort("group")
    loss, size = pl.col("value"), pl.col("n")
    rows = rows.with_columns(rest=((loss * size).cum_sum() / size.cum_sum()).shift())
    is_uneven = (pl.col("z_independent").abs() > critical(0.05, rows.height)).any()
    odd = rows.filter(is_uneven, loss > _RISEN * pl.col("rest"))
    if odd.is_empty():
        return
    worst = odd.sort(loss / pl.col("rest"), maintain_order=True).row(-1, named=True)
    clause = f"it does far worse in {_named([[period] for period in odd['group']])}"
    told = against_the_rest(metric, worst, "the periods before")
    text = f"I{clause[1:]}: " + f"in {worst['group']}, " * (odd.height > 1) + told
    text += ". The data cannot tell a lasting change from a passing shock."
    severity: Severity = "warning" if worst["value"] > _SOARED * worst["rest"] else "note"
    found = Statement("drift", severity, model, text, "time", UNEXPLAINED_RISE, clause)
    places: dict[Where, str] = {(time, period): text for period in odd["group"]}
    yield replace(found, brief=show(metric, worst["value"]), places=places, cites=metric.key)


def _beyond_their_rows(results: Results, time: str, model: str, key: str | None) -> list[Row]:
    """The periods that would differ from the others if their rows were independent."""
    rows = with_sizes(results, results.table("contrasts", model=model, by=time, metric=key))
    bar = critical(CODES["drift"].alpha, rows.height * len(results.models))
    return rows.filter(pl.col("z_independent").abs() > bar).to_dicts()


def _no_drift(results: Results, time: str) -> Iterator[Statement]:
    """What was tested, and in how many periods the interval rules out a fall that matters."""
    model = results.study.champion
    metric = strength(results, model)
    groups = results.table("groups", model=model, by=time).filter(pl.col("group") != MISSING_GROUP)
    if metric is None or results.study.confidence_level is None or groups.height < 2:
        return
    if in_skill := noise_hides_skill(results, model):
        metric = results.task.by_key[str(results.task.relative)]
    rows = results.table("contrasts", by=time, metric=metric.key)
    rows = rows.drop_nulls(["low", "high", "rest"]).join(
        groups.filter(~pl.col("too_small")), "group", "semi"
    )

    def could_matter(row: Row) -> bool:
        worst = max(-metric.merit(row["low"]), -metric.merit(row["high"]))
        if in_skill:
            return row["rest"] >= 1 or bool(worst >= half_the_skill(row))
        return bool(row["left_out"]) or worst >= OVER_TIME.of(metric, row["rest"])

    unsure = {row["group"] for row in rows.iter_rows(named=True) if could_matter(row)}
    judged, every = rows["group"].n_unique(), plural(groups.height, "period")
    if not judged:
        which = agreeing(groups.height, "it cannot", "none of them can")
        text = (
            f"No change for the worse is shown over the {every}, but {which} be judged "
            "alone. A longer `every` under `time` would say more."
        )
    else:
        covered = agreeing(groups.height, "the one period", f"any of the {every}")
        if judged < groups.height:
            covered = f"{judged:,} of {every}; the rest cannot be judged"
        fall = f"a change in {in_text(metric)} that would matter"
        clear = judged - len(unsure)
        if not unsure:
            ending = f"{agreeing(judged, 'There', 'In each')}, the interval rules out {fall}"
        elif clear:
            ending = f"In {plural(clear, 'period')}, the interval rules out {fall}"
            ending += f"; in {len(unsure):,} the data cannot tell"
        else:
            ending = f"The data cannot tell whether a single period has {fall}"
        text = f"No change for the worse is shown in {covered}. {ending}."
    yield Statement("drift", "note", None, text, "time", "none", cites=metric.key)
