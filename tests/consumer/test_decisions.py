import pytest

from tests.consumer.deployment import answers, payments

DECISION = {"class": 1, "actions": {"review": {"top": 0.2}}, "otherwise": "allow"}


def test_decisions_go_on_after_a_crash_as_they_would_offline(driver):
    driver.settings["decision"], events = DECISION, payments(2000)
    driver.send(events[:900])
    driver.run()
    driver.replica.crash()
    driver.send(events[900:])
    driver.run()
    driver.run(seconds=2)
    assert answers(driver.read("predictions")) == driver.offline(events)
    share = driver.replica.metric("action_ratio", shard="0", action="review")
    assert share == pytest.approx(0.2, abs=0.03)
    assert driver.replica.metric("action_precision_ratio", shard="0", action="review") > 0.9


@pytest.mark.parametrize("field", ["decision", "interval"])
def test_adding_and_removing_an_output_keeps_the_model(driver, field):
    target = {"name": "fraud", "task": "regression" if field == "interval" else "classification"}
    plain, events = {"target": target, "decision": None}, payments(900)
    added = (
        {"target": target | {"interval": 0.9}} if field == "interval" else {"decision": DECISION}
    )
    for third, settings in enumerate([plain, added, plain]):
        driver.settings |= settings
        driver.run(seconds=10)
        driver.send(events[300 * third :][:300])
        driver.run()
        driver.replica.crash()
    served = answers(driver.read("predictions"))
    # Intervals begin after 20 errors, and an exact prediction is none.
    outputs, offline = [each.pop(field) for each in served[300:600]], driver.offline(events)
    assert all(outputs[40:])
    for row, output in enumerate(outputs, 300):
        if output == "review":  # Its reason speaks for the class that is acted on.
            del served[row]["reason"], offline[row]["reason"]
    assert served == offline
