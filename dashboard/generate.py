"""Writes the Grafana dashboard that the chart and the Compose stack share: `make dashboard`."""

from itertools import count
from pathlib import Path

from grafana_foundation_sdk.builders.dashboard import (
    Dashboard,
    DatasourceVariable,
    QueryVariable,
    Row,
)
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models.dashboard import (
    DashboardCursorSync,
    VariableOption,
    VariableRefresh,
    VariableSort,
)

from dashboard.panels import DATASOURCE
from dashboard.queries import of_model
from dashboard.questions import QUESTIONS

FILE = Path(__file__).parents[1] / "helm" / "driftline" / "files" / "dashboard.json"


def dashboard_json() -> str:
    board = (
        Dashboard("driftline")
        .uid("driftline")
        .description("Models that keep learning on Kafka topics.")
        .tags(["driftline"])
        .time("now-30m", "now")
        .refresh("10s")
        .tooltip(DashboardCursorSync.CROSSHAIR)
        .with_variable(DatasourceVariable("datasource").label("Data source").type("prometheus"))
        .with_variable(_choice("job", "driftline_ready"))
        .with_variable(_choice("model", 'driftline_ready{job=~"$job"}').all_value(".+"))
        .with_variable(_choice("shard", of_model("examples_learned")).all_value(".+"))
    )
    ids = count(1)
    for question, panels in QUESTIONS.items():
        board.with_row(Row(question).id(next(ids)))
        for panel in panels():
            board.with_panel(panel.id(next(ids)))
    return JSONEncoder(sort_keys=True, indent=1).encode(board.build()) + "\n"


def _choice(label: str, series: str) -> QueryVariable:
    return (
        QueryVariable(label)
        .label(label.capitalize())
        .datasource(DATASOURCE)
        .query(f"label_values({series}, {label})")
        .refresh(VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(VariableSort.NATURAL_ASC)
        .multi(True)
        .include_all(True)
        .current(VariableOption(selected=True, text="All", value="$__all"))
    )


if __name__ == "__main__":
    FILE.write_text(dashboard_json())
