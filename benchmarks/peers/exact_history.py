"""History over exact windows, as a feature store would give it to the peers."""

import polars as pl

from benchmarks.event_tables import EventTable

HOUR, DAY = 3600, 86_400
# Seconds. The last has no end, in effect.
WINDOWS = [HOUR, DAY, 7 * DAY, 30 * DAY, 100 * 365 * DAY]
WINDOWS_OF_NUMBERS = [DAY, 30 * DAY]
FOLLOWED, FEW_VALUES = 2, 50


def followed_numbers(table: EventTable) -> list[str]:
    """The first inputs that are numbers with many values."""
    numbers = table.inputs.select(pl.selectors.numeric())
    return [each.name for each in numbers if each.n_unique() > FEW_VALUES][:FOLLOWED]


def exact_history(table: EventTable) -> pl.DataFrame:
    """Counts, means and label rates of earlier events, for each entity and for the whole stream.

    A window of labels ends at the newest event whose label is known.
    """
    numbers, columns = followed_numbers(table), []
    for entity in table.entities:
        columns += _of_keys(table, table.frame[entity].fill_null("").rank("dense"), numbers)
    stream = _of_keys(table, pl.zeros(len(table.frame), pl.UInt32, eager=True), [])
    del stream[-2]  # the count of all events is only a clock
    return pl.DataFrame({f"history{n}": each for n, each in enumerate(columns + stream)})


def _of_keys(table: EventTable, keys: pl.Series, numbers: list[str]) -> list[pl.Series]:
    """What a window holds is the difference between a key's running totals at its two ends."""
    events = pl.DataFrame({"key": keys, "time": table.seconds, "label": table.labels})
    own = pl.DataFrame({"events": pl.ones(len(keys), eager=True), "labels": table.labels})
    for n, name in enumerate(numbers):
        values = table.frame[name].cast(pl.Float64)
        own = own.with_columns(
            values.fill_null(0).alias(f"sum{n}"),
            values.is_not_null().cast(pl.Float64).alias(f"count{n}"),
        )
    totals = own.select(pl.all().cum_sum().over(keys))
    ledger, earlier = events.hstack(totals), totals - own

    def as_of(seconds_ago: int) -> pl.DataFrame:
        moments = events.select("key", pl.col("time") - seconds_ago)
        return moments.join_asof(ledger, on="time", by="key", check_sortedness=False)

    def totals_as_of(seconds_ago: int) -> pl.DataFrame:
        return as_of(seconds_ago).select(own.columns).fill_null(0)

    delay = table.label_delay
    gaps = events.select(pl.col("time").diff().over("key")).to_series()
    columns, known = [gaps, as_of(delay)["label"]], totals_as_of(delay)
    for window in WINDOWS:
        recent, labelled = earlier - totals_as_of(window), known - totals_as_of(window + delay)
        columns += [recent["events"], _ratio(labelled["labels"], labelled["events"])]
        for n, name in enumerate(numbers if window in WINDOWS_OF_NUMBERS else []):
            mean = _ratio(recent[f"sum{n}"], recent[f"count{n}"])
            columns += [mean, _ratio(table.frame[name], mean)]
    return columns


def _ratio(above: pl.Series, below: pl.Series) -> pl.Series:
    return above / below.replace(0, None)
