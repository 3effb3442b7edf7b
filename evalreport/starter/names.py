"""What the words of a column's name hint at. A hint proposes; the values confirm."""

PREDICTED = (
    r"[yp]?pred(s|ict\w*|prob\w*)?|[yp]hat|\w+ hat|fitted|forecast\w*|fcst|oof"
    r"|prob|probs|probas?|\w*probabilit\w+|logits?|log ?odds|propensity"
)
ALGORITHM = (
    r"model \w+|\w+ model|baseline|champion|challenger|ensemble|blend|naive|\w*arima|ets|theta"
    r"|xgb\w*|lgb\w*|light ?gbm|cat ?boost|gbm|glm|gam|rf|random ?forest|svm|knn|mlp|lstm"
    r"|lasso|ridge|ols|logreg|logistic|regression|regressor|classifier"
    r"|sv[cr]|(decision|extra) ?trees?|gaussian ?nb|ada ?boost|gradient ?boosting"
)
# Features have these names too.
SCORED = (
    r"scores?|scored|risk|pd|p|pr|pre|xb|conf|confidence|estimated?|expected|output|fit|margin"
    r"|logprobs?|softmax"
)
PROBABILITY = r"\w*prob\w*"
LOGIT = r"logits?|log ?odds"
OBSERVED = r"true|truth|actuals?|observed"
RESIDUAL = r"res|resid\w*|err|errors?|loss|correct|e \d* ?hat"
# What describes a prediction, and is none.
ABOUT_PREDICTION = r"se|sd|std|stdp|stdev|var|variance|sigma|uncertainty|entropy|shap|contrib\w*"
RANK = r"rank|decile|percentile|band|bin|bucket|threshold|cutoff"
NO_MODEL = f"{RESIDUAL}|{ABOUT_PREDICTION}|{RANK}"
BOUND = r"lo|low|lower|lwr|lcl|lb|min|hi|high|upper|upr|ucl|ub|max|ci"
QUANTILE = r"quantile|median|[qp] \d\d|0 \d+"
# What was known before the outcome, or is one term of a forecast.
EARLIER = r"lag\w*|prev|previous|prior|last|rolling|trend|seasonal|terms"
MODEL_NAME = (
    r"models?(name|id|version|type)?|algo(rithm)?|(learner|estimator|classifier)(id|name)?"
    r"|wflowid|config|variable|method"
)
EXPOSURE = r"exposure|expo|offset|trials|at risk|(person|policy|car) ?years?|pyears"
