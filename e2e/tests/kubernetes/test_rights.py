import json

import pytest
import yaml

from harness import kube
from harness.local import resource
from harness.system import CHART, CommandFailed, until

OPERATOR = f"system:serviceaccount:{kube.SYSTEM}:{kube.RELEASE}"


def can(k, who, verb, what):
    name, _, part = what.partition("/")
    try:
        return k.kubectl("auth", "can-i", verb, name, f"--subresource={part}", f"--as={who}").strip() == "yes"
    except CommandFailed as answer:
        assert str(answer).rstrip().endswith("no"), answer
        return False


def grant(k, who, role):
    k.kubectl("create", "rolebinding", f"{who}-{role}", f"--clusterrole={role}", f"--user={who}")


def test_the_operator_can_do_no_more_than_its_work(k):
    assert can(k, OPERATOR, "patch", "queryclusters/status")
    for verb, what in [
        ("patch", "queryclusters"),
        ("patch", "queryjobs"),
        ("patch", "queryschedules"),
        ("patch", "querydefaults"),
        ("create", "pods/exec"),
        ("get", "pods/log"),
        ("create", "serviceaccounts/token"),
        ("delete", "secrets"),
        ("escalate", "roles"),
        ("bind", "roles"),
        ("create", "clusterrolebindings"),
        ("patch", "customresourcedefinitions"),
        ("get", "nodes"),
    ]:
        assert not can(k, OPERATOR, verb, what), (verb, what)


def test_the_built_in_roles_take_in_ours(k):
    grant(k, "viewer", "view"), grant(k, "editor", "edit")
    until("the roles to be aggregated", lambda: can(k, "viewer", "list", "queryjobs"))
    until("the roles to be aggregated", lambda: can(k, "editor", "patch", "queryclusters/scale"))
    assert can(k, "editor", "create", "queryclusters") and not can(k, "viewer", "create", "queryjobs")
    assert can(k, "editor", "create", "queryschedules") and can(k, "viewer", "list", "queryschedules")
    assert not can(k, "editor", "create", "querydefaults") and not can(k, "editor", "patch", "queryclusters/status")


def test_a_cluster_gives_its_author_no_more_than_they_have(k):
    def apply(**spec):
        manifest = resource("QueryCluster", "mine", suspend=True, **spec)
        return k.kubectl("apply", "--as=author", "-f-", stdin=json.dumps(manifest))

    def allow(kind):
        k.kubectl("create", "role", kind, "--verb=create", f"--resource={kind}")
        k.kubectl("create", "rolebinding", kind, f"--role={kind}", "--user=author")

    grant(k, "author", f"{kube.RELEASE}-edit")
    until("the role", lambda: can(k, "author", "create", "queryclusters"))
    with pytest.raises(CommandFailed, match="must be allowed to create Pods"):
        apply()
    k.apply(resource("QueryCluster", "mine", suspend=True))
    k.kubectl("label", "--as=author", "qc/mine", "team=a")
    with pytest.raises(CommandFailed, match="must be allowed to create Pods"):
        apply(serviceAccountName="powerful")

    allow("pods")
    until("the author's edit", lambda: apply(image="own"))
    exposed = {"service": {"type": "NodePort"}}
    with pytest.raises(CommandFailed, match="must be allowed to create Services"):
        apply(coordinator=exposed)
    allow("services")
    until("the author's edit", lambda: apply(coordinator=exposed))


def test_the_network_policy_is_valid_and_selects_the_workers(k):
    """The test node's network enforces no policy."""
    with pytest.raises(CommandFailed, match="needs networkPolicy.namespaces"):
        k.helm("template", CHART, "--set=networkPolicy.enabled=true")
    values = f"--set=networkPolicy.enabled=true,watchNamespaces={{{k.namespace}}}"
    policy = yaml.safe_load(k.helm("template", CHART, values, "--show-only=templates/network-policy.yaml"))
    k.apply(policy, resource("QueryCluster", "fenced", workers={"replicas": 1}))
    selector = ",".join(f"{name}={value}" for name, value in policy["spec"]["podSelector"]["matchLabels"].items())
    assert until("the worker", lambda: k.pods("worker")) == k.names("pods", selector)
