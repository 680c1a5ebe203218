import pytest

from driftline.errors import ConfigError, InputError
from driftline.sources.open import open_source


@pytest.mark.parametrize(
    ("spec", "error", "message"),
    [
        ("sea:sead=1", ConfigError, "no option 'sead'. Did you mean 'seed'"),
        ("sea:seed", ConfigError, "seed=VALUE"),
        ("sea:noise=2", ConfigError, "sea: noise: .* less than or equal to 0.5"),
        ("agrawal:drift_every=0", ConfigError, "agrawal: drift_every"),
        ("see", InputError, r"neither a generator \(agrawal, .*\) nor a file"),
        ("sea:concept=5", ConfigError, "concept must be from 1 to 4"),
        ("rbf:speed=nan", ConfigError, "rbf: speed"),
        ("sea+drift+sea", ConfigError, "give at=ROW"),
        ("sea+drift:evry=5+sea", ConfigError, "Did you mean 'every'"),
        ("sea+drift:every=5,width=6+sea", ConfigError, "width cannot exceed"),
        ("sea+drift:at=5+led", InputError, "only one has 'digit'"),
        ("sea+drift:at=5+" * 51 + "sea", ConfigError, "at most 50 drifts"),
        ("book.xlsx", InputError, "nor a file that exists"),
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
