"""Turn a table of model predictions into an evaluation report that a reviewer can sign."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from evalreport.guard import guarded

if TYPE_CHECKING:
    from evalreport import expr
    from evalreport.api.report import build, evaluate
    from evalreport.api.table import metric_table
    from evalreport.errors import InputError
    from evalreport.results import Results

__version__ = "0.1.0"
__all__ = ["InputError", "Results", "build", "evaluate", "expr", "metric_table"]

# Names load on first use, so that `evalreport --help` does not wait for Polars.
_HOMES = {
    "InputError": "errors",
    "Results": "results",
    "build": "api.report",
    "evaluate": "api.report",
    "metric_table": "api.table",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name == "expr":
            return import_module("evalreport.expr")
        if name not in _HOMES:
            raise AttributeError(f"module 'evalreport' has no attribute {name!r}")
        public = getattr(import_module(f"evalreport.{_HOMES[name]}"), name)
        if not isinstance(public, type):
            public = guarded(public)
            # Pickle finds a function by its module and name.
            public.__module__ = __name__
        return globals().setdefault(name, public)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
