"""What a running process has used. Needs Linux."""

import os
import re
from pathlib import Path


def cpu_seconds(process: int) -> float:
    """All its threads'."""
    fields = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def resident_mib(process: int) -> float:
    return _status_mib(process, "VmRSS")


def peak_mib(process: int) -> float:
    return _status_mib(process, "VmHWM")


def _status_mib(process: int, field: str) -> float:
    return (
        int(re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[0]) / 1024
    )
