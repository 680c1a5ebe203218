import pytest

from driftline.decoding.events import Decoder
from driftline.records.schema import Schema

DECODER = Decoder(Schema(features={"x": "numeric"}), None)


@pytest.mark.parametrize(
    ("text", "number"),
    [("1,25", 1.25), ("1,234.50", 1234.5), ("1.234,50", 1234.5), ("1,234,567", 1234567)],
)
def test_text_that_can_be_only_one_number_is_read(text, number):
    assert DECODER.decode([b'{"x": "%b"}' % text.encode()]).batch.values.tolist() == [[number]]


def test_a_comma_before_three_digits_is_rejected_as_ambiguous():
    (reject,) = DECODER.decode([b'{"x": "1,234"}']).rejects
    assert "may mark decimals or thousands" in reject.detail
