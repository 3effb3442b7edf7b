"""Net benefit and its finding, and the smoothed calibration curve."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from scipy.special import expit, logit
from statsmodels.nonparametric.smoothers_lowess import lowess
from statsmodels.stats.proportion import confint_proportions_2indep

from evalreport import evaluate, metric_table
from evalreport.errors import InputError
from evalreport.metrics import clinical
from tests.metrics.oracles import net_benefit
from tests.metrics.samples import overall

KEYS = {metric.key for metric in clinical.METRICS}


def hospitals(**shifts):
    """600 patients in each, whose stated risk `p` is off by its shift in log odds."""
    random = np.random.default_rng(0)
    z = random.normal(-1, 1.2, (len(shifts), 600))
    stated = z + np.array(list(shifts.values()))[:, None]
    return pl.DataFrame(
        {
            "y": random.random(z.size) < expit(z.ravel()),
            "p": expit(stated.ravel()),
            "hospital": np.repeat(list(shifts), 600),
        }
    )


def report(frame, **settings):
    return evaluate(frame, **({"target": "y", "score": "p", "threshold": 0.2} | settings))


def values(frame, **settings):
    return overall(metric_table(frame, **({"target": "y", "score": "p"} | settings)))


def harms(results):
    return {finding.group: finding for finding in results.findings if finding.code == "net_harm"}


@pytest.fixture(scope="module")
def study():
    frame = hospitals(sound=0, also_sound=0, low=-3)
    checks = [{"no_finding": "net_harm"}]
    return frame, report(frame, segments=["hospital", "y"], checks=checks)


def test_only_a_fixed_threshold_on_a_probability_calls_for_them():
    frame = hospitals(one=0)
    assert set(values(frame, threshold=0.2)) >= KEYS
    assert KEYS.isdisjoint(values(frame))
    assert KEYS.isdisjoint(values(frame, threshold={"optimize": "youden"}))
    assert KEYS.isdisjoint(values(frame.with_columns(logit(pl.col("p"))), threshold=0.2))


def test_the_threshold_is_the_risk_however_the_score_states_it():
    frame, named = hospitals(one=0), {"metrics": ["net_benefit"]}
    want = pytest.approx({"net_benefit": net_benefit(frame["y"], frame["p"].to_numpy(), None, 0.2)})
    survival, logits = (frame.with_columns(p=p) for p in (1 - frame["p"], logit(frame["p"])))
    assert values(survival, threshold=0.8, score_direction="lower", **named) == want
    assert values(logits, threshold=0.2, score_type="logit", **named) == want
    assert values(logits, threshold=0.2, **named) == {"net_benefit": None}
    assert values(frame, threshold=1, **named) == {"net_benefit": None}


def test_harm_is_found_in_its_hospital_by_the_exact_test(study):
    frame, results = study
    assert list(harms(results)) == ["low"]
    assert "worse than treating everyone in hospital = low" in harms(results)["low"].text
    assert results.exit_code == 1
    spared = frame.filter(pl.col("p") < 0.2, hospital="low")["y"]
    [test] = results.table("net_gains", group="low", treat="all").to_dicts()
    exact = stats.binomtest(spared.sum(), len(spared), 0.2, "greater").pvalue
    assert test["p_value"] == pytest.approx(exact, rel=1e-3)
    assert test["baseline"] == pytest.approx(
        net_benefit(frame["y"][1200:], np.ones(600), None, 0.2)
    )


def test_harm_against_no_one_needs_independent_evidence():
    frame = hospitals(high=3).with_columns(ward=pl.int_range(600) // 200)
    narrow = {"threshold": 0.6, "metrics": ["auc"]}
    assert "worse than treating no one:" in harms(report(frame, **narrow))[None].text
    assert not harms(report(frame, cluster="ward", **narrow))


def test_no_harm_is_no_pass_without_a_threshold():
    settings = {"checks": [{"no_finding": "net_harm"}], "metrics": ["auc"]}
    assert report(hospitals(one=0), **settings).exit_code == 0
    assert report(hospitals(one=0), threshold=None, **settings).exit_code == 3


def test_net_benefits_at_different_thresholds_are_not_compared():
    models = {"a": {"score": "p", "threshold": 0.2}, "b": {"score": "p", "threshold": 0.05}}
    settings = {"target": "y", "models": models, "metrics": ["net_benefit"]}
    assert evaluate(hospitals(one=0), **settings).comparisons["difference"].to_list() == [None]
    with pytest.raises(InputError, match="only at one threshold"):
        evaluate(hospitals(one=0), primary_metric="net_benefit", **settings)


def test_the_curve_and_ici_are_those_of_lowess(study):
    frame, results = study
    y, p = frame["y"].cast(float).to_numpy(), frame["p"].to_numpy()
    scores, fitted = lowess(y, p, it=0).T
    curve = results.table("smoothed")
    want = np.interp(curve["predicted"], scores, fitted)
    assert curve["observed"].to_numpy() == pytest.approx(want, abs=2e-3)
    assert ((curve["low"] < want) & (curve["high"] > want)).all()
    ici = results.overall("p", "ici")["value"]
    assert ici == pytest.approx(np.abs(fitted - scores).mean(), abs=3e-4)


def test_a_patient_who_is_listed_twice_narrows_no_interval():
    frame = hospitals(one=0.5).with_row_index("patient")
    settings = {"target": "y", "score": "p", "metrics": ["ici"]}
    once = metric_table(frame, **settings)
    twice = metric_table(pl.concat([frame, frame]), cluster="patient", **settings)
    columns = ["value", "se", "low", "high"]
    assert twice[columns].row(0) == pytest.approx(once[columns].row(0))


def test_outcomes_that_are_all_alike_leave_the_ici_its_interval():
    frame = hospitals(one=0).with_columns(y=False)
    row = metric_table(frame, target="y", score="p", metrics=["ici"]).row(0, named=True)
    reach = 1.96 * frame["p"].std() / np.sqrt(600)
    mean = frame["p"].mean()
    assert (row["low"], row["high"]) == pytest.approx((mean - reach, mean + reach), abs=1e-3)


def test_the_page_has_what_a_validation_should_report(study, tmp_path):
    study[1].save(tmp_path)
    figures = {path.stem for path in tmp_path.rglob("*.svg")}
    assert {"smoothed-calibration", "decision-curve", "observed-expected-1"} <= figures
    assert "observed-expected-2" not in figures
    assert "worth 4 false alarms" in (tmp_path / "report.md").read_text("utf-8")


def test_a_harm_that_is_nearly_shown_is_no_pass(tmp_path):
    rows = [("a", 0.3, 1, 300), ("a", 0.3, 0, 700), ("a", 0.05, 0, 950), ("a", 0.05, 1, 50)]
    rows += [("b", 0.3, 1, 10), ("b", 0.3, 0, 90), ("b", 0.05, 0, 200), ("b", 0.05, 1, 2)]
    frame = pl.DataFrame(rows, ["hospital", "p", "y", "f"], orient="row")
    checks = [{"no_finding": "net_harm"}]
    results = report(frame, frequency="f", segments="hospital", checks=checks, metrics=["auc"])
    assert not harms(results)
    assert results.exit_code == 3
    assert results.verdict.text.startswith("“p” may do worse than treating no one in hospital = b")


def test_youden_with_few_events_has_newcombes_interval():
    rows = [(0.9, 1, 14), (0.1, 1, 1), (0.9, 0, 200), (0.1, 0, 800)]
    frame = pl.DataFrame(rows, ["p", "y", "f"], orient="row")
    results = report(frame, frequency="f", metrics=["youden", "balanced_accuracy"])
    ends = np.array(confint_proportions_2indep(14, 15, 200, 1000, method="newcomb"))
    for key, expected in (("youden", ends), ("balanced_accuracy", (ends + 1) / 2)):
        row = results.overall("p", key)
        assert [row["low"], row["high"]] == pytest.approx(expected, abs=1e-3)


def test_clusters_whose_rows_are_unrelated_cost_youden_no_precision():
    random = np.random.default_rng(0)
    y = random.random(8000) < 0.3
    p = np.where(y == (random.random(8000) < 0.8), 0.9, 0.1)
    frame = pl.DataFrame({"y": y, "p": p, "ward": np.arange(8000) // 10})
    row = report(frame, cluster="ward", metrics=["youden"]).overall("p", "youden")
    ends = confint_proportions_2indep(
        (p[y] > 0.5).sum(), y.sum(), (p[~y] > 0.5).sum(), (~y).sum(), method="newcomb"
    )
    assert [row["low"], row["high"]] == pytest.approx(ends, abs=0.002)
