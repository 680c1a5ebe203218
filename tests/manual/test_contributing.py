"""The guide to adding a learner, followed to the letter on copies of the files that it changes."""

import os
import shlex
import sys

from tests.deploy.tools import run
from tests.manual import not_run
from tests.manual.pages import ROOT, blocks_of, commands_of, name_of, text_of

GUIDE = ROOT / "docs" / "contributing.md"
# A copy of the whole package would compile its kernels again.
WITH_THE_COPIES = """\
import runpy, sys, driftline.learners
driftline.learners.__path__.insert(0, "services/driftline/learners")
runpy.run_module(sys.argv.pop(1), run_name="__main__")
"""


def edited(text, block):
    body = block.text.partition("\n")[2]
    if block.language == "python":
        return f"{text}\n\n{body}".lstrip()
    assert block.language == "diff", f"Nothing runs this block:\n{block.text}"
    for hunk in body.split("@@\n"):
        lines = hunk.splitlines(keepends=True)
        old, new = ("".join(line[1:] for line in lines if line[0] != sign) for sign in "+-")
        assert text.count(old) == 1
        text = text.replace(old, new)
    return text


def test_the_guides_learner_evaluates_and_keeps_the_contract(tmp_path):
    for block in blocks_of(GUIDE):
        if block.language != "sh":
            original, copy = ROOT / block.file, tmp_path / block.file
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_text(edited(text_of(original) if original.exists() else "", block))

    environment = os.environ | {"PYTHONPATH": f"{ROOT / 'services'}{os.pathsep}{ROOT}"}
    commands = [each for each in commands_of(GUIDE) if not not_run.is_excused(name_of(GUIDE), each)]
    python = sys.executable, "-c", WITH_THE_COPIES
    report, tests = (
        run(*python, *shlex.split(command), cwd=tmp_path, env=environment) for command in commands
    )
    assert "recent" in report
    assert " passed" in tests

    generate = "from schemas.generate import reference; print(reference())"
    script = WITH_THE_COPIES.rpartition("runpy.run_module")[0] + generate
    assert "### recent" in run(sys.executable, "-c", script, cwd=tmp_path, env=environment)
