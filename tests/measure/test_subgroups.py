"""The search finds planted subgroups, quotes their true figures, and leaves sound models alone."""

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy.special import expit, softmax
from sklearn import metrics

import evalreport
from evalreport.measure.subgroups import tables

pytestmark = pytest.mark.slow

FEATURES = ["age", "channel", "income"]
PLANTED = (pl.col("age") < 36) & (pl.col("channel") == "broker")


def customers(n=8000, seed=0):
    """`z` is the true log odds of `y`, and `amount` has the mean `10 + z`."""
    rng = np.random.default_rng(seed)
    z = 1.8 * rng.normal(size=n) - 0.5
    columns = {
        "z": z,
        "y": (rng.random(n) < expit(z)).astype(int),
        "amount": 10 + z + rng.normal(size=n),
        "other": rng.permutation(z),
        "age": rng.integers(18, 78, n),
        "channel": rng.choice(["web", "branch", "broker", "phone"], n),
        "income": rng.lognormal(10, 0.5, n),
        "w": rng.lognormal(0, 0.5, n),
    }
    return pl.DataFrame(columns).with_columns(good=probability(pl.col("z")))


def probability(z):
    return 1 / (1 + (-z).exp())


def planted(inside):
    return pl.when(PLANTED).then(inside).otherwise("z")


def search(frame, **settings):
    return evalreport.evaluate(frame, **{"target": "y", "features": FEATURES} | settings)


def the_subgroup(results, frame):
    """The one row of `subgroups`, which must be about the planted rows, and its own rows."""
    [row] = results.table("subgroups").to_dicts()
    found = pl.sql_expr(row["condition"])
    assert frame.filter(found & PLANTED).height > 0.7 * frame.filter(found | PLANTED).height
    assert row["n"] == frame.filter(found).height
    return row, frame.filter(found)


@pytest.mark.parametrize("weight", [None, "w"])
def test_a_shuffled_subgroup_is_found_with_its_auc(weight):
    frame = customers().with_columns(p=probability(planted("other")))
    results = search(frame, score="p", weight=weight)
    row, rows = the_subgroup(results, frame)
    auc = metrics.roc_auc_score(rows["y"], rows["p"], sample_weight=weight and rows[weight])
    assert (row["fault"], row["value"]) == ("ranking", approx(auc))
    assert row["against"] == approx(metrics.roc_auc_score(frame["y"], frame["z"]), abs=0.02)
    [finding] = [f for f in results.findings if f.code == "weak_subgroup"]
    assert "broker" in finding.text and "inflates the gap" in finding.text
    assert results.verdict.severity == "warning"
    narrowed = evalreport.metric_table(frame, target="y", score="p", where=row["condition"])
    assert narrowed["n"][0] == row["n"]


def test_a_ranking_score_and_bare_decisions_are_searched():
    frame = customers().with_columns(s=100 * planted("other"))
    assert the_subgroup(search(frame, score="s"), frame)[0]["metric"] == "auc"
    frame = frame.with_columns(said=(pl.col("s") > 0).cast(int))
    row, rows = the_subgroup(search(frame, prediction="said"), frame)
    assert row["value"] == approx(metrics.balanced_accuracy_score(rows["y"], rows["said"]))


def test_a_shift_is_told_from_one_of_the_whole_table():
    frame = customers().with_columns(p=probability(planted(pl.col("z") + 1.5) + 0.6))
    row, rows = the_subgroup(search(frame, score="p"), frame)
    assert row["fault"] == "level"
    assert [row["value"], row["against"]] == approx([rows["p"].mean(), rows["y"].mean()])
    overall = frame.with_columns(p=probability(2 * pl.col("z") + 1))
    assert search(overall, score="p").table("subgroups").is_empty()


def test_a_challenger_that_loses_in_a_subgroup_is_not_the_safer_choice():
    frame = customers().with_columns(new=probability(planted(-0.3)))
    results = search(frame, models=["good", "new"], champion="good")
    row, rows = the_subgroup(results, frame)
    losses = [metrics.log_loss(rows["y"], rows[model]) for model in ("new", "good")]
    assert (row["model"], row["fault"]) == ("new", "champion")
    assert [row["value"], row["against"]] == approx(losses)
    assert "loses to “good” in a subgroup" in results.verdict.text


def test_a_regression_is_faulted_for_bias_and_not_for_noise():
    frame = customers().with_columns(said=10 + planted(pl.col("z") + 1))
    row, rows = the_subgroup(search(frame, target="amount", prediction="said"), frame)
    assert [row["value"], row["against"]] == approx([rows["said"].mean(), rows["amount"].mean()])
    error = pl.col("amount") - 10 - pl.col("z")
    noisy = frame.with_columns(said=10 + pl.col("z"), amount=10 + planted(pl.col("z") + 3 * error))
    noisy = noisy.with_columns(amount=pl.col("amount") + error)
    assert search(noisy, target="amount", prediction="said").table("subgroups").is_empty()


def test_a_multiclass_subgroup():
    frame, rng = customers(), np.random.default_rng(1)
    logits = 2 * rng.normal(size=(frame.height, 3))
    y = np.array(list("abc"))[(logits + rng.gumbel(size=logits.shape)).argmax(axis=1)]
    inside = frame.select(PLANTED).to_series().to_numpy()
    logits[inside] = rng.permutation(logits[inside])
    frame = frame.with_columns(*pl.DataFrame(softmax(logits, axis=1), list("abc")), y=y)
    row, rows = the_subgroup(search(frame, probabilities=list("abc")), frame)
    of_class = row["class"]
    assert row["value"] == approx(metrics.roc_auc_score(rows["y"] == of_class, rows[of_class]))


