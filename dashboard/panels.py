"""How each kind of panel looks."""

from collections.abc import Mapping
from string import ascii_uppercase

from grafana_foundation_sdk.builders import (
    common,
    prometheus,
    stat,
    statetimeline,
    table,
    timeseries,
)
from grafana_foundation_sdk.builders.dashboard import FieldColor, ThresholdsConfig
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models.dashboard import (
    DataTransformerConfig,
    DynamicConfigValue,
    FieldColorModeId,
    Threshold,
    ThresholdsMode,
    ValueMap,
    ValueMappingResult,
)
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

DATASOURCE = options.DataSourceRef(type_val="prometheus", uid="${datasource}")

Panel = stat.Panel | statetimeline.Panel | table.Panel | timeseries.Panel

_DASHED = DynamicConfigValue("custom.lineStyle", {"fill": "dash", "dash": [6, 6]})


def number(
    title: str, description: str, unit: str, query: str, colours: Mapping[float | None, str]
) -> stat.Panel:
    """The newest value for each model. `colours` maps the start of each range, None the first."""
    steps = [Threshold(value=start, color=colour) for start, colour in colours.items()]
    return (
        stat.Panel()
        .title(title)
        .description(description)
        .datasource(DATASOURCE)
        .with_target(_target(0, query).legend_format("{{model}}").instant())
        .unit(unit)
        .thresholds(ThresholdsConfig().mode(ThresholdsMode.ABSOLUTE).steps(steps))
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .text_mode(options.BigValueTextMode.VALUE_AND_NAME)
        .graph_mode(options.BigValueGraphMode.NONE)
        .orientation(options.VizOrientation.HORIZONTAL)
        .span(6)
        .height(4)
    )


def graph(
    title: str, description: str, unit: str, lines: Mapping[str, str], width: int = 8
) -> timeseries.Panel:
    """`lines` maps each legend to its query. Baselines are dashed."""
    targets = [
        _target(index, query).legend_format(legend).range()
        for index, (legend, query) in enumerate(lines.items())
    ]
    panel = (
        timeseries.Panel()
        .title(title)
        .description(description)
        .datasource(DATASOURCE)
        .targets([*targets])
        .unit(unit)
        .color_scheme(FieldColor().mode(FieldColorModeId.PALETTE_CLASSIC))
        .show_points(options.VisibilityMode.NEVER)
        .legend(
            common.VizLegendOptions()
            .show_legend(True)
            .display_mode(options.LegendDisplayMode.LIST)
            .placement(options.LegendPlacement.BOTTOM)
        )
        .tooltip(
            common.VizTooltipOptions()
            .mode(options.TooltipDisplayMode.MULTI)
            .sort(options.SortOrder.DESCENDING)
        )
        .span(width)
        .height(8)
    )
    for index, legend in enumerate(lines):
        if legend.endswith(("{{baseline}}", "by chance")):
            panel.override_by_query(ascii_uppercase[index], [_DASHED])
    return panel if unit == "percentunit" else panel.axis_soft_min(0)


def timeline(
    title: str, description: str, legend: str, query: str, *, off: str, on: str
) -> statetimeline.Panel:
    """A band for each series, whose values are 0 and 1."""
    states = {"0": ValueMappingResult(off, "green"), "1": ValueMappingResult(on, "orange")}
    return (
        statetimeline.Panel()
        .title(title)
        .description(description)
        .datasource(DATASOURCE)
        .with_target(_target(0, query).legend_format(legend).range())
        .mappings([ValueMap(states)])
        # The default scheme would name the states after thresholds.
        .color_scheme(FieldColor().mode(FieldColorModeId.PALETTE_CLASSIC))
        .merge_values(True)
        .span(8)
        .height(8)
    )


def listing(
    title: str, description: str, rows: str, labels: list[str], shares: Mapping[str, str]
) -> table.Panel:
    """A row for each series of `rows`, showing its `labels`, and a column for each of `shares`."""
    targets = [
        _target(index, query).format(PromQueryFormat.TABLE).instant()
        for index, query in enumerate([rows, *shares.values()])
    ]
    headings = {label: label.capitalize() for label in labels}
    headings |= {f"Value #{ascii_uppercase[n]}": name for n, name in enumerate(shares, 1)}
    order = {field: index for index, field in enumerate(headings)}
    steps = {
        "merge": {},
        "filterFieldsByName": {"include": {"names": list(headings)}},
        "organize": {"indexByName": order, "renameByName": headings},
    }
    return (
        table.Panel()
        .title(title)
        .description(description)
        .datasource(DATASOURCE)
        .targets([*targets])
        .transformations([DataTransformerConfig(name, options=o) for name, o in steps.items()])
        .override_by_field_type("number", [DynamicConfigValue("unit", "percentunit")])
        .span(24)
        .height(8)
    )


def narrowed(panel: table.Panel, widths: Mapping[str, int]) -> table.Panel:
    """The other columns share what is left."""
    for heading, pixels in widths.items():
        panel.override_by_name(heading, [DynamicConfigValue("custom.width", pixels)])
    return panel


def _target(index: int, query: str) -> prometheus.Dataquery:
    return prometheus.Dataquery().datasource(DATASOURCE).ref_id(ascii_uppercase[index]).expr(query)
