title: Scheduled validation of the doctor-visit model
notes: >
  A logistic regression, fitted on two fifths of the people and applied to the rest. The outcomes
  are real, from the RAND Health Insurance Experiment (public domain). **The dates are simulated**:
  they were drawn at random, so there is no real change over time to find.

data: predictions.parquet
target: saw_doctor
score: logistic
cluster: person
segments: [coinsurance, sex]

time: {column: scored_on, every: month}
split: {column: stage, evaluate: live, reference: development}
threshold: {sensitivity: 0.8} # chosen on the development rows

checks: # a failure makes the exit code 1
  - {metric: auc, min: 0.65, decide_by: interval} # the whole interval must clear the limit
  - {metric: auc, min: 0.60, by: sex} # in every group
  - {metric: auc, min: 0.60, by: scored_on, last: 3} # in each of the latest months
  - {metric: auc, against: reference, margin: 0.03}
  - {metric: auc, against: previous, margin: 0.02} # skipped until the data changes
  - {metric: observed_expected, min: 0.95, max: 1.05, severity: warn} # shown, but never fails
history: history # one small file for each run
