"""Print pip constraints that pin each dependency of the product to its declared lower bound."""

import re
import sys
import tomllib
from pathlib import Path

FOR_DEVELOPERS = ("test", "lint", "bench")

project = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
requirements = list(project["dependencies"])
for extra, more in project["optional-dependencies"].items():
    if extra not in FOR_DEVELOPERS:
        requirements += more

for requirement in requirements:
    bound = re.match(r"([\w.-]+)(?:\[.*?\])?>=([\w.]+)", requirement)
    if not bound:
        sys.exit(f"`{requirement}` in pyproject.toml needs a lower bound, written first")
    print(f"{bound[1]}=={bound[2]}")
