"""The blocks on the service."""

import math

from benchmarks.report.markdown import table
from benchmarks.report.stored import Stored, grid_block

RATE, WALL_RATE, PEAK = "Events per CPU-second", "Events a second", "Peak MiB"
CONTENDERS = {
    "serve": "`driftline serve`",
    "quix": "Quix Streams, only forwarding",
    "quix-river": "Quix Streams with River's adaptive tree",
    "quix-lightgbm": "Quix Streams with LightGBM",
    "floor": "The floor: decode, encode, no learning",
    "copy": "The clients alone: bytes in, bytes out",
}
_COUNTS = "Null answers", "Later reasons with account_age"
PROJECTED_EVENTS, PROJECTED_LOAD = 1_000_000, 0.7


def headline(stored: Stored) -> str:
    rates = stored.grid("kafka", "rates")
    ours = rates["serve"][RATE]
    return (
        f"Through Kafka, exactly-once and with reasons, OGA handles {round(ours, -3):,.0f} events "
        f"per CPU-second. That is {ours / rates['quix'][RATE]:.1f} times Quix Streams only "
        f"forwarding them, and {ours / rates['quix-river'][RATE]:.0f} times Quix Streams with "
        "River's adaptive tree."
    )


def whole_job_headline(stored: Stored) -> str:
    ours, theirs = (row[RATE] for row in stored.grid("whole_job", "rates").values())
    return (
        f"Through Kafka, the whole job runs at {round(ours, -3):,.0f} events per CPU-second: "
        "two entities, late labels, the ensemble, a decision and a reason, exactly-once. That is "
        f"{ours / theirs:.1f} times the rate of Quix Streams with LightGBM, whose training is "
        "not counted."
    )


def whole_job(stored: Stored) -> str:
    rates = stored.grid("whole_job", "rates")
    return table("", {CONTENDERS[name]: row for name, row in rates.items()}, ",.0f")


def contenders(stored: Stored) -> str:
    rates, lead = stored.grid("kafka", "rates"), "`serve` / this, by CPU time"
    grid = {
        title: rates[name] | {lead: rates["serve"][RATE] / rates[name][RATE]}
        for name, title in CONTENDERS.items()
        if name in rates
    }
    return table("", grid, ",.0f", {lead: ".2f"})


def produce(stored: Stored) -> str:
    rates, lead = stored.grid("kafka", "rates"), "`produce` / `serve`"
    grid = {
        unit: {"`produce`": rate, lead: rate / rates["serve"][unit]}
        for unit, rate in stored.grid("kafka", "produce")["produce"].items()
    }
    return table("", grid, ",.0f", {lead: ".1f"})


def _total_bytes(stored: Stored) -> dict[str, float]:
    topics = stored.grid("capacity", "traffic").values()
    return {way: sum(topic[way] for topic in topics) for way in ("Bytes in", "Bytes out")}


def traffic(stored: Stored) -> str:
    grid = stored.grid("capacity", "traffic") | {"**All**": _total_bytes(stored)}
    return table("For each event", grid, ".1f")


def workers(stored: Stored) -> str:
    grid, gain = stored.grid("capacity", "workers"), "Over one worker"
    alone = grid["1"][WALL_RATE]
    rows = {count: row | {gain: row[WALL_RATE] / alone} for count, row in grid.items()}
    return table("Workers for two shards", rows, ",.0f", {gain: ".2f"})


def projection(stored: Stored) -> str:
    grid = {}
    for learner, row in stored.grid("capacity", "learners").items():
        shards = math.ceil(PROJECTED_EVENTS / min(row[RATE], row[WALL_RATE]) / PROJECTED_LOAD)
        grid[learner] = {
            "Busy cores": PROJECTED_EVENTS / row[RATE],
            f"Shards and replicas, {PROJECTED_LOAD:.0%} loaded": shards,
            "Memory, GiB": shards * row[PEAK] / 1024,
        }
    written, read = (PROJECTED_EVENTS * each / 1e6 for each in _total_bytes(stored).values())
    forms = dict.fromkeys(["Busy cores", "Memory, GiB"], ".1f")
    return (
        f"{table('Projected', grid, ',', forms)}\n\nWith OGA the brokers would take in "
        f"{written:,.0f} MB a second and send out {read:,.0f}, before replication and your readers."
    )


BLOCKS = {
    "kafka headline": headline,
    "kafka": contenders,
    "whole job headline": whole_job_headline,
    "whole job": whole_job,
    "many shards": grid_block("many_shards", "shards", "Seconds, by shards", ".1f"),
    "trickle": grid_block("trickle", "topics", "At 10 events a second", ",.0f"),
    "costs": grid_block("kafka", "costs", "", ".2f", {"Share": ".0%"}),
    "produce": produce,
    "wire_formats": grid_block(
        "wire_formats", "rates", RATE, ",.0f", {"Avro / JSON": ".2f", "Protobuf / JSON": ".2f"}
    ),
    "capacity": grid_block(
        "capacity", "learners", "One replica", ".2f", dict.fromkeys([RATE, WALL_RATE, PEAK], ",.0f")
    ),
    "traffic": traffic,
    "workers": workers,
    "projection": projection,
    "endurance": grid_block("endurance", "events", "Events", ",.0f"),
    "latency": grid_block("latency", "rates", WALL_RATE, ".0f"),
    "takeover": grid_block("takeover", "signals", "Seconds after", ".1f"),
    "handover": grid_block("handover", "signals", "Seconds after", ".1f"),
    "many keys": grid_block("many_keys", "keys", "Keys", ",.0f", {"Takeover, s": ".1f"}),
    "live changes": grid_block("live_changes", "edits", "Edit", ".3f", dict.fromkeys(_COUNTS, ",")),
    "killed changes": grid_block("killed_changes", "edits", "Edits", ","),
    "standby": grid_block("standby", "keys", "Keys", ".1f"),
    "http cost": grid_block(
        "http_cost", "rates", "Requests per CPU-second", ",.0f", {"Ratio": ".1f"}
    ),
    "http latency": grid_block(
        "http_latency", "loads", "Asked", ",.0f", dict.fromkeys(["Median, ms", "p99"], ".1f")
    ),
    "chaos": grid_block("chaos", "events", "Stream", ","),
}
