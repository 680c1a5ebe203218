"""Compiling and running the programs in java/. Needs Java 17 or later, with its compiler."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

SOURCES = Path(__file__).with_name("java")


class JavaPrograms:
    def __init__(self, folder: Path, names: list[str], *jars: Path) -> None:
        self._path = os.pathsep.join(map(str, (folder, *jars)))
        files = [SOURCES / f"{name}.java" for name in names]
        options = ["-proc:none", "-cp", self._path, "-sourcepath", SOURCES, "-d", folder]
        subprocess.run(["javac", *options, *files], check=True)

    def run(self, name: str, *arguments: object) -> Any:
        """Its last line, as JSON. The serial collector is the one that costs least CPU time."""
        command = ["java", "-XX:+UseSerialGC", "-cp", self._path, name, *map(str, arguments)]
        output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
        return json.loads(output.splitlines()[-1])
