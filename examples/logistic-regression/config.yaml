title: Who will see a doctor this year?
notes: >
  Out-of-fold predictions of a logistic regression on insurance plan, age, sex, family and health.
  Data: the RAND Health Insurance Experiment (public domain), one row for each person and year.

data: predictions.parquet
target: saw_doctor # yes or no, so the event is "yes"
score: logistic # the predicted probability of the event

fold: fold
cluster: person # a person has up to five rows, and the intervals allow for that
segments:
  - coinsurance
  - health
  - {column: age, bins: [18, 35, 50]}
