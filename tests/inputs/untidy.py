"""One stream twice: tidy, and as real producers write it."""

import json
import random

ROWS = 3000
FIRST_SECOND_CLASS, FIRST_THIRD_CLASS = 100, 2000
NOTES = ['say "hi"', "{a, b}", "two\nlines", "[bold]", "=1+é", "\x1b[2J"]
FEATURES = {
    **dict.fromkeys(("amount", "constant", "clock", "wild", "coupon"), "numeric"),
    **dict.fromkeys(("zip", "note", "user"), "nominal"),
}
CLASSES = {"0": [0, 0.0, "0"], "1": [1, 1.0, "1"], "true": [True, "true"]}
# Each is rejected by `serve`, and is no row of a file.
BROKEN = {
    b'{"id": 1, "amount"': "malformed_json",
    b'{"id": 1} {"id": 2}': "malformed_json",
    b'[{"id": 1}]': "not_an_object",
    b'{"id": "\xff"}': "not_utf8",
}
# Each is rejected by `serve`, and is a row with a missing value in a file.
STRAY_NUMBER = b'{"id": "stray", "amount": "lots"}'
STRAY_LABEL = b'{"id": "unknown", "amount": 1, "y": "maybe"}'


def settings(learner):
    """For armga the label is one more feature."""
    if learner == "armga":
        return {"features": FEATURES | {"y": "nominal"}, "learner": {"kind": learner}}
    target = {"name": "y", "classes": list(CLASSES)}
    return {"features": FEATURES, "target": target, "learner": {"kind": learner}}


def tidy_events():
    draw = random.Random(0)
    for row in range(ROWS):
        amount, note = round(draw.random(), 3), draw.choice(NOTES)
        code = draw.choice(["-2", "40", "900", *["75001"] * (row > ROWS - 300)])
        label = "1" if row >= FIRST_SECOND_CLASS and (amount > 0.7 or code == "-2") else "0"
        yield {
            "id": str(row),
            "amount": amount,
            "constant": 7,
            "clock": 1_700_000_000_000 + 37 * row,
            "wild": [None, draw.random(), 1e37, draw.random()][row % 4],
            "coupon": None,
            "zip": code,
            "note": note,
            "user": f"u{row}",
            "y": "true" if row >= FIRST_THIRD_CLASS and note in NOTES[:3] else label,
        }


def untidy_records(indent=None):
    """With the broken ones among them. Every seventh is indented, if at all."""
    draw = random.Random(1)
    for row, event in enumerate(tidy_events()):
        event["y"] = draw.choice(CLASSES[event["y"]])
        event["amount"] = draw.choice([float, str])(event["amount"])
        event["zip"] = draw.choice([int, str])(event["zip"])
        event["extra"] = draw.choice([1, "x", [1], {"a": None}])
        if event["wild"] == 1e37:
            event["wild"] = 1e300
        elif event["wild"] is None:
            event["wild"] = draw.choice([None, float("nan"), float("inf"), -float("inf")])
        fields = [field for field in event.items() if field[1] is not None or row % 3]
        draw.shuffle(fields)
        yield json.dumps(
            dict(fields), indent=None if row % 7 else indent, ensure_ascii=False
        ).encode()
        if row == ROWS // 2:
            yield from BROKEN
