"""Run driftline and its peers on a data folder, and write the figures into the docs."""

import argparse
import importlib
import shutil
import sys
import time
import traceback
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import store
from benchmarks.report.pages import PAGES, RESULTS, render
from benchmarks.run import Run
from benchmarks.sections import BY_NAME, USUAL

ROOT = Path(__file__).parents[1]


def section_names(text: str) -> list[str]:
    names = text.split(",")
    if unknown := [name for name in names if name not in USUAL + BY_NAME]:
        raise argparse.ArgumentTypeError(f"there is no section {unknown[0]!r}; see --help")
    return names


def parse(arguments: list[str] | None) -> argparse.Namespace:
    sections = f"Sections: {', '.join(USUAL)}. Only by name: {', '.join(BY_NAME)}."
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__, epilog=sections)
    add = parser.add_argument
    add("data", type=Path, nargs="?", help="without it, the stored figures are only rendered")
    add("--only", type=section_names, metavar="A,B", help="the sections to run")
    add("--full", action="store_true", help="measure the stream scores that peers.csv gives, too")
    add("--into", type=Path, metavar="FOLDER", help="write to copies there, and not to the docs")
    add("--trial", action="store_true", help="tiny sizes, to see that it works; needs --into")
    add("--jar", type=Path, help="moa.jar; default: fetched from the capymoa wheel")
    add("--quix-python", type=Path, help="one with Quix Streams and its peers; default: installed")
    options = parser.parse_args(arguments)
    if options.trial and not options.into:
        parser.error("a trial's figures mean nothing, so it needs --into")
    if not options.data and (options.only or options.full or options.trial):
        parser.error("measuring needs a data folder")
    if options.data and not (options.data / "manifest.json").is_file():
        parser.error(f"{options.data} has no manifest.json")
    return options


def measure(names: list[str], run: Run, folder: Path) -> list[str]:
    """Returns those that failed. They keep their old figures, and the others still run."""
    failed = []
    for name in names:
        print(f"Measuring {name}", file=sys.stderr)
        started = time.monotonic()
        try:
            figures = importlib.import_module(f"benchmarks.sections.{name}").measure(run)
        except Exception:
            traceback.print_exc()
            failed.append(name)
        else:
            store.save(folder, name, figures, time.monotonic() - started)
    return failed


def main(arguments: list[str] | None = None) -> None:
    options, failed = parse(arguments), []
    root = options.into or ROOT
    for page in (page for page in PAGES if not (root / page).exists()):
        (root / page).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / page, root / page)
    if options.data:
        # Not resolved: a virtual environment's Python is a link.
        quix = options.quix_python and options.quix_python.absolute()
        with TemporaryDirectory() as scratch:
            run = Run(options.data, Path(scratch), options.trial, options.full, options.jar, quix)
            failed = measure(options.only or USUAL + ["peers"] * options.full, run, root / RESULTS)
    render(root)
    if failed:
        sys.exit(f"These sections failed: {','.join(failed)}")


if __name__ == "__main__":
    main()
