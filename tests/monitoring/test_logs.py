import json
import logging

from driftline.monitoring.logs import JsonFormatter


def test_a_log_entry_is_one_line_of_json_whatever_its_text():
    text = 'a "b"\n\x1b[31m\ud800'
    record = logging.makeLogRecord(
        {"msg": "Saw %s", "args": (text,), "levelname": "INFO", "shard": 2}
    )
    line = JsonFormatter("m").format(record)

    assert line.isprintable()
    entry = json.loads(line)
    assert entry.keys() == {"time", "level", "logger", "model", "message", "shard"}
    assert (entry["message"], entry["level"], entry["shard"]) == (f"Saw {text}", "info", 2)
