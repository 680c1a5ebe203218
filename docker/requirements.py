"""Prints what pyproject.toml depends on, with the extras in a comma-separated argument."""

import sys
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
names = filter(None, sys.argv[1].split(","))
extras = [each for name in names for each in project["optional-dependencies"][name]]
print(*project["dependencies"], *extras, sep="\n")
