"""One stream of orders, as various producers would write it."""

import json
import random
from base64 import b64encode
from datetime import UTC, datetime, timedelta

CONNECT = "org.apache.kafka.connect.data."
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def orders(count=300):
    """Each is placed at midnight, so that a date says all. It is late at weekends, or if large."""
    rng = random.Random(0)
    for number in range(count):
        day = EPOCH + timedelta(rng.randrange(19_700, 20_400))
        amount = rng.randrange(-5000, 90_000) / 100
        row = {"id": number + 1000, "amount": amount, "placed": day.date().isoformat()}
        shop = {"country": rng.choice(["FR", "ES", "NO"])}
        yield row | {"shop": shop, "label": day.weekday() > 4 or amount > 600}


def moment(row):
    return datetime.fromisoformat(row["placed"]).replace(tzinfo=UTC)


def days(row):
    return (moment(row) - EPOCH).days


def unscaled(amount):
    cents = round(amount * 100)
    return cents.to_bytes(cents.bit_length() // 8 + 1, signed=True)


def base64(amount):
    return b64encode(unscaled(amount)).decode()


def row_schema(time=CONNECT + "Date"):
    decimal = {"type": "bytes", "name": CONNECT + "Decimal", "parameters": {"scale": "2"}}
    fields = [decimal | {"field": "amount"}, {"type": "int64", "name": time, "field": "placed"}]
    return {"type": "struct", "fields": fields}


def in_connect(row, time=CONNECT + "Date", units_a_day=1):
    payload = row | {"amount": base64(row["amount"]), "placed": days(row) * units_a_day}
    return {"schema": row_schema(time), "payload": payload}


def change(op, before, after):
    return {"before": before, "after": after, "source": {"txId": random.getrandbits(40)}, "op": op}


def change_in_connect(op, before, after):
    before, after = (row and in_connect(row)["payload"] for row in (before, after))
    fields = [row_schema() | {"field": name} for name in ("before", "after")]
    return {"schema": {"type": "struct", "fields": fields}, "payload": change(op, before, after)}


def in_unions(row):
    return row | {
        "id": {"long": row["id"]},
        "amount": {"double": row["amount"]},
        "placed": {"int": days(row)},
        "shop": {"com.example.Shop": {"country": {"com.example.Country": row["shop"]["country"]}}},
        "label": {"boolean": row["label"]},
    }


def in_mongo(row):
    return row | {
        "id": {"$numberLong": str(row["id"])},
        "amount": {"$numberDecimal": str(row["amount"])},
        "placed": {"$date": {"$numberLong": str(days(row) * 86_400_000)}},
    }


def with_keys(spell, value):
    if not isinstance(value, dict):
        return value
    return {spell(key): with_keys(spell, inner) for key, inner in value.items()}


def placed(spell):
    return lambda row: row | {"placed": spell(moment(row))}


def order_date(offset):
    """Only its name says that a day count is one."""
    return lambda row: with_keys(
        lambda key: key.replace("placed", "placed_date"), row | {"placed": days(row) + offset}
    )


ENCODINGS = {
    "connect date": in_connect,
    "connect timestamp": lambda row: in_connect(row, CONNECT + "Timestamp", 86_400_000),
    "debezium micros": lambda row: in_connect(row, "io.debezium.time.MicroTimestamp", 864 * 10**8),
    "variable scale": lambda row: row | {"amount": {"scale": 2, "value": base64(row["amount"])}},
    "unions": lambda row: in_unions(row) | {"placed": {"string": row["placed"]}},
    "mongo": in_mongo,
    "object in a string": lambda row: row | {"shop": json.dumps(row["shop"])},
    "encoded twice": json.dumps,
    "snapshot": lambda row: change("r", None, row),
    "change in connect": lambda row: change_in_connect("c", None, row),
    "mongo change": lambda row: change("c", None, json.dumps(in_mongo(row))),
    "change in unions": lambda row: change("c", None, {"db.public.orders.Value": row}),
    "upper case": lambda row: with_keys(str.upper, row),
    "either case": lambda row: with_keys(str.title if row["id"] % 3 == 0 else str, row),
    "day counts": order_date(0),
    "a spreadsheet's days": order_date(25_569),
    "jackson": placed(lambda day: [day.year, day.month, day.day, 0, 0, *[7, 999][: day.day % 3]]),
    "month names": placed(lambda day: f"{day.day} {day:%b %Y}"),
    "gson": placed(lambda day: f"{day:%B} {day.day}, {day.year}, 12:00:00 AM"),
    "http dates": placed(lambda day: f"{day:%a, %d %b %Y} 00:00:00 GMT"),
    "grouped numbers": lambda row: row | {"amount": f"{row['amount']:,.2f}".replace("-", "\u2212")},
    "letters": lambda row: row | {"label": "NY"[row["label"]] if row["id"] % 2 else row["label"]},
    "false left out": lambda row: {k: v for k, v in row.items() if v is not False},
    "two producers": lambda row: (
        row | {"label": [bool, int, str][row["id"] % 1000 % 3](row["label"])}
    ),
}
