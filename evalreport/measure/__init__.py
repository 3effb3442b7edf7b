"""Cases in, numbers out: metrics, intervals, comparisons and the data behind the figures."""
