"""The whole job as a team builds it on Quix Streams and LightGBM. Runs in Quix's environment.

Usage: quix_lightgbm.py CHARGEBACKS_TOPIC BROKERS INPUT_TOPIC OUTPUT_TOPIC

Each card and merchant has driftline's windows as one value in the state store, exactly-once. The
model is trained before the first event. It gives no reason, and needs no label join, since each
chargeback names its card and merchant.
"""

import math
import sys

import lightgbm
import numpy as np
from quixstreams import Application

WINDOW_MILLISECONDS = [3_600_000 * hours for hours in (1, 24, 168, 720)]
# The windows that also follow the amount.
AMOUNT_WINDOWS = 1, 3
CATEGORIES: dict[str, int] = {}
FEATURES, TREES = 29, 200


def with_history(record, key, timestamp, headers, state):
    """Add its key's features to a payment, and count a payment or chargeback."""
    last, *windows = state.get("windows") or [timestamp, *([0.0] * 3 for _ in WINDOW_MILLISECONDS)]
    age = max(0, timestamp - last)
    fades = (math.exp(-age / length) for length in WINDOW_MILLISECONDS)
    windows = [[fade * each for each in sums] for fade, sums in zip(fades, windows, strict=True)]
    if (amount := record.get("amount")) is None:
        for sums in windows:
            sums[2] += 1
    else:
        means = [windows[n][1] / (windows[n][0] or math.nan) for n in AMOUNT_WINDOWS]
        record["features"] = [
            *record.get("features", ()),
            *(count for count, _, _ in windows),
            *(frauds / (count + 2) for count, _, frauds in windows),
            *means,
            amount / means[-1],
            age / 1000,
        ]
        for sums in windows:
            sums[0] += 1
            sums[1] += amount
    state.set("windows", [max(last, timestamp), *windows])
    return record


def scorer():
    rows = np.random.default_rng(0).lognormal(0, 2, (20_000, FEATURES))
    labels = rows[:, 0] * rows[:, 1] + rows[:, -1] > 40 * rows[::-1, 0]
    settings = {"objective": "binary", "verbose": -1, "num_threads": 1}
    model = lightgbm.train(settings, lightgbm.Dataset(rows, labels), TREES)

    def score(payment, key, timestamp, headers):
        names = payment["category"], payment["channel"]
        codes = [CATEGORIES.setdefault(name, len(CATEGORIES)) for name in names]
        clock = timestamp // 3_600_000 % 24, timestamp // 86_400_000 % 7
        row = np.array([[*payment["features"], *codes, *clock, payment["amount"]]], float)
        (share,) = model.predict(row, num_threads=1).tolist()
        decision = "block" if share > 0.9 else "review" if share > 0.2 else "allow"
        return {"id": payment["id"], "probability": share, "decision": decision}

    return score


if __name__ == "__main__":
    chargebacks, brokers, source, sink = sys.argv[1:]
    app = Application(
        brokers,
        consumer_group=sink,
        auto_offset_reset="earliest",
        processing_guarantee="exactly-once",
        loglevel="ERROR",
    )
    # Both topics are keyed by card, so only the merchant needs a repartition.
    stream = app.dataframe(app.topic(source)).concat(app.dataframe(app.topic(chargebacks)))
    stream = stream.apply(with_history, stateful=True, metadata=True).group_by("merchant_id")
    stream = stream.apply(with_history, stateful=True, metadata=True)
    stream = stream.filter(lambda record: "amount" in record).apply(scorer(), metadata=True)
    stream.to_topic(app.topic(sink))
    app.run()
