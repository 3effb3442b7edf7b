"""Where a table is, and what its file leaves open."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, model_validator

from evalreport.config.fields import Section, Text, Texts


class Source(Section):
    """Where a table is: files, or a SQL query."""

    path: Texts = ()
    """A file, folder, glob or URL, or a list of them."""
    sheet: Text | None = None
    """The worksheet of a workbook."""
    separator: str | None = None
    """The character between fields, where the file leaves it open."""
    quote: str | None = None
    """The character around fields, if it is not the double quote; or `none`."""
    escape: str | None = None
    """The character, such as a backslash, that makes a quote or separator after it plain text."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, where the file leaves it open."""
    encoding: str | None = None
    """The text encoding, such as cp1252."""
    uri: str | None = None
    """A database address; ${VAR} is read from the environment."""
    query: str | None = None
    """The SQL query to run at `uri`."""

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if bool(self.path) == bool(self.uri) or bool(self.uri) != bool(self.query):
            raise ValueError("give either `path`, or `uri` with `query`")
        return self


def _source(given: Any) -> Any:
    return given if isinstance(given, Mapping | Source) else {"path": given}


Data = Annotated[Source, BeforeValidator(_source, json_schema_input_type=str | list[str] | Source)]
