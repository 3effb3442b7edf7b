"""Dependence in time, as a factor on each variance."""
