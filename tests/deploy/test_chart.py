import json
import re
import tomllib

import pytest
import yaml

from driftline.consumer.config import load_config
from schemas.generate import CHART_SCHEMA, chart_schema
from tests.deploy.manifests import CHART, EVERYTHING_ON, alert_rules, render
from tests.deploy.tools import ROOT, program, run

CONFIG = {"input": {"topic": "t"}, "features": {"x": "numeric"}, "target": {"name": "label"}}


def model(**changes):
    return {"models": {"m": {"config": CONFIG | changes}}}


@pytest.fixture(scope="module")
def full():
    return render(EVERYTHING_ON.read_text())


@pytest.fixture
def loaded(tmp_path):
    def load(text):
        (tmp_path / "config.yaml").write_text(text)
        return load_config(tmp_path / "config.yaml")

    return load


@pytest.mark.parametrize("options", [[], [f"--values={EVERYTHING_ON}"]])
def test_it_lints(options):
    assert "WARNING" not in run(program("helm"), "lint", "--strict", CHART, *options)


def test_its_schema_is_current():
    assert CHART_SCHEMA.read_text() == chart_schema(), "run `make schemas`"


def test_it_names_this_release_of_driftline():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert render().pod("example")["spec"]["containers"][0]["image"] == f"driftline:{version}"


def test_the_defaults_need_no_operator_and_feed_the_example(loaded):
    release = render()
    kinds = {resource["kind"] for resource in release.resources}
    assert kinds == {"ConfigMap", "Deployment", "Pod", "Service", "ServiceAccount"}
    events, labels = loaded(release.config("example")).source_topics
    arguments = release.pod("producer")["spec"]["containers"][0]["args"]
    assert {f"--topic={events}", f"--labels-topic={labels}"} <= set(arguments)


def test_a_model_of_ones_own_replaces_the_example_and_its_producer():
    assert render(model()).one("Deployment")["metadata"]["name"] == "shop-driftline-m"


def test_a_config_arrives_whole_over_the_shared_connection(full, loaded):
    fraud = loaded(full.config("fraud"))
    assert (fraud.name, loaded(full.config("prices")).name) == ("fraud", "Prices_v2")
    assert set(fraud.features) == {"amount", "card.country", "y", "{{ odd }}"}
    assert (list(fraud.target.classes), fraud.learner.seed) == (["no", "yes"], 12345678)
    assert fraud.kafka == {
        "bootstrap.servers": "a.kafka:9093,b.kafka:9094",
        "client.rack": "b",
        "message.max.bytes": 2000000,
        "security.protocol": "sasl_ssl",
        "sasl.mechanism": "SCRAM-SHA-512",
        "sasl.username": "${KAFKA_USERNAME}",
        "sasl.password": "${KAFKA_PASSWORD}",
        "ssl.ca.location": "/etc/kafka-tls/ca.crt",
        "ssl.certificate.location": "/etc/kafka-tls/tls.crt",
        "ssl.key.location": "/etc/kafka-tls/tls.key",
    }
    arguments = full.pod("producer")["spec"]["containers"][0]["args"]
    assert {"--kafka=message.max.bytes=2000000", "--kafka=client.rack=a"} <= set(arguments)


@pytest.mark.parametrize("component", ["fraud", "producer"])
def test_every_variable_and_file_that_the_settings_name_is_supplied(full, component):
    spec = full.pod(component)["spec"]
    [container] = spec["containers"]
    settings = full.config("fraud") if component == "fraud" else " ".join(container["args"])
    from_secrets = {each["name"] for each in container["env"] if "valueFrom" in each}
    assert set(re.findall(r"\$\{(\w+)\}", settings)) == from_secrets
    [mount] = [each for each in container["volumeMounts"] if each["name"] == "kafka-tls"]
    [volume] = [each for each in spec["volumes"] if each["name"] == "kafka-tls"]
    items = [item for each in volume["projected"]["sources"] for item in each["secret"]["items"]]
    files = {f"{mount['mountPath']}/{item['path']}" for item in items}
    assert set(re.findall(r"/etc/kafka\S+", settings)) == files


def test_a_models_pod_settings_touch_no_other_model(full):
    fraud, prices = (full.pod(name)["spec"] for name in ("fraud", "prices"))
    own, shared = (spec["containers"][0]["resources"] for spec in (fraud, prices))
    assert (own["limits"], shared["limits"]) == ({"memory": "4Gi"}, {"memory": "2Gi"})
    assert own["requests"] == shared["requests"]
    assert (fraud["nodeSelector"], prices.get("nodeSelector")) == ({"pool": "ml"}, None)


def test_false_and_null_override_a_shared_pod_setting():
    values = model()
    own = {"containerSecurityContext": {"readOnlyRootFilesystem": False}}
    values["models"]["m"]["pod"] = own | {"resources": {"limits": None}}
    [container] = render(values).pod("-m")["spec"]["containers"]
    assert container["securityContext"]["readOnlyRootFilesystem"] is False
    assert not container["resources"].get("limits")


