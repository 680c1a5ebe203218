import numpy as np
import pytest

from driftline.broker.embedded import PARTITION_BYTES
from driftline.demo.pacing import Throttle, rate_for
from driftline.demo.survey import SourceProfile
from driftline.producer.replay import BURST_BYTES, TICK_SECONDS, Sent


@pytest.mark.parametrize("event_bytes", [20, 3000, 500_000])
@pytest.mark.parametrize("prediction_bytes", [1100, 60_000])
def test_a_stalled_reader_never_has_a_partition_of_records_waiting(event_bytes, prediction_bytes):
    survey = SourceProfile(np.zeros(1_000_000), None, True, prediction_bytes)
    throttle, sent = Throttle(survey), Sent()
    burst = max(1, min(BURST_BYTES // event_bytes, int(rate_for(survey) * TICK_SECONDS)))
    for _ in range(12):
        while not throttle.holds(sent):
            sent = Sent(sent.rows + burst, sent.bytes + burst * event_bytes)
        waiting = sent.rows - throttle.answered
        assert 0 < waiting * max(2 * event_bytes, prediction_bytes) < PARTITION_BYTES
        throttle.answered = sent.rows
