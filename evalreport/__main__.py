"""`python -m evalreport`."""

from evalreport.cli import main

raise SystemExit(main())
