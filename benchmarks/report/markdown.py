"""Tables."""

from collections.abc import Callable, Mapping, Sequence

from benchmarks.run import Grid

Mean = Callable[[Sequence[float]], float]

# Peers go by their names in peers.csv.
TITLES = {
    "moa-hat": "HAT",
    "moa-awe": "AWE",
    "moa-arf100": "Forest",
    "moa-knn": "kNN",
    "moa-knn5000": "kNN",
    "moa-samknn": "SAM-kNN",
    "moa-amrules": "AMRules",
    "moa-fimtdd": "FIMT-DD",
    "moa-arfreg100": "Forest",
    "river-hat": "River HAT",
    "river-arf10": "River forest",
    "weka-part": "PART",
    "weka-rf100": "Forest",
    "moa-nochange": "Last label",
}
ABSENT = "n/a"


def columns_of(grid: Grid) -> list[str]:
    return list({column: None for row in grid.values() for column in row})


def means(grid: Grid, mean: Mean) -> dict[str, float]:
    """Only of the columns that every row has, so that any two can be compared."""
    whole = [name for name in columns_of(grid) if all(name in row for row in grid.values())]
    return {name: mean([row[name] for row in grid.values()]) for name in whole}


def table(
    title: str,
    grid: Grid,
    form: str = "",
    forms: Mapping[str, str] | None = None,
    mean: Mean | None = None,
    best: Callable | None = None,
) -> str:
    """`forms` has the columns whose format is not `form`. Each row's `best` figure is bold."""
    if not grid:
        return ""
    columns, forms = columns_of(grid), forms or {}
    rows = grid | {"**Mean**": means(grid, mean)} if mean else grid

    def cell(row: dict, column: str) -> str:
        figure = row.get(column, ABSENT)
        if isinstance(figure, str):
            return figure
        text = format(figure, forms.get(column, form))
        if best and column not in forms:
            top = best(each for name, each in row.items() if name not in forms)
            return f"**{text}**" if text == format(top, form) else text
        return text

    lines = [[title, *(TITLES.get(column, column) for column in columns)]]
    lines += ([name, *(cell(row, column) for column in columns)] for name, row in rows.items())
    heading, *body = (f"| {' | '.join(cells)} |" for cells in lines)
    return "\n".join([heading, f"|---|{'--:|' * len(columns)}", *body])