def test_replicas_follow_shards_and_only_several_get_a_budget(full):
    replicas = [full.one("Deployment", name)["spec"]["replicas"] for name in ("fraud", "prices")]
    assert (replicas, len(full.all("PodDisruptionBudget"))) == ([3, 2], 2)
    stopped = render(model(), "--set=models.m.replicas=0")
    assert stopped.one("Deployment")["spec"]["replicas"] == 0
    assert not stopped.all("PodDisruptionBudget")
    assert not stopped.one("Pod")["spec"]["containers"][0]["args"]


def test_a_changed_config_rolls_its_own_model_only(full):
    changes = ["--set=models.fraud.config.learner.max_rules=8", "--set=models.prices.replicas=4"]
    values = yaml.safe_load(EVERYTHING_ON.read_text())
    changed = render(values, *changes)
    assert changed.pod("fraud") != full.pod("fraud")
    assert changed.pod("prices") == full.pod("prices")


def test_each_selector_finds_its_own_model_only(full):
    def selected(selector, candidates):
        return [c for c in candidates if selector.items() <= c["metadata"]["labels"].items()]

    pods = [each["spec"]["template"] for each in full.all("Deployment")] + full.all("Pod")
    for name in ("fraud", "prices"):
        service, budget = full.one("Service", name), full.one("PodDisruptionBudget", name)
        assert selected(service["spec"]["selector"], pods) == [full.pod(name)]
        assert selected(budget["spec"]["selector"]["matchLabels"], pods) == [full.pod(name)]
        monitored = full.one("ServiceMonitor", name)["spec"]["selector"]["matchLabels"]
        assert selected(monitored, full.all("Service")) == [service]


def test_long_names_stay_valid_and_distinct():
    models = {f"a-long-name-for-model-{n}": {"config": CONFIG} for n in (1, 2)}
    services = render({"models": models}, name="r" * 53).all("Service")
    names = {service["metadata"]["name"] for service in services}
    assert len(names) == 2
    assert all(re.fullmatch("[a-z][-a-z0-9]{,61}[a-z0-9]", name) for name in names)


def test_alerts_select_the_job_that_is_scraped_and_take_changes(full, tmp_path):
    spec = full.one("PrometheusRule")["spec"]
    (tmp_path / "rules.yaml").write_text(json.dumps(spec))
    run(program("promtool"), "check", "rules", tmp_path / "rules.yaml")
    rules = {rule["alert"]: rule for rule in spec["groups"][0]["rules"]}
    assert {rule["alert"] for rule in alert_rules()} - set(rules) == {"DriftlineLabelsDriedUp"}

    [endpoint] = full.one("ServiceMonitor", "prices")["spec"]["endpoints"]
    target = {each["targetLabel"]: each["replacement"] for each in endpoint["relabelings"]}
    assert target == {"job": "ml/shop-driftline", "model": "Prices_v2"}
    jobs = {job for rule in rules.values() for job in re.findall('job="(.*?)"', rule["expr"])}
    assert jobs == {target["job"]}

    lagging = rules["DriftlineLagging"]
    assert (lagging["for"], lagging["labels"]) == ("30m", {"severity": "critical", "team": "risk"})
    assert lagging["annotations"]["runbook_url"] == "https://wiki.example/runbook#driftlinelagging"
    assert rules["DriftlineCheckpointStale"]["labels"] == {"severity": "warning", "team": "risk"}


def test_the_dashboard_arrives_unchanged(full):
    shipped = full.one("ConfigMap", "dashboard")["data"]["driftline.json"]
    assert json.loads(shipped) == json.loads((CHART / "files" / "dashboard.json").read_text())


def test_http_gets_a_port_a_token_and_a_way_in_only_where_it_is_asked_for(full, loaded):
    http, [container] = loaded(full.config("fraud")).http, full.pod("fraud")["spec"]["containers"]
    assert (http.host, http.token) == ("0.0.0.0", "${HTTP_TOKEN}")
    secret = {"secretKeyRef": {"name": "fraud-http", "key": "token"}}
    assert {"name": "HTTP_TOKEN", "valueFrom": secret} in container["env"]
    assert {"name": "http", "containerPort": http.port} in container["ports"]
    ports = [full.one("Service", name)["spec"]["ports"][1:] for name in ("fraud", "prices")]
    assert ports == [[{"name": "http", "port": 8080, "targetPort": "http"}], []]
    assert full.one("NetworkPolicy")["spec"]["ingress"][1:] == [
        {"ports": [{"protocol": "TCP", "port": "http"}], "from": [{"podSelector": {}}]}
    ]
    without = render(model() | {"networkPolicy": {"enabled": True}})
    assert len(without.one("NetworkPolicy")["spec"]["ingress"]) == 1


