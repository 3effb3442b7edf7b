"""The RAND Health Insurance Experiment, for the scripts that make the examples' predictions."""

from importlib.resources import files

import numpy as np
import polars as pl
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

PLAN = ["logc", "idp", "lpi", "fmde"]
PERSON = ["xage", "female", "child", "fchild", "linc", "lfam", "educdec"]
HEALTH = ["physlm", "disea", "mhi", "xghindx", "hlthg", "hlthf", "hlthp"]
FEATURES = [*PLAN, *PERSON, *HEALTH]


def load() -> pl.DataFrame:
    """One row for each person and study year. All of a person's rows are in the same fold."""
    # statsmodels' own loader leaves out the person, the year, age and sex.
    source = files("statsmodels.datasets.randhie") / "src" / "randhie.csv"
    data = pl.read_csv(source.read_bytes(), infer_schema_length=None)
    people, person = np.unique(data["zper"], return_inverse=True)
    folds = np.random.default_rng(0).permutation(len(people)) % 5 + 1
    health = pl.col("hlthg") + 2 * pl.col("hlthf") + 3 * pl.col("hlthp")
    return data.with_columns(
        pl.col("educdec").fill_null(strategy="mean"),
        person=person + 1,
        fold=folds[person],
        age=pl.col("xage").floor().cast(pl.Int64),
        sex=pl.col("female").replace_strict({0: "male", 1: "female"}),
        health=health.replace_strict({0: "excellent", 1: "good", 2: "fair", 3: "poor"}),
        coinsurance=pl.format("{}%", "coins"),
        saw_doctor=pl.when(pl.col("mdvis") > 0).then(pl.lit("yes")).otherwise(pl.lit("no")),
    )


def logistic():
    return make_pipeline(StandardScaler(), LogisticRegression())


def out_of_fold(model, data: pl.DataFrame, target: str, features=FEATURES) -> np.ndarray:
    """Each row's prediction by a model fitted on the other folds; for a classifier, P(yes)."""
    classifies = hasattr(model, "predict_proba")
    predicted = cross_val_predict(
        model,
        data[features].to_numpy(),
        data[target].to_numpy(),
        cv=PredefinedSplit(data["fold"].to_numpy()),
        method="predict_proba" if classifies else "predict",
    )
    return (predicted[:, 1] if classifies else predicted).round(4)
