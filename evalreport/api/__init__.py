"""The public functions, which `evalreport` itself exports."""
