"""The building blocks of the settings: a strict section, and values with short spellings."""

import ast
import inspect
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from itertools import pairwise
from typing import Annotated, Any
from urllib.parse import quote

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WithJsonSchema,
    WrapValidator,
    model_validator,
)
from pydantic_core import PydanticCustomError, PydanticKnownError

from evalreport.errors import unknown
from evalreport.metrics import ALIASES
from evalreport.task import TASKS


def _describe_keys(schema: dict[str, Any], section: type[BaseModel]) -> None:
    """From the docstring below each. pydantic would read them all on import, in every run."""
    for own in reversed([own for own in section.__mro__ if issubclass(own, Section)]):
        [declared] = ast.parse(inspect.getsource(own)).body
        for pair in pairwise(ast.iter_child_nodes(declared)):
            match pair:
                case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    key = section.model_fields[name].alias or name
                    schema["properties"][key]["description"] = inspect.cleandoc(text)


class Section(BaseModel):
    """A mapping in the config. Unknown keys are errors, and a key left empty is absent."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        json_schema_extra=_describe_keys,
        defer_build=True,
        serialize_by_alias=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        keys = [field.alias or name for name, field in cls.model_fields.items()]
        for key in given:
            if key not in keys:
                text = unknown("key", str(key), keys)
                raise PydanticCustomError("unknown_key", "{text}", {"text": text, "key": key})
        return {key: value for key, value in given.items() if value is not None}


def _as_text(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, int | float):
        return str(value)
    # A NumPy scalar, as in `event=model.classes_[1]`.
    return _as_text(value.item()) if getattr(value, "shape", None) == () else value


def as_list(value: Any) -> Any:
    """Let one entry stand for a list of one."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    return value if isinstance(value, list | tuple) else [value]


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def _one_or_several(given: Any) -> Any:
    """Read apart, so that a fault is told once."""
    if not isinstance(given, list | tuple) and not getattr(given, "shape", ()):
        return _adapter(Text).validate_python(given)
    names = _adapter(Texts).validate_python(given)
    if not names or len(set(names)) < len(names):
        raise ValueError("give one column, or a list that names each label's column once")
    return names


def _metric_key(name: str) -> str:
    """Whether there is such a metric is told once the task is known, with that task's choices."""
    return ALIASES.get(name, name)


def _task_name(name: Any) -> Any:
    """As a `Literal` of the tasks that there are when it is called."""
    if not isinstance(name, str) or name not in TASKS:
        *others, last = map(repr, TASKS)
        raise PydanticKnownError("literal_error", {"expected": f"{', '.join(others)} or {last}"})
    return name


def _size(given: Any, parse: ValidatorFunctionWrapHandler) -> Any:
    # pydantic overlooks what follows a number, and would take `1,5GB` for one byte.
    if re.fullmatch(r"[\d.]+ ?[A-Za-z]*", str(given)):
        with suppress(ValidationError):
            return parse(given)
    raise ValueError(f"should be a size such as `2GB`, `1.5GiB` or `800MB`, not `{given}`")


def _address(given: str) -> str | None:
    """Where a `${VAR}` in it is not set, as outside the CI, there is no address."""
    variable = re.compile(r"\$\{(\w+)\}")
    if not all(map(os.environ.get, variable.findall(given))):
        return None
    url = variable.sub(lambda found: os.environ[found[1]], given)
    if not re.fullmatch(r"https?://[^/@?#\s]+(/[^?#]*)?", url):
        raise ValueError("should be an http or https address with no login, `?` or `#`")
    return quote(url, safe=":/%")


Scalar = str | float | bool
Text = Annotated[str, BeforeValidator(_as_text, json_schema_input_type=Scalar)]
Texts = Annotated[
    tuple[Text, ...], BeforeValidator(as_list, json_schema_input_type=Scalar | list[Scalar])
]
Columns = Annotated[
    str | tuple[str, ...],
    BeforeValidator(_one_or_several, json_schema_input_type=Scalar | list[Scalar]),
]
"""One column, or a 0/1 column for each of several labels."""
# By way of text, so that `true` is not taken for 1.
TableVersion = Annotated[int, Field(ge=0, lt=2**63), BeforeValidator(_as_text)]
Size = Annotated[ByteSize, WrapValidator(_size)]
Address = Annotated[str, AfterValidator(_address)]
MetricKey = Annotated[str, AfterValidator(_metric_key)]
TaskName = Annotated[
    str, BeforeValidator(_task_name), WithJsonSchema({"enum": list(TASKS), "type": "string"})
]
