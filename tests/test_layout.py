"""The source stays easy to find one's way in."""

import re
from collections import Counter
from pathlib import Path

import driftline

MODULES = [p for p in Path(driftline.__file__).parent.rglob("*.py") if p.name != "__init__.py"]


def test_no_folder_has_more_than_sixteen_modules():
    sizes = Counter(module.parent for module in MODULES)
    assert [folder.name for folder, size in sizes.items() if size > 16] == []


def test_a_public_class_name_means_one_thing():
    sources = "\n".join(module.read_text() for module in MODULES)
    uses = Counter(re.findall(r"^class ([A-Z]\w*)", sources, re.MULTILINE))
    assert [name for name, count in uses.items() if count > 1] == []
