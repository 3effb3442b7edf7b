"""Cross-validate three models of whether a person sees a doctor, on the same folds."""

from pathlib import Path

from sklearn.ensemble import HistGradientBoostingClassifier

from examples.rand_hie import PERSON, PLAN, load, logistic, out_of_fold

data = load()
boosting = HistGradientBoostingClassifier(
    max_depth=4, learning_rate=0.05, max_iter=200, early_stopping=False, random_state=0
)
data.select(
    "person", "year", "fold", "age", "sex", "health", "coinsurance", "saw_doctor",
    p_logistic=out_of_fold(logistic(), data, "saw_doctor"),
    p_boosting=out_of_fold(boosting, data, "saw_doctor"),
    p_no_survey=out_of_fold(logistic(), data, "saw_doctor", [*PLAN, *PERSON]),
).write_parquet(Path(__file__).with_name("predictions.parquet"))  # fmt: skip
