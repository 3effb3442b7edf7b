title: Party identification in the 1996 US election study
notes: >
  Out-of-fold predictions of a multinomial logistic regression on left-right placements, age,
  education, income, TV news and town size. Data: American National Election Studies (public domain).

data: predictions.csv
target: party
probabilities: # columns named after the classes; the most probable is the prediction
  - Strong Democrat
  - Weak Democrat
  - Leans Democrat
  - Independent
  - Leans Republican
  - Weak Republican
  - Strong Republican

fold: fold
segments:
  - education
  - {column: age, bins: 3} # three bins of about equal size
