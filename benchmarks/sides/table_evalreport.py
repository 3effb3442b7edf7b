"""The job through `evalreport.metric_table`."""

from exchange import hand_back, job

import evalreport

hand_back(evalreport.metric_table(**job()).to_dicts())
