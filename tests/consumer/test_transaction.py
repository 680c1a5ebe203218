import pytest
from confluent_kafka import KafkaError, KafkaException

from driftline.consumer.transaction import unmasking_fatal_errors
from tests.consumer.deployment import answers, payments
from tests.memory_kafka import MemoryProducer

FENCED = KafkaError._FENCED


def masked(error, layers):
    """As Python reports a call that returned with `error` still set."""
    for _ in range(layers):
        error, error.__cause__ = SystemError("returned a result with an exception set"), error
    return error


@pytest.mark.parametrize("layers", [0, 1, 2])
@pytest.mark.parametrize("wrap", [lambda bare: bare, KafkaException], ids=["bare", "wrapped"])
def test_a_fatal_error_keeps_its_code(wrap, layers):
    with pytest.raises(KafkaException) as raised, unmasking_fatal_errors():
        raise masked(wrap(KafkaError(FENCED, fatal=True)), layers)
    assert raised.value.args[0].code() == FENCED


@pytest.mark.parametrize("call", ["init_transactions", "begin_transaction"])
def test_a_masked_error_before_the_first_record_is_rolled_back(driver, monkeypatch, caplog, call):
    real = getattr(MemoryProducer, call)

    def fenced_once(*_):
        monkeypatch.setattr(MemoryProducer, call, real)
        raise masked(KafkaError(FENCED, fatal=True), 1)

    monkeypatch.setattr(MemoryProducer, call, fenced_once)
    driver.send(events := payments(20))
    driver.run()
    assert answers(driver.read("predictions")) == driver.offline(events)
    assert [each.code for each in caplog.records if "Rolling" in each.msg] == ["_FENCED"]
