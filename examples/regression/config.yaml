title: How many visits to a doctor this year?
notes: >
  Out-of-fold predictions of a Poisson regression on insurance plan, age, sex, family and health.
  Data: the RAND Health Insurance Experiment (public domain), one row for each person and year.

data: predictions.parquet
task: regression # whole numbers could also be classes
target: visits # often 0, so the report explains why MAPE is undefined
prediction: poisson

fold: fold
cluster: person # a person has up to five rows, and the intervals allow for that
segments:
  - coinsurance
  - health
  - {column: age, bins: [18, 35, 50]}
