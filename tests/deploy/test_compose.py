import sys
from pathlib import Path

import yaml

from tests.deploy.manifests import compose_services
from tests.deploy.tools import ROOT, run


def mounted(service):
    binds = [v for v in compose_services()[service].get("volumes", []) if v["type"] == "bind"]
    return {volume["target"]: Path(volume["source"]) for volume in binds}


def test_the_dockerfile_lints():
    run(Path(sys.executable).with_name("hadolint"), ROOT / "docker" / "Dockerfile")


def test_ports_bind_to_loopback():
    ports = [port for service in compose_services().values() for port in service.get("ports", [])]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}


def test_images_are_pinned_and_ours_is_built_and_read_only():
    for service in compose_services().values():
        if build := service.get("build"):
            assert Path(build["context"], build["dockerfile"]).is_file()
            assert (service["read_only"], service["tmpfs"]) == (True, ["/tmp"])
        else:
            assert service["image"].partition(":")[2].count(".") == 2


def test_every_mounted_path_exists():
    """Docker would make a folder in place of a missing file."""
    sources = [source for name in compose_services() for source in mounted(name).values()]
    assert [source for source in sources if not source.exists()] == []


def test_grafana_is_led_to_prometheus_and_to_the_dashboard():
    files, provisioning = mounted("grafana"), "/etc/grafana/provisioning"
    sources = yaml.safe_load(files[f"{provisioning}/datasources/driftline.yaml"].read_text())
    boards = yaml.safe_load(files[f"{provisioning}/dashboards/driftline.yaml"].read_text())
    [prometheus_port] = compose_services()["prometheus"]["ports"]
    assert sources["datasources"][0]["url"] == f"http://prometheus:{prometheus_port['target']}"
    home = compose_services()["grafana"]["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]
    assert boards["providers"][0]["options"]["path"] == str(Path(home).parent)
    assert files[home].name == "dashboard.json"