def test_copies_of_a_case_are_no_evidence():
    few = customers(600, seed=3)
    copies = pl.concat([few.with_row_index("customer")] * 20)
    assert not search(copies, score="good").table("subgroups").is_empty()
    assert search(copies, score="good", cluster="customer").table("subgroups").is_empty()


def test_columns_that_know_the_outcome_or_the_score_are_listed_and_no_check_passes():
    frame = customers().with_columns(closed="y", grade=(pl.col("good") * 5).floor())
    checks = [{"no_finding": ["weak_subgroup"]}]
    results = search(frame, score="good", features=[*FEATURES, "closed", "grade"], checks=checks)
    assert results.table("subgroups").is_empty()
    left_out = dict(results.table("unsearched").select("feature", "kind").rows())
    assert left_out == {"closed": "outcome", "grade": "score"}
    assert results.exit_code == 3
    assert search(frame, score="good", checks=checks).exit_code == 0
    assert search(frame.head(40), score="good", checks=checks).exit_code == 3
    assert evalreport.evaluate(frame, target="y", score="good", checks=checks).exit_code == 3


def test_a_second_subgroup_is_found_behind_a_strong_one():
    rich = (pl.col("income") > pl.col("income").quantile(0.8)) & (pl.col("channel") == "web")
    frame = customers().with_columns(p=probability(planted(-pl.col("z")) + 2 * rich))
    first, second = search(frame, score="p").table("subgroups")["description"]
    assert "broker" in first and "web" in second and "income" in second


def test_a_sample_proposes_and_all_rows_decide(partitioned, monkeypatch):
    frame = customers().with_columns(p=probability(planted("other")))
    monkeypatch.setattr(tables, "_MOST_VALUES", 30_000)
    whole = search(frame, score="p")
    row, rows = the_subgroup(whole, frame)
    assert whole.table("search")["sampled"][0] < frame.height * 0.7
    assert row["value"] == approx(metrics.roc_auc_score(rows["y"], rows["p"]))
    partitioned(1500, spill=True)
    assert the_subgroup(search(frame, score="p"), frame)[0] == approx(row)


def test_the_section_says_what_was_searched_when_nothing_is_found(tmp_path):
    frame = customers(2000).with_columns(email=pl.format("p{}@example.com", pl.int_range(2000)))
    search(frame, score="good", features=[*FEATURES, "email"]).save(tmp_path)
    page = (tmp_path / "report.md").read_text("utf-8")
    assert "found no subgroup" in page and "3 features gave" in page
    assert "| email |" in page and "example.com" not in page


@pytest.mark.parametrize("fallback", [0.0, 1.0])
def test_a_fallback_score_does_not_excuse_the_column_that_it_follows(fallback):
    frame = customers().with_columns(broker=pl.col("channel") == "broker")
    frame = frame.with_columns(p=pl.when("broker").then(fallback).otherwise("good"))
    results = search(frame, score="p", features=["age", "broker"])
    assert results.table("subgroups").select("condition", "value").rows() == [
        ("broker = TRUE", 0.5)
    ]
    said = pl.when("broker").then(fallback).otherwise(10 + pl.col("z"))
    results = search(frame.with_columns(said=said), target="amount", prediction="said")
    assert results.table("subgroups")["condition"].to_list() == ["channel = 'broker'"]


def test_a_perfect_tree_is_not_blamed_for_its_leaves():
    frame, draws = customers(12_000), np.random.default_rng(1).random(12_000)
    steps = pl.col("age") < 40, pl.col("channel") == "web", pl.col("income") > 25_000
    leaves = pl.when(pl.col("age") > 65).then(0).otherwise(pl.sum_horizontal(steps) * 1.3 - 1.5)
    frame = frame.with_columns(p=probability(leaves))
    frame = frame.with_columns(y=(pl.col("p") > draws).cast(int))
    assert search(frame, score="p").table("subgroups").is_empty()


def test_a_regression_slope_is_that_of_least_squares():
    frame = customers().with_columns(said=10 + planted("other"))
    row, rows = the_subgroup(search(frame, target="amount", prediction="said"), frame)
    assert row["value"] == approx(np.polyfit(rows["said"], rows["amount"], 1)[0])


def test_a_fault_in_too_few_clusters_for_a_test_passes_no_check():
    frame = customers().with_columns(site=pl.format("{} {}", "channel", pl.int_range(pl.len()) % 4))
    broken = pl.when(pl.col("channel") == "broker").then("other").otherwise("z")
    frame, checks = frame.with_columns(p=probability(broken)), [{"no_finding": ["weak_subgroup"]}]
    results = search(frame, score="p", cluster="site", checks=checks)
    assert results.exit_code == 3
    assert "only 4 clusters" in results.checks[0].note


def test_many_clusters_are_not_called_few_when_a_few_of_them_dominate():
    row = pl.int_range(pl.len())
    site = pl.when(row < 400).then(4 + row % 40).otherwise(row % 4)
    frame = customers().with_columns(site=pl.format("{} {}", "channel", site))
    broken = pl.when(pl.col("channel") == "broker").then("other").otherwise("z")
    frame, checks = frame.with_columns(p=probability(broken)), [{"no_finding": ["weak_subgroup"]}]
    results = search(frame, score="p", cluster="site", checks=checks)
    sites = frame.filter(channel="broker")["site"].n_unique()
    assert f"dominated by a few of its {sites} clusters" in results.checks[0].note
