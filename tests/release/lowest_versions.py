"""Print each dependency, pinned to the lower bound that pyproject.toml gives it."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
extras = project["optional-dependencies"]
for requirement in project["dependencies"] + extras["cvxpy"] + extras["ortools"] + extras["ray"]:
    print("{}=={}".format(*re.match(r"([\w-]+).*?>=([\w.]+)", requirement).groups()))
