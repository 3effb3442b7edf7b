"""Cross-validate a logistic regression of whether a person sees a doctor in a year."""

from pathlib import Path

from examples.rand_hie import load, logistic, out_of_fold

data = load()
data.select(
    "person", "year", "fold", "age", "sex", "health", "coinsurance", "saw_doctor",
    logistic=out_of_fold(logistic(), data, "saw_doctor"),
).write_parquet(Path(__file__).with_name("predictions.parquet"))  # fmt: skip