def test_the_network_policy_lets_every_model_reach_its_brokers():
    values = model(kafka={"bootstrap.servers": "other:9096, [::1]:9097,plain"})
    values |= {"kafka": {"bootstrapServers": "a:9093,b:9093"}, "networkPolicy": {"enabled": True}}
    *_, kafka = render(values).one("NetworkPolicy")["spec"]["egress"]
    assert [each["port"] for each in kafka["ports"]] == [9093, 9096, 9097, 9092]


def egress_ports(values):
    policy = render({"networkPolicy": {"enabled": True}} | values).one("NetworkPolicy")
    return {each["port"] for each in policy["spec"]["egress"][-1]["ports"]}


def test_the_network_policy_lets_a_model_reach_its_registry_and_its_tokens():
    registry = {
        "url": "http://a:8081/v1:2, https://${LOGIN}@b/, http://[::1], http://${HOST}:8082",
        "bearer.auth.issuer.endpoint.url": "https://login:8443/token?to=a,b",
    }
    kafka = {"sasl.oauthbearer.token.endpoint.url": "https://login:9443"}
    ports = egress_ports(model(schema_registry=registry, kafka=kafka))
    assert ports == {9092, 8081, 443, 80, 8082, 8443, 9443}
    own = {"networkPolicy": {"enabled": True, "egress": [{"ports": [{"port": 1}]}]}}
    assert egress_ports(model(schema_registry={"url": "${URL}"}) | own) == {1}


def test_msk_iam_needs_no_secret(loaded):
    kafka = {"bootstrapServers": "b:9098", "sasl": {"mechanism": "AWS_MSK_IAM"}}
    assert loaded(render(model() | {"kafka": kafka}).config("m")).kafka == {
        "bootstrap.servers": "b:9098",
        "security.protocol": "sasl_ssl",
        "sasl.mechanism": "AWS_MSK_IAM",
    }
    assert egress_ports({"kafka": kafka}) == {9098, 443, 80}


def test_a_model_can_listen_on_ipv6(loaded):
    config = loaded(render(model(http={"token": "${T}"}) | {"listenAddress": "::"}).config("m"))
    assert config.metrics.host == config.http.host == "::"


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"servicemonitor": {"enabled": True}}, "servicemonitor"),
        ({"kafka": {"bootstrapServers": ""}}, "bootstrapServers"),
        (model(featurs={}), "featurs"),
        (
            model(schema_registry={"url": "${URL}"}) | {"networkPolicy": {"enabled": True}},
            "its port",
        ),
        (model(learner={"kind": "oga", "window": 1}), "window"),
        (model(http={}), "needs a token"),
        (model(http={"token": "hunter2"}), "token in plain sight"),
        (model(http={"token": "${T}", "port": 9464}), "serves the metrics"),
        (model(metrics={"port": 80}), "metrics"),
        ({"models": {"producer": {"config": CONFIG}}}, "producer"),
        ({"models": {"Fraud_2": {"config": CONFIG}}}, "Fraud_2"),
        ({"models": {k: {"config": CONFIG | {"name": "x"}} for k in "ab"}}, "both named x"),
        (model(kafka={"sasl.password": "hunter2"}), "sasl.password in plain sight"),
        ({"kafka": {"settings": {"ssl.key.pem": "hunter2"}}}, "ssl.key.pem in plain sight"),
        (model(kafka={"SASL.Password": "${A}hunter2"}), "SASL.Password in plain sight"),
        (model(schema_registry={"url": "https://a:hunter2@r"}), "url in plain sight"),
        (model(schema_registry={"url": "r", "basic.auth.user.info": "a:hunter2"}), "info in plain"),
        (model(kafka={"sasl.jaas.config": "password=hunter2"}), "jaas.config in plain sight"),
        (json.dumps(model()).replace('"x"', "y"), "Put it in quotes"),
        (json.dumps(model()).replace('"label"', '"label", classes: [no, yes]'), "classes|quotes"),
        (model(labels={"topic": "l", "wait": "1d", "default": False}), "default|quotes"),
        ({"prometheusRule": {"enabled": True, "alerts": {"Lag": {}}}}, "Lag, which is none of"),
    ],
)
def test_a_mistake_is_refused_by_name(values, cause):
    with pytest.raises(AssertionError, match=cause) as refusal:
        render(values)
    assert "hunter2" not in str(refusal.value)


def test_a_password_may_come_from_a_mounted_file(loaded):
    settings = {"ssl.key.password": "${file:/run/secrets/key-password}"}
    release = render(
        {"models": {"fraud": {"config": CONFIG | {"kafka": settings}}}}, name="driftline"
    )
    assert settings.items() <= loaded(release.config("driftline-fraud")).kafka.items()


def test_the_guides_values_render(loaded):
    guide = (ROOT / "docs" / "deploy.md").read_text()
    release = render(re.search(r"```yaml\n(.*?)```", guide, re.DOTALL)[1], name="driftline")
    assert loaded(release.config("driftline-fraud")).kafka["security.protocol"] == "sasl_ssl"
