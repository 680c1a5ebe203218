import os

import polars as pl
import pytest
import yaml

from driftline import DriftlineError, Model
from driftline.pipeline.sharding import shards_of
from tests.cli.test_evaluate import lines, run, summary
from tests.streams import mixed_stream

SEA = {"features": {"heat": "numeric", "vibration": "numeric"}, "target": {"name": "status"}}


def config(folder, **settings):
    base = {"name": "m", "input": {"topic": "t", "id": "id"}}
    (folder / "c.yaml").write_text(yaml.safe_dump(base | settings))
    return "--config", folder / "c.yaml"


def test_a_model_that_has_learned_nothing_is_not_saved(tmp_path):
    waiting = config(tmp_path, **SEA, labels={"topic": "l", "default": "normal", "wait": "30d"})
    with pytest.raises(DriftlineError, match=r"learned nothing.*labels\.wait, which is 30d"):
        run("evaluate", "sea", "--rows", 99, *waiting, "--label-delay", 5, "--save", tmp_path / "m")
    (table := tmp_path / "t.csv").write_text("heat,vibration,status\n" + "1,2,\n" * 9)
    with pytest.raises(DriftlineError, match="learned nothing: no row gave it a label"):
        run("evaluate", table, *config(tmp_path, **SEA), "--save", tmp_path / "m")
    assert not (tmp_path / "m").exists()


def test_files_that_quote_events_are_their_owners_alone(tmp_path, request):
    before = os.umask(0o022)
    request.addfinalizer(lambda: os.umask(before))
    names = ["save", "snapshot", "predictions", "events", "curve"]
    (tmp_path / "save").touch(0o644)
    run("evaluate", "sea", "--rows", 300, *(f"--{name}={tmp_path / name}" for name in names))
    Model.load(tmp_path / "save").save(tmp_path / "python")
    modes = {path.name: path.stat().st_mode & 0o777 for path in tmp_path.iterdir()}
    assert modes == dict.fromkeys([*names, "python"], 0o600) | {"curve": 0o644}


@pytest.mark.parametrize("task", ["classification", "ordinal"])
def test_shards_that_meet_the_classes_in_different_orders_are_scored_as_one(tmp_path, task):
    ranks = pl.col("y").replace_strict({"low": 1, "mid": 2, "high": 3})
    frame = mixed_stream("ordinal", rows=900).with_columns(ranks)
    frame.write_csv(table := tmp_path / "t.csv")
    features = dict.fromkeys(frame.drop("y").select(pl.selectors.float()).columns, "numeric")
    sharded = config(tmp_path, features=features, target={"name": "y", "task": task}, shards=5)
    out, curve = tmp_path / "p.jsonl", tmp_path / "curve.csv"
    for protocol in (["--curve-rows", 300], ["--holdout", "200,100"]):
        found = summary(table, *sharded, *protocol, "--predictions", out, "--curve", curve)
        answers = pl.DataFrame(lines(out.read_text()), infer_schema_length=None)
        assert answers["shard"].to_list() == shards_of(list(map(str, range(900))), 5).tolist()
        scored = answers.with_columns(y=frame["y"].cast(pl.String)).drop_nulls("y")
        if "--holdout" in protocol:
            scored = scored.filter(pl.col("offset") % 300 >= 200)
        scored = scored.with_columns(hit=pl.col("prediction").eq_missing(pl.col("y")))
        recalls = dict(scored.group_by("y").agg(pl.mean("hit")).rows())
        assert {name: each["recall"] for name, each in found["classes"].items()} == recalls
        if task == "ordinal":
            steps = scored["prediction"].cast(pl.Int64) - scored["y"].cast(pl.Int64)
            assert found["mae"] == pytest.approx(steps.abs().mean())
        stretches = scored.group_by(pl.col("offset") // 300, maintain_order=True).agg(
            pl.mean("hit")
        )
        assert pl.read_csv(curve)["accuracy"].to_list() == pytest.approx(stretches["hit"].to_list())


def test_each_shard_reports_its_own_drift(tmp_path):
    features = dict.fromkeys(["size", "colour", "shape"], "nominal")
    sharded = config(tmp_path, features=features, target={"name": "wanted"}, shards=2)
    outputs = "--events", tmp_path / "e.jsonl", "--plot", tmp_path / "p.png"
    printed = run("evaluate", "stagger:drift_every=6000", "--rows", 9000, *sharded, *outputs)
    assert "scores are of all 2 shards, the rules of shard 0" in printed
    falls = [each for each in lines((tmp_path / "e.jsonl").read_text()) if each["kind"] == "fell"]
    assert sorted(each["shard"] for each in falls) == [0, 1]


def test_recommendations_of_all_shards_are_scored(tmp_path):
    baskets = {"features": {"items": "items"}, "learner": {"kind": "armga"}}
    one, two = (
        summary("baskets", "--rows", 4000, *config(tmp_path, **baskets, shards=n)) for n in (1, 2)
    )
    assert two["labels"] == one["labels"]
    assert 0 < two["hit_rate"] != one["hit_rate"]
