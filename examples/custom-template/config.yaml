title: Who will see a doctor this year?
notes: >
  Out-of-fold predictions of a logistic regression.
  Data: the RAND Health Insurance Experiment (public domain).

data: ../logistic-regression/predictions.parquet
target: saw_doctor
score: logistic
cluster: person
segments: [coinsurance]

templates: templates # files here replace the built-in ones of the same name
