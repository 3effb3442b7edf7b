"""One key of the starter config, and how it is written."""

import json
import re
from dataclasses import dataclass

Value = str | list[str] | dict[str, "Value"] | None


@dataclass(frozen=True)
class Entry:
    """One key. With `off`, it is commented out.

    A value of None is left for the user to fill in; the other keys are tried with `stand_in`.
    """

    key: str
    value: Value
    comment: str = ""
    unsure: bool = False
    off: bool = False
    stand_in: str | None = None

    def lines(self) -> list[str]:
        mark = "TO DO: " if self.value is None else "CHECK: " if self.unsure else ""
        comment = " ".join(filter(str.isprintable, f"{mark}{self.comment}".split()))
        lines = [f"{self.key}: {flow(self.value)}".rstrip()]
        if len(lines[0]) > 100 and isinstance(self.value, dict):
            lines = [f"{self.key}:", *(f"  {flow(k)}: {flow(v)}" for k, v in self.value.items())]
        lines = [f"# {line}" for line in lines] if self.off else lines
        if comment and len(lines[0]) + len(comment) > 94:
            return [f"# {comment}", *lines]
        return [f"{lines[0]}  # {comment}" if comment else lines[0], *lines[1:]]


def flow(value: Value) -> str:
    """YAML on one line, with quotes only where a name needs them."""
    if value is None:
        return ""
    if isinstance(value, list):
        return f"[{', '.join(map(flow, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{flow(k)}: {flow(v)}" for k, v in value.items()) + "}"
    if re.fullmatch(r"[\w./][\w./=-]*", value) and value != "null":
        return value
    quoted = json.dumps(value, ensure_ascii=False)
    return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in quoted)
