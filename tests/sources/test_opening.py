import pytest

from driftline.errors import ConfigError, InputError
from driftline.sources.opening import open_source


@pytest.mark.parametrize(
    ("spec", "error", "message"),
    [
        ("sea:sead=1", ConfigError, "no option 'sead'. Did you mean 'seed'"),
        ("sea:seed", ConfigError, "seed=VALUE"),
        ("sea:noise=2", ConfigError, "sea: noise: .* less than or equal to 0.5"),
        ("agrawal:drift_every=0", ConfigError, "agrawal: drift_every"),
        ("see", InputError, r"neither a generator \(agrawal, sea\) nor a file"),
        ("book.xlsx", InputError, r"ends in \.csv"),
        ("absent.csv", InputError, "Cannot read absent.csv: No such file"),
        ("absent.parquet", InputError, "Cannot read absent.parquet: No such file"),
    ],
)
def test_bad_spec_is_refused_with_the_cause(spec, error, message):
    with pytest.raises(error, match=message):
        open_source(spec)


def test_zero_rows_are_refused():
    with pytest.raises(ConfigError, match="rows must be at least 1"):
        open_source("sea", rows=0)
