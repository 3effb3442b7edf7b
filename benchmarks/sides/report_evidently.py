"""Evidently's classification preset, saved as HTML."""

import evidently
import pandas as pd
from evidently import BinaryClassification, DataDefinition, Dataset, Report
from evidently.presets import ClassificationPreset
from exchange import entries, hand_back, job

KEYS = {
    "Accuracy": "accuracy",
    "Precision": "precision",
    "Recall": "sensitivity",
    "F1Score": "f1",
    "RocAuc": "auc",
    "LogLoss": "log_loss",
}

frame = pd.read_parquet(job()["data"], columns=["y", "p0"])
definition = DataDefinition(
    classification=[BinaryClassification(target="y", prediction_probas="p0")]
)
snapshot = Report([ClassificationPreset()]).run(Dataset.from_pandas(frame, definition))
snapshot.save_html("report.html")
named = {m["metric_name"].partition("(")[0]: m["value"] for m in snapshot.dict()["metrics"]}
hand_back(
    entries("p0", None, None, {key: named[name] for name, key in KEYS.items()}),
    versions=f"evidently {evidently.__version__} (with pandas {pd.__version__})",
)
