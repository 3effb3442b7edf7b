"""`python -m evalreport`."""

from evalreport.cli import run

raise SystemExit(run())
