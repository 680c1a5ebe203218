"""Helm against a real kube-apiserver on loopback: `make test-cluster`.

There is no node, so pods are admitted and never started.
"""

import json
import os
import secrets
import subprocess

import pytest

from tests.consumer.deployment import wait_until
from tests.deploy.containers import process
from tests.deploy.manifests import CHART, EVERYTHING_ON, Release
from tests.deploy.tools import program, run
from tests.kafka.launcher import free_port


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The environment of a client, whose namespace enforces the restricted profile."""
    folder, token = tmp_path_factory.mktemp("cluster"), secrets.token_hex()
    store, peer, port = f"http://127.0.0.1:{free_port()}", free_port(), free_port()
    (folder / "tokens").write_text(f"{token},tests,1,system:masters\n")
    run("openssl", "genrsa", "-out", folder / "key", 2048)
    etcd = [
        program("etcd"),
        f"--data-dir={folder}/etcd",
        f"--listen-client-urls={store}",
        f"--advertise-client-urls={store}",
        f"--listen-peer-urls=http://127.0.0.1:{peer}",
    ]
    api_server = [
        program("kube-apiserver"),
        f"--etcd-servers={store}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        f"--secure-port={port}",
        f"--cert-dir={folder}",
        f"--token-auth-file={folder}/tokens",
        "--authorization-mode=RBAC",
        "--endpoint-reconciler-type=none",
        "--service-cluster-ip-range=10.0.0.0/24",
        "--service-account-issuer=https://127.0.0.1",
        f"--service-account-key-file={folder}/key",
        f"--service-account-signing-key-file={folder}/key",
    ]
    server = {"server": f"https://127.0.0.1:{port}", "certificate-authority": "apiserver.crt"}
    context = {"cluster": "local", "user": "tests", "namespace": "ml"}
    kubeconfig = {
        "clusters": [{"name": "local", "cluster": server}],
        "users": [{"name": "tests", "user": {"token": token}}],
        "contexts": [{"name": "local", "context": context}],
        "current-context": "local",
    }
    (folder / "kubeconfig").write_text(json.dumps(kubeconfig))
    client = {"PATH": os.environ["PATH"], "HOME": str(folder), "KUBECONFIG": f"{folder}/kubeconfig"}
    with process(etcd, folder / "etcd.log"), process(api_server, folder / "api.log"):
        ready = [program("kubectl"), "get", "--raw=/readyz"]
        wait_until(lambda: subprocess.run(ready, env=client, capture_output=True).returncode == 0)
        kubectl(client, "create", "namespace", "ml")
        restricted = "pod-security.kubernetes.io/enforce=restricted"
        kubectl(client, "label", "namespace", "ml", restricted)
        for kind in ("ServiceMonitor", "PrometheusRule"):
            kubectl(client, "create", "--filename=-", input=json.dumps(stand_in_definition(kind)))
        kubectl(client, "wait", "--for=condition=Established", "crd", "--all")
        yield client


def stand_in_definition(kind):
    """Accepts any content: the Prometheus Operator's own definitions are not at hand."""
    group, plural = "monitoring.coreos.com", f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        },
    }


def kubectl(cluster, *arguments, **options):
    return run(program("kubectl"), *arguments, env=cluster, **options)


def helm(cluster, *arguments):
    return run(program("helm"), *arguments, env=cluster)


def installed(cluster, kinds):
    listing = kubectl(cluster, "get", kinds, "--selector=helm.sh/chart", "--output=json")
    return {item["metadata"]["name"]: item for item in json.loads(listing)["items"]}


def admit(cluster, template):
    """Creates the pod that a controller would. Only pods are held to the profile."""
    pod = {"apiVersion": "v1", "kind": "Pod", **template}
    pod["metadata"] = pod["metadata"] | {"name": "trial"}
    kubectl(cluster, "create", "--dry-run=server", "--filename=-", input=json.dumps(pod))


def admit_every_pod(cluster):
    hooks = Release(helm(cluster, "get", "hooks", "shop"))
    deployments = installed(cluster, "deployments").values()
    for template in [hooks.one("Pod"), *(each["spec"]["template"] for each in deployments)]:
        admit(cluster, template)


def generations(cluster):
    deployments = installed(cluster, "deployments").items()
    return {name.split("-")[-1]: each["metadata"]["generation"] for name, each in deployments}


def test_install_upgrade_roll_back_and_uninstall(cluster):
    notes = helm(cluster, "install", "shop", CHART, "--set=kafka.bootstrapServers=broker:9092")
    assert "writes shop-driftline-example-fraud.predictions, on broker:9092" in notes
    assert generations(cluster) == {"example": 1, "producer": 1}
    admit_every_pod(cluster)

    upgrade = ["upgrade", "shop", CHART, f"--values={EVERYTHING_ON}"]
    helm(cluster, *upgrade)
    assert generations(cluster) == {"fraud": 1, "prices": 1, "producer": 2}
    admit_every_pod(cluster)
    manifest = helm(cluster, "get", "manifest", "shop")
    strictly = ["--server-side", "--validate=strict", "--dry-run=server", "--filename=-"]
    kubectl(cluster, "apply", "--field-manager=helm", *strictly, input=manifest)

    helm(cluster, *upgrade, "--set=models.fraud.config.learner.max_rules=8")
    assert generations(cluster) == {"fraud": 2, "prices": 1, "producer": 2}
    helm(cluster, "rollback", "shop")
    assert generations(cluster) == {"fraud": 3, "prices": 1, "producer": 2}

    kinds = ",".join({resource["kind"] for resource in Release(manifest).resources})
    assert installed(cluster, kinds)
    helm(cluster, "uninstall", "shop")
    assert not installed(cluster, kinds)


def test_the_namespace_does_refuse_a_privileged_pod(cluster):
    escalating = "--set=pod.containerSecurityContext.allowPrivilegeEscalation=true"
    helm(cluster, "install", "shop", CHART, escalating)
    with pytest.raises(AssertionError, match='violates PodSecurity "restricted'):
        admit_every_pod(cluster)
    helm(cluster, "uninstall", "shop")
