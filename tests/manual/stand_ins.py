"""The files and topics that the manual takes its reader to have."""

from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from driftline.broker.cluster import Cluster, Topic

ROWS = 600
CONFIG = {
    "input": {"topic": "payments", "id": "payment_id"},
    "features": {"amount": "numeric", "card.country": "nominal"},
    "target": {"name": "is_fraud"},
}


def payments() -> pl.DataFrame:
    rng = np.random.default_rng(0)
    amounts, countries = rng.uniform(0, 1000, ROWS).round(2), rng.choice(["FR", "ES", "JP"], ROWS)
    columns = {
        "payment_id": [f"p{row}" for row in range(ROWS)],
        "created": [str(datetime(2024, 3, 2) + timedelta(hours=row)) for row in range(ROWS)],
        "amount": amounts,
        "card.country": countries,
        "is_fraud": 1 * ((amounts > 700) & (countries != "JP")),
    }
    return pl.DataFrame(columns)


def write_files(folder: Path) -> None:
    payments().write_csv(folder / "payments.csv")
    payments().write_csv(folder / "history.csv")
    payments().drop("is_fraud").write_csv(folder / "new.csv")


def fill_topics(address: str) -> None:
    cluster = Cluster({"bootstrap.servers": address})
    chargebacks = payments().filter(is_fraud=1).select("payment_id")
    cluster.create_topics([Topic("payments"), Topic("chargebacks")])
    producer = cluster.producer({})
    for topic, rows in (("payments", payments()), ("chargebacks", chargebacks)):
        for line in rows.write_ndjson().splitlines():
            producer.produce(topic, line)
    assert producer.flush(60) == 0
