"""The reference's list of metrics, from the help that a scrape shows."""

from prometheus_client import CollectorRegistry, Metric

from driftline.http.metrics import HttpMetrics
from driftline.monitoring.metrics import Metrics
from driftline.records.schema import SupervisedSchema
from schemas.markdown import table

_INTRODUCTION = """\
## Metrics

Each has the label `model`, besides those in braces. A value that is undefined is absent, and not \
0. Counters count only what was committed. Counters of labels, and those marked "ever", cover \
the model's whole life. CPU and memory are under `driftline_process_*`. \
[Monitoring](monitoring.md) says what to watch."""


def metrics_section() -> str:
    schema = SupervisedSchema(features={"x": "numeric"}, target={"name": "y"})
    requests = CollectorRegistry()
    HttpMetrics("", requests)
    families = [*Metrics("", schema).collect(), *requests.collect()]
    rows = [(f"`{_series(each)}`", each.documentation) for each in families]
    return f"{_INTRODUCTION}\n\n{table(('Metric', 'Meaning'), rows)}"


def _series(family: Metric) -> str:
    # A family without samples has no public list of its labels.
    names = family.samples[0].labels if family.samples else family._labelnames
    labels = ",".join(name for name in names if name not in ("model", "le"))
    suffix = "_total" if family.type == "counter" else ""
    return family.name + suffix + (labels and f"{{{labels}}}")
