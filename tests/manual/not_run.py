"""What the manual shows and these tests cannot run: by page, a pattern for its start, and why.

Each entry stands for one command or block, so that a new one cannot slip in under an old excuse.
"""

import re

DOCKER = "needs a Docker engine; tests/deploy runs the stack's commands and the image"
KUBERNETES = "needs a Kubernetes cluster"
RENDERED = "needs a Kubernetes cluster; test_examples.py renders it, `make test-cluster` installs"
PUBLIC_DATA = "needs public data; tests/benchmarks runs it on generated tables"
SET_UP = "builds a venv; the tests run in one"

COMMANDS = {
    "README.md": {
        "make demo": SET_UP,
        "make test": "is what runs this",
        "python3 -m venv": SET_UP,
        "pip install": SET_UP,
        "make kafka": "takes port 9092; the same launcher runs here on a free one",
    },
    "benchmarks/results/README.md": {
        "make benchmarks": SET_UP,
        "python -m benchmarks DATA --only": PUBLIC_DATA,
        "python -m benchmarks DATA --trial": PUBLIC_DATA,
        "python -m benchmarks DATA --full": PUBLIC_DATA,
        "python -m benchmarks$": "writes to the checkout",
    },
    "docs/contributing.md": {"make schemas": "writes to the checkout; its generator runs instead"},
    "docs/deploy.md": {
        "cd docker": DOCKER,
        "docker compose --file": DOCKER,
        "docker compose exec": DOCKER,
        "docker compose kill": DOCKER,
        "docker compose down": DOCKER,
        "IMAGE=": DOCKER,
        "docker build": DOCKER,
        "docker run": DOCKER,
        "docker push": DOCKER,
        "helm install": RENDERED,
        "helm upgrade": RENDERED,
        "helm test": KUBERNETES,
    },
    "docs/formats.md": {
        "protoc": "needs the reader's own types; tests/serdes compiles some in this way",
        "driftline init --topic payments --descriptor-set": "needs those; tests/serdes runs it",
    },
    "docs/operate.md": {
        "kubectl get deployment": KUBERNETES,
        "kubectl logs --follow": KUBERNETES,
        "kubectl scale deployment/driftline-fraud --replicas=0": KUBERNETES,
        "kubectl scale deployment/driftline-fraud --replicas=1": KUBERNETES,
    },
    "docs/runbook.md": {
        "kubectl cp": KUBERNETES,
        "kubectl exec": KUBERNETES,
        "kubectl get pods": KUBERNETES,
        "kubectl logs deployment": KUBERNETES,
        "kcat": "needs kcat and jq, and holds a placeholder",
    },
    "helm/driftline/README.md": {"helm install": RENDERED},
}
# Blocks of `text`, which are pictures.
PICTURES = {"README.md": ["driftline demo    "], "docs/concepts.md": ["events topic ─┐"]}


def is_excused(page: str, command: str) -> bool:
    return any(re.match(start, command) for start in COMMANDS.get(page, ()))
