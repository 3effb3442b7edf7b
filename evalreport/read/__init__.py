"""Files, queries and frames in, validated cases out. The only stage that knows file formats."""

from evalreport.read.pipeline import read_cases

__all__ = ["read_cases"]
