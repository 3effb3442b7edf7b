"""The reasons why a figure, however good, cannot make a check pass."""

from math import sqrt

from evalreport.config import Check
from evalreport.judge.checks.places import Site
from evalreport.judge.checks.scope import Size, class_sizes
from evalreport.judge.findings.baselines import overall_auc, unshared_by_folds
from evalreport.judge.findings.runs import stalled_since
from evalreport.metrics import Metric
from evalreport.metrics.data import DATA_AGE, DATA_METRICS
from evalreport.results import Place, Results
from evalreport.results.numbers import count, joined, percent, plural, short
from evalreport.results.results import Row
from evalreport.results.runs import Past


def ranks_backwards(auc: Row | None) -> bool:
    """Whether an AUC is below chance beyond doubt, as when a score is read the wrong way round."""
    if auc is None or auc["value"] is None:
        return False
    return bool((auc["value"] if auc["high"] is None else auc["high"]) < 0.5)


def sound_auc(results: Results, model: str) -> Row | None:
    """A model's overall AUC, unless that is only an effect of pooling its folds."""
    auc = overall_auc(results, model)
    return auc if auc and unshared_by_folds(results, auc) is None else None


class Doubts:
    """What casts doubt on this run's figures, for one check."""

    def __init__(self, results: Results, check: Check, past: Past | None) -> None:
        self._results, self._check = results, check
        self._classes = class_sizes(results) if results.tables["coverage"].height else {}
        overdue = results.table("groups", overdue=True)["group"].unique(maintain_order=True)
        self._overdue = f"outcomes are overdue for {joined(overdue, 3)}" if len(overdue) else None
        stalled = stalled_since(results, past)
        self._stalled = stalled and f"no period has got its outcomes since the run of {stalled}"
        self._shrunk = None
        if past and check.min_rows is None and (large := past.has_shrunk(past.current)):
            now, then = plural(past.current.cases or 0, "case"), count(large.cases or 0)
            self._shrunk = f"only {now}, where the run of {large.created[:10]} had {then}"

    def about(self, metric: Metric | None, site: Site) -> str | None:
        if metric is DATA_AGE:
            return self._future(site)
        # A check by period meets the overdue ones as places of their own.
        by_time = site.place.by is not None and site.place.by == self._results.study.time
        late = self._shrunk or self._stalled or (None if by_time else self._overdue)
        if metric in DATA_METRICS:
            return late
        if metric and metric.key == "ks" and ranks_backwards(sound_auc(self._results, site.model)):
            return "it ranks the wrong way round, which KS does not show"
        return self.coverage("it", site.model, site.place, site.size) or late

    def coverage(self, who: str, model: str, place: Place, size: Size) -> str | None:
        """Too few of the cases are scored, or too few of one class."""
        least = self._check.min_scored
        if size.share < least - 1e-12:
            cases = f"{count(size.scored)} of {count(size.cases)} cases"
            by_weight = " of their weight" if size.share < size.scored / size.cases else ""
            return f"{who} scored only {cases} ({percent(size.share)}{by_weight})"
        for (name, of), part in self._classes.items() if place == Place() else ():
            # In a small class, a few cases are left out by chance.
            noise = sqrt(part.cases * least * (1 - least))
            if name == model and part.scored < least * part.cases - 4 * noise - 1:
                cases = f"{count(part.scored)} of the {count(part.cases)} cases"
                return f"{who} scored only {cases} of the class {short(str(of.class_))}"
        return None

    def _future(self, site: Site) -> str | None:
        """One mistyped date would make any data look fresh. A period may be dated by its end."""
        study = self._results.study
        age = self._results.overall(site.model, DATA_AGE.key)
        expected = self._check.min is not None or (self._check.max or 0) < 0
        if age and not expected and -age["value"] > (study.period_days or 0) + 1:
            return f"the latest date, {study.latest_date}, lies in the future"
        return None
