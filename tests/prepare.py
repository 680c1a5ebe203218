"""Fetches the programs and compiles the kernels that tests need, so that they never race."""

from concurrent.futures import ProcessPoolExecutor

from driftline.pipeline.warm_up import warm_up
from tests.deploy.tools import program
from tests.kafka.launcher import kafka_jars


def fetch() -> None:
    kafka_jars()
    for name in ("helm", "docker-compose", "prometheus", "promtool", "initdb"):
        program(name)


def compile_kernels(*kinds: str) -> None:
    for kind in kinds:
        warm_up(kind, late_labels=True, history=True, outputs=True)


if __name__ == "__main__":
    with ProcessPoolExecutor(4) as processes:
        jobs = [
            processes.submit(fetch),
            processes.submit(compile_kernels, "oga", "l2gp"),
            processes.submit(warm_up, "armga"),
            processes.submit(warm_up, "iblstreams"),
        ]
        for job in jobs:
            job.result()
    compile_kernels("ensemble")
