title: Should the doctor-visit model be replaced?
notes: >
  The champion is a logistic regression. One challenger is gradient boosting on the same inputs;
  the other is a logistic regression that does without the health survey. All predictions are out
  of fold. Data: the RAND Health Insurance Experiment (public domain).

data: predictions.parquet
target: saw_doctor
models: # name: column
  logistic: p_logistic
  boosting: p_boosting
  no survey: p_no_survey
champion: logistic # the others are compared with it, overall and in every group
primary_metric: auc

fold: fold
cluster: person # a person has up to five rows, and the tests allow for that
segments:
  - coinsurance
  - health
  - {column: age, bins: [18, 35, 50]}
