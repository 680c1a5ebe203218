"""Random Avro schemas and values, and what driftline should make of what fastavro reads."""

import datetime as dt
from decimal import Decimal
from itertools import count

TEXTS = ["", "a", "Zürich", "東京", "\0", 'say "hi"', "x" * 300]
MOMENT = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)


class RandomAvro:
    """A type is a schema and a function that makes a value of it."""

    def __init__(self, random):
        self._random, self._names, self._defined = random, count(), []

    def record(self, depth=0):
        name = f"n{self._random.randrange(2)}.T{next(self._names)}"
        fields = {f"f{n}": self._type(depth + 1) for n in range(self._random.randrange(6))}
        listed = [{"name": key, "type": schema} for key, (schema, _) in fields.items()]
        schema = {"type": "record", "name": name, "fields": listed}
        return self._define(schema, lambda: {key: make() for key, (_, make) in fields.items()})

    def value(self):
        return self._type(1)

    def _define(self, schema, make):
        self._defined.append((schema["name"], make))
        return schema, make

    def _type(self, depth, in_union=False):
        random = self._random
        choice = random.randrange(10) if depth < 4 else 9
        if choice == 0:
            return self.record(depth)
        if choice == 1:
            items, make = self._type(depth + 1)
            sizes = 0, 1, 3
            return {"type": "array", "items": items}, lambda: [
                make() for _ in range(random.choice(sizes))
            ]
        if choice == 2:
            values, make = self._type(depth + 1)
            keys = lambda: random.sample(TEXTS, random.randrange(3))  # noqa: E731
            return {"type": "map", "values": values}, lambda: {key: make() for key in keys()}
        if choice == 3 and not in_union:
            other, make = self._type(depth + 1, in_union=True)
            if other != "null":
                return random.sample(["null", other], 2), lambda: random.choice([None, make()])
        if choice == 4 and self._defined:
            return random.choice(self._defined)
        return self._scalar()

    def _scalar(self):
        random, name = self._random, f"s.T{next(self._names)}"
        scale, symbols = random.choice([0, 2, 9, 25]), [f"S{n}" for n in range(70)]
        decimal = {"logicalType": "decimal", "precision": 38, "scale": scale}

        def whole(bits):
            size = 2 ** random.randrange(bits)
            return random.randrange(-size, size)

        def amount():
            return Decimal(f"{whole(random.choice([20, 56, 120]))}e-{scale}")

        def moment():
            return MOMENT + dt.timedelta(milliseconds=whole(45))

        schema, make = random.choice(
            [
                ("null", lambda: None),
                ("boolean", lambda: random.random() < 0.5),
                ("int", lambda: whole(32)),
                ("long", lambda: random.choice([whole(64), 2**63 - 1, -(2**63)])),
                ("float", lambda: random.uniform(-9, 9)),
                ({"type": "double"}, lambda: random.choice([random.gauss(), 1e300, -0.0])),
                ("string", lambda: random.choice(TEXTS)),
                ("bytes", lambda: random.randbytes(random.randrange(5))),
                ({"type": "fixed", "name": name, "size": 3}, lambda: random.randbytes(3)),
                (
                    {"type": "enum", "name": name, "symbols": symbols},
                    lambda: random.choice(symbols),
                ),
                ({"type": "bytes", **decimal}, amount),
                ({"type": "fixed", "name": name, "size": 17, **decimal}, amount),
                ({"type": "int", "logicalType": "date"}, lambda: moment().date()),
                ({"type": "long", "logicalType": "timestamp-millis"}, moment),
                ({"type": "long", "logicalType": "timestamp-micros"}, moment),
            ]
        )
        return self._define(schema, make) if "name" in schema else (schema, make)


def plain(value):
    if isinstance(value, dict):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(plain, value))
    if isinstance(value, bytes):
        return f"0x{value.hex()}"
    if isinstance(value, Decimal):
        return float(value) if value.as_tuple().exponent else int(value)
    if type(value) is dt.date:
        return dt.datetime.combine(value, dt.time(), dt.UTC)
    return value
