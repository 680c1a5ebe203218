import pytest

from tests.chaos.run import run_chaos


@pytest.mark.kafka
def test_one_fault_of_each_kind_on_three_brokers_changes_nothing(tmp_path):
    report = run_chaos("accidents", events=30_000, faults=7, seed=1, folder=tmp_path)

    assert report.passed, report
    assert (report.predictions, report.rejections) == (29_970, 30)
    assert report.examples_learned > 15_000
