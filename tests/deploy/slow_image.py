"""The real Dockerfile, built by buildah and run as a pod would run it: `make test-image`."""

import json
import shutil
import subprocess
import time

import pytest
from confluent_kafka import OFFSET_BEGINNING, TopicPartition

from driftline.broker.cluster import Cluster
from driftline.learners.registry import OPTIONS_BY_KIND
from tests.consumer.deployment import PATIENCE_SECONDS
from tests.deploy.containers import Container, process
from tests.deploy.image import build
from tests.deploy.manifests import render
from tests.deploy.tools import run
from tests.kafka.launcher import free_port

COMPILING = "Compiling kernels"
WITHOUT_AVX2 = "GLIBC_TUNABLES=glibc.cpu.hwcaps=-AVX2"
WITH_TARGET = (
    "agrawal:drift_every=4000 --label-delay=9",
    "payments --time=time --entity=card_id,merchant_id --label-delay=1h",
    "shops --time=time --entity=shop_id --interval=0.9",
)
JOBS = [(kind, job) for kind in OPTIONS_BY_KIND if kind != "armga" for job in WITH_TARGET]
JOBS += [("armga", "baskets"), ("armga", "agrawal --set=search=genetic")]


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    storage = tmp_path_factory.mktemp("buildah")
    built = build(storage)
    megabytes = run("du", "--summarize", "--block-size=MB", built.root / "opt/driftline").split()[0]
    print(f"\nThe image adds {megabytes} to its base.")
    yield built
    shutil.rmtree(storage)


def output(command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_SECONDS)
    assert done.returncode == 0, done.stderr
    assert COMPILING not in done.stdout + done.stderr
    return done.stdout


def test_it_runs_as_a_user_that_kubernetes_can_tell_is_not_root(image):
    assert int(image.config["User"].split(":")[0]) > 0


def test_the_demo_runs(image):
    assert "stolen cards" in output(image.command("demo", "--rows=8000"))


@pytest.mark.parametrize(("kind", "job"), JOBS, ids=lambda each: each.split()[0])
def test_no_learner_compiles_on_this_cpu_or_an_older_one(image, kind, job):
    arguments = ["evaluate", *job.split(), f"--learner={kind}", "--rows=9000", "--json"]
    for machine in (image, image.with_variable(WITHOUT_AVX2)):
        assert json.loads(output(machine.command(*arguments)))["rows"] == 9000


def test_it_says_what_it_needs_when_tmp_is_read_only(image):
    done = subprocess.run(image.command("--help", tmp="ro"), capture_output=True, text=True)
    assert (done.returncode, "needs a writable /tmp" in done.stderr) == (2, True)


@pytest.mark.parametrize("kind", OPTIONS_BY_KIND)
def test_the_charts_pods_predict_and_stop_cleanly(image, kafka, kind, tmp_path):
    config = {
        "input": {"topic": f"{kind}-events"},
        "features": {"heat": "numeric", "vibration": "numeric"},
        "learner": {"kind": kind},
        "shards": 2,
    }
    if kind != "armga":
        config["target"] = {"name": "status"}
        config["decision"] = {"class": "alarm", "actions": {"stop": {"top": 0.1}}}
        config["explain"] = 2
    feed = {"enabled": True, "source": "sea", "topic": config["input"]["topic"]}
    feed["extraArgs"] = ["--rows=100"]
    values = {"kafka": {"bootstrapServers": kafka}, "models": {kind: {"config": config}}}
    release = render(values | {"producer": feed})
    output(image.command(*Container.of_pod(release, "producer").arguments))
    model = Container.of_pod(release, f"-{kind}")
    model.write_files(tmp_path / "etc", free_port())

    cluster, started = Cluster({"bootstrap.servers": kafka}), time.monotonic()
    with process(image.command(*model.arguments, etc=tmp_path / "etc"), tmp_path / "log") as pod:
        cluster.wait_for_topic(f"{kind}.predictions", timeout=PATIENCE_SECONDS)
        reader = cluster.consumer("tests")
        reader.assign([TopicPartition(f"{kind}.predictions", 0, OFFSET_BEGINNING)])
        assert json.loads(reader.poll(PATIENCE_SECONDS).value())["model"] == kind
        print(f"\n{kind}: first prediction {time.monotonic() - started:.1f} s after the start.")
        reader.close()
    assert pod.process.returncode == 0
    assert COMPILING not in pod.log.read_text()
