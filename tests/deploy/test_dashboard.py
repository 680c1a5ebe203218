import json
from collections import Counter

from dashboard.generate import FILE, dashboard_json

PANELS = json.loads(FILE.read_text())["panels"]


def test_the_dashboard_is_current():
    assert FILE.read_text() == dashboard_json(), "run `make dashboard`"


def test_panels_fill_the_grid_without_overlap():
    cells = Counter(
        (x, y)
        for at in (panel["gridPos"] for panel in PANELS)
        for x in range(at["x"], at["x"] + at["w"])
        for y in range(at["y"], at["y"] + at["h"])
    )
    height = max(y for _, y in cells) + 1
    assert cells == {(x, y): 1 for x in range(24) for y in range(height)}


def test_every_query_follows_the_variables():
    targets = [target for panel in PANELS for target in panel.get("targets", [])]
    assert {target["datasource"]["uid"] for target in targets} == {"${datasource}"}
    assert all('job=~"$job", model=~"$model"' in target["expr"] for target in targets)
