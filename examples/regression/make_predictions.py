"""Cross-validate a Poisson regression of the number of visits to a doctor in a year."""

from pathlib import Path

from sklearn.linear_model import PoissonRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from examples.rand_hie import load, out_of_fold

data = load().rename({"mdvis": "visits"})
model = make_pipeline(StandardScaler(), PoissonRegressor(alpha=0.001))
data.select(
    "person", "year", "fold", "age", "sex", "health", "coinsurance", "visits",
    poisson=out_of_fold(model, data, "visits"),
).write_parquet(Path(__file__).with_name("predictions.parquet"))  # fmt: skip
