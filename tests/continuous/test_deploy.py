"""What is under deploy/, with real helm and promtool but no cluster."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from conformance.report.formats import render
from conformance.report.model import Report
from conformance.targets.remote.address import Address
from support import rigs
from support.cli import REPO, environment
from support.files import write_profile
from support.in_process import conformance
from support.kubernetes import kubernetes_program
from support.nvidia import fake_gpus, without_real_gpu
from support.reports import ODD_TEXT, host

CHART = REPO / "deploy/chart"
ALERTS = CHART / "files/alerts.yaml"
TEXT = ODD_TEXT + " {{ .Release.Name }} $(HOME) a+b&c=d%41"


def helm_template(release="gpu", **values):
    argv = [kubernetes_program("helm"), "template", release, CHART, "--kube-version=1.34.0", "--values=-"]
    values = json.dumps({"image": "conformance:1", **values})
    return subprocess.run(argv, input=values, env={"KUBECONFIG": os.devnull}, capture_output=True, text=True)


def rendered(**values):
    done = helm_template(**values)
    assert done.returncode == 0, done.stderr
    return {each["kind"]: each for each in yaml.safe_load_all(done.stdout) if each}


def pods(objects):
    return [
        each["spec"]["template"]["spec"] for each in (objects["DaemonSet"], objects["CronJob"]["spec"]["jobTemplate"])
    ]


def test_by_default_nothing_is_privileged_or_takes_a_gpu():
    for pod in pods(rendered()):
        (container,) = pod["containers"]
        context = container["securityContext"]
        assert context["capabilities"] == {"drop": ["ALL"]} and not context["allowPrivilegeEscalation"]
        assert not (context.get("privileged") or pod.get("hostPID") or pod.get("hostNetwork"))
        assert {name for kind in container["resources"].values() for name in kind} <= {"cpu", "memory"}


def test_without_the_label_and_the_cronjob_it_needs_no_root_host_folder_or_role():
    objects = rendered(node={"nfd": {"enabled": False}}, deep={"enabled": False})
    pod = objects["DaemonSet"]["spec"]["template"]["spec"]
    assert objects.keys() == {"ConfigMap", "DaemonSet"} and "hostPath" not in json.dumps(pod)
    assert pod["containers"][0]["securityContext"]["runAsNonRoot"]


def test_values_stay_text():
    lines = f"{TEXT}\n---\nkind: Secret\n\t"
    objects = rendered(
        profiles={"site.toml": lines},
        runtimeClassName="yes",
        nodeSelector={"a/b": True, "c": "1e3"},
        node={"profile": lines, "env": {"ODD": lines}, "privileged": True},
        deep={"image": TEXT, "arguments": [lines]},
    )
    monitor, job = pods(objects)
    assert objects["ConfigMap"]["data"]["site.toml"] == lines and "Secret" not in objects
    assert monitor["runtimeClassName"] == "yes" and monitor["nodeSelector"] == {"a/b": "true", "c": "1e3"}
    escaped = lines.replace("$", "$$")
    assert monitor["containers"][0]["args"][0] == f"--profile={escaped}"
    assert {"name": "ODD", "value": escaped} in monitor["containers"][0]["env"]
    _, target, _, argument = job["containers"][0]["args"]
    target = target.removeprefix("--target=")
    names = ("image", "namespace", "runtime_class", "selector", "template")
    options = Address.parse(target, target.removeprefix("kubernetes://"), names).options
    assert (argument, options["image"], options["selector"]) == (escaped, TEXT, "a/b=true,c=1e3")


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"image": ""}, "Containerfile"),
        ({"node": {"intervall": 5}}, "intervall"),
        ({"node": {"interval": "5m"}}, "interval"),
        ({"profiles": {"../site.toml": ""}}, "site.toml"),
    ],
)
def test_a_mistake_in_the_values_is_named(values, named):
    done = helm_template(**values)
    assert done.returncode == 1 and named in done.stderr


@pytest.mark.parametrize("release", ["gpu", "r" * 53])
def test_any_release_name_fits_a_cronjob_and_its_alert(release):
    name = rendered(release=release)["CronJob"]["metadata"]["name"]
    (watched,) = re.findall(r'cronjob=~"(.*?)"', ALERTS.read_text())
    assert len(name) <= 52 and re.fullmatch(watched, name)


@without_real_gpu
@pytest.mark.parametrize(("fault", "verdict"), [("", "pass"), ("lost", "fail")])
@pytest.mark.system
def test_the_default_profiles_and_the_detectors_rule_judge_a_node(fault, verdict):
    values = yaml.safe_load((CHART / "values.yaml").read_text())
    assert conformance("profiles", values["deep"]["profile"].replace("auto", "a100")).code == 0
    config = json.loads((REPO / "deploy/node-problem-detector/conformance.json").read_text())
    (rule,), (condition,) = config["rules"], config["conditions"]
    assert rule["condition"] == condition["type"]
    skipped = ",".join(values["node"]["skip"])
    of_the_chart = ["check", "-p", values["node"]["profile"], "--no-smoke", "--skip", skipped, "--format=line"]
    for arguments in (rule["args"], of_the_chart):
        outcome = conformance(*arguments, env=fake_gpus(count=2, fault=fault))
        assert outcome.stdout.startswith(verdict) and outcome.code == ["pass", "fail"].index(verdict), outcome.stdout


@pytest.mark.parametrize(("path", "code"), [("/", 0), ("/nonexistent", 0), ("", 2)])
def test_a_job_fails_for_its_own_faults_and_not_for_a_nodes(path, code, tmp_path):
    profile = write_profile(tmp_path, f'[[file]]\npath = "{path}"' if path else "kernl.version = 5")
    argv = [sys.executable, REPO / "deploy/image/conformance-job", "--profile", profile]
    assert subprocess.run(argv, env=environment(), capture_output=True).returncode == code


def test_a_job_that_reaches_no_node_fails(tmp_path):
    argv = [sys.executable, REPO / "deploy/image/conformance-job", "--profile=cpu", "--target=kubernetes://a?image=b"]
    done = subprocess.run(argv, env=environment(PATH=tmp_path), capture_output=True, text=True)
    assert done.returncode == 3 and "kubectl" in done.stdout


def test_the_copy_leaves_a_folder_that_is_in_use_alone(tmp_path):
    (tmp_path / "bin").mkdir()
    done = subprocess.run([sys.executable, REPO / "deploy/image/conformance-copy", tmp_path], capture_output=True)
    assert b"is not empty" in done.stderr and list(tmp_path.iterdir()) == [tmp_path / "bin"]


@pytest.mark.parametrize(
    "arguments",
    [("check", "rules", "--lint-fatal", ALERTS), ("test", "rules", Path(__file__).with_name("alerts_test.yaml"))],
)
def test_promtool_accepts_the_alerts(arguments):
    done = subprocess.run([rigs.program("promtool"), *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_alerts_read_metrics_that_exist_and_reach_the_operator_unchanged():
    written = set(re.findall(r"^conformance_\w+", render(Report([host()]), "prometheus"), re.M))
    assert set() < set(re.findall(r"\bconformance_\w+", ALERTS.read_text())) <= written
    objects = rendered(prometheus={"rules": True, "podMonitor": True, "labels": {"release": "x"}})
    assert objects["PrometheusRule"]["spec"] == yaml.safe_load(ALERTS.read_text())
    assert objects["PodMonitor"]["spec"]["selector"] == objects["DaemonSet"]["spec"]["selector"]


def test_a_large_number_keeps_its_digits():
    monitor, _ = pods(rendered(nodeSelector={"rack": 20260101}, node={"env": {"NCCL_BUFFSIZE": 4194304, "ON": True}}))
    env = {each["name"]: each.get("value") for each in monitor["containers"][0]["env"]}
    assert (monitor["nodeSelector"], env["NCCL_BUFFSIZE"], env["ON"]) == ({"rack": "20260101"}, "4194304", "true")
