"""`cluster init`, and Ray's own handling of the file that it fills in, against moto."""

import json
import shutil
import subprocess
import sys
import threading
import tomllib
from fnmatch import fnmatchcase
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import boto3
import pytest
import yaml
from helpers import call_cli, run_cli
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from kneesearch import InputError
from kneesearch.cluster.cluster_file import init_cluster
from kneesearch.cluster.quotas import check_quotas, workers_in
from kneesearch.planning.nodes import launchable_nodes
from kneesearch.planning.slots import fit_slots
from kneesearch.spec.schema import Resources

ROOT = Path(__file__).parents[2]
REGION = "eu-west-1"
BUCKET = f"kneesearch-123456789012-{REGION}"
G_SPOT = "L-3819A6DF"
BOOTSTRAP = """
import json, os, sys, yaml
from ray.autoscaler._private.commands import _bootstrap_config
from ray.autoscaler._private.providers import _get_node_provider

config = _bootstrap_config(yaml.safe_load(open(sys.argv[1])), no_config_cache=True)
json.dump(config, open(os.path.expanduser("~/ray_bootstrap_config.yaml"), "w"))
provider = _get_node_provider(config["provider"], config["cluster_name"])
for name, kind in config["available_node_types"].items():
    provider.create_node(kind["node_config"], {"ray-node-type": name, "ray-user-node-type": name}, 1)
provider.terminate_nodes(provider.non_terminated_nodes({"ray-user-node-type": "head"}))
"""


def client(service):
    return boto3.Session(region_name=REGION).client(service)


def bootstrap(path, home):
    """What `ray up` does before it connects: validate, complete and launch. Ray writes a key into the home folder."""
    command = ["env", f"HOME={home}", sys.executable, "-c", BOOTSTRAP, path]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


@pytest.fixture(scope="module")
def filled(aws, tmp_path_factory):
    """The file after two runs, the second with another address."""
    path = Path(shutil.copy(ROOT / "cluster.yaml", tmp_path_factory.mktemp("init")))
    run_cli("cluster", "init", "--allow", "198.51.100.0/24", "--region", REGION, cwd=path.parent)
    first = path.read_text()
    init_cluster(path, ["203.0.113.7"], None, None, None)
    assert path.read_text() == first
    return path


def test_the_file_is_filled_in_and_keeps_its_comments(filled):
    config = yaml.safe_load(filled.read_text())
    assert "unset" not in json.dumps(config)
    assert f"KNEESEARCH_HOME=s3://{BUCKET} " in config["head_start_ray_commands"][1]
    assert {kind["node_config"]["ImageId"] for kind in config["available_node_types"].values()} == {"ami-00002026"}
    assert "# Terminate nodes" in filled.read_text()


def test_the_bucket_is_private_and_encrypted(filled):
    s3 = client("s3")
    assert list(s3.get_public_access_block(Bucket=BUCKET)["PublicAccessBlockConfiguration"].values()) == [True] * 4
    (rule,) = s3.get_bucket_encryption(Bucket=BUCKET)["ServerSideEncryptionConfiguration"]["Rules"]
    assert rule["ApplyServerSideEncryptionByDefault"]["SSEAlgorithm"] == "AES256"
    (statement,) = json.loads(s3.get_bucket_policy(Bucket=BUCKET)["Policy"])["Statement"]
    assert (statement["Effect"], statement["Condition"]) == ("Deny", {"Bool": {"aws:SecureTransport": "false"}})


def test_the_roles_reach_only_the_bucket_and_the_clusters_own_nodes(filled):
    iam = client("iam")
    head, worker = (
        iam.get_role_policy(RoleName=f"kneesearch-{REGION}-{kind}", PolicyName="kneesearch")["PolicyDocument"][
            "Statement"
        ]
        for kind in ("head", "worker")
    )
    assert {action.split(":")[0] for each in worker for action in each["Action"]} == {"s3"}
    objects, listing = worker
    for name in ("records/runs/a", "sweeps/mine/records/runs/a", "pseudonym.key", "knees/0/a.png", "mine/split.csv"):
        may_use = any(fnmatchcase(f"arn:aws:s3:::{BUCKET}/{name}", each) for each in objects["Resource"])
        may_list = any(fnmatchcase(name, each) for each in listing["Condition"]["StringLike"]["s3:prefix"])
        assert may_use == may_list == ("records/" in name), name
    for each in head:
        assert not any("*" in action for action in each["Action"])
        if each["Resource"] == ["*"]:
            assert all(action.startswith("ec2:Describe") for action in each["Action"])
        if any(action.startswith("s3:") for action in each["Action"]):
            assert BUCKET in each["Resource"][0]
        if "ec2:TerminateInstances" in each["Action"]:
            assert each["Condition"] == {"StringEquals": {"ec2:ResourceTag/ray-cluster-name": "kneesearch"}}
    (passes,) = (each["Resource"] for each in head if "iam:PassRole" in each["Action"])
    assert passes == [iam.get_role(RoleName=f"kneesearch-{REGION}-worker")["Role"]["Arn"]]


def test_rays_bootstrap_keeps_the_group_and_roles_and_adds_none_of_its_own(filled, tmp_path, monkeypatch):
    done = bootstrap(filled, tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    ec2 = client("ec2")
    groups = {group["GroupName"]: group for group in ec2.describe_security_groups()["SecurityGroups"]}
    assert set(groups) == {"default", "kneesearch"}
    rules = {
        (rule.get("ToPort"), source.get("CidrIp") or source["GroupId"])
        for rule in groups["kneesearch"]["IpPermissions"]
        for source in rule["IpRanges"] + rule["UserIdGroupPairs"] + rule["Ipv6Ranges"]
    }
    assert rules == {(22, "203.0.113.7/32"), (None, groups["kneesearch"]["GroupId"])}
    assert not any("ray" in role["RoleName"] for role in client("iam").list_roles()["Roles"])
    nodes = {
        node["InstanceType"]: node for each in ec2.describe_instances()["Reservations"] for node in each["Instances"]
    }
    head, worker = nodes["r6i.xlarge"], nodes["g5.xlarge"]
    assert (head["State"]["Name"], head.get("InstanceLifecycle")) == ("terminated", None)
    assert worker["InstanceLifecycle"] == "spot"
    assert worker["IamInstanceProfile"]["Arn"].endswith("-worker")
    assert [group["GroupName"] for group in worker["SecurityGroups"]] == ["kneesearch"]
    disks = ec2.describe_volumes(VolumeIds=[disk["Ebs"]["VolumeId"] for disk in worker["BlockDeviceMappings"]])
    assert [disk["Encrypted"] for disk in disks["Volumes"]] == [True]

    completed = (tmp_path / "ray_bootstrap_config.yaml").read_text()
    assert not any(default in completed for default in ("0.0.0.0", "ray-wheels", "dev0"))
    monkeypatch.setenv("HOME", str(tmp_path))
    slots = fit_slots(Resources(), nodes := launchable_nodes())
    assert (slots.gpus, slots.count(nodes)) == (1, 8), "a head without workers knows that it can get eight GPUs"


def test_the_file_as_it_is_shipped_launches_nothing(aws, tmp_path):
    assert bootstrap(ROOT / "cluster.yaml", tmp_path).returncode != 0
    ec2 = boto3.Session(region_name="us-east-1").client("ec2")
    assert ec2.describe_instances()["Reservations"] == []
    assert [group["GroupName"] for group in ec2.describe_security_groups()["SecurityGroups"]] == ["default"]


@pytest.mark.parametrize(
    ("allow", "old", "new", "message"),
    [
        ("0.0.0.0/0", "", "", "much of the internet"),
        ("10.0.0.1, 128.0.0.0/1", "", "", "much of the internet"),
        ("my laptop", "", "", "give an IPv4 address"),
        ("10.0.0.1", "cache_stopped_nodes", "cache_stoped_nodes", "Did you mean 'cache_stopped_nodes'"),
        ("10.0.0.1", "type: aws", "type: local", "only a cluster on AWS"),
        ("10.0.0.1", "cluster_name: kneesearch", "cluster_name: My_Cluster", "small letters"),
        ("10.0.0.1", "head_start_ray_commands", "head_start", "is not laid out like"),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(aws, tmp_path, allow, old, new, message):
    (path := tmp_path / "cluster.yaml").write_text(text := (ROOT / "cluster.yaml").read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        init_cluster(path, [allow], "us-west-2", None, None)
    assert path.read_text() == text
    assert not any("us-west-2" in bucket["Name"] for bucket in client("s3").list_buckets()["Buckets"])


@pytest.fixture
def quotas(aws, monkeypatch):
    """The account's vCPUs by the quota's code, on a server of the test's own, since moto knows none of EC2's."""
    values = {}

    class ServiceQuotas(BaseHTTPRequestHandler):
        def do_POST(self):
            code = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["QuotaCode"]
            answer = {"Quota": {"Value": values[code]}} if code in values else {"__type": "AccessDeniedException"}
            self.send_response(200 if code in values else 400)
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

    with HTTPServer(("127.0.0.1", 0), ServiceQuotas) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL_SERVICE_QUOTAS", f"http://127.0.0.1:{server.server_port}")
        yield values
        server.shutdown()


def test_an_account_that_may_launch_no_worker_is_told_what_to_ask_for_and_gets_no_head(quotas, tmp_path):
    quotas[G_SPOT] = 0
    path = Path(shutil.copy(ROOT / "cluster.yaml", tmp_path))
    printed = call_cli("cluster", "init", path, "--allow", "10.0.0.1", "--region", "us-west-2", status=2).stderr
    assert f"--region us-west-2 --service-code ec2 --quota-code {G_SPOT} --desired-value 32" in printed
    assert path.read_text() == (ROOT / "cluster.yaml").read_text()
    assert not any("us-west-2" in bucket["Name"] for bucket in client("s3").list_buckets()["Buckets"])


@pytest.mark.parametrize(
    ("values", "note"), [({G_SPOT: 32}, None), ({G_SPOT: 9}, "2 of the 8 g5.xlarge"), ({}, "could not be read")]
)
def test_a_quota_that_is_small_or_cannot_be_read_gets_a_note(quotas, values, note):
    quotas |= values
    notes = check_quotas(workers_in(yaml.safe_load((ROOT / "cluster.yaml").read_text())), REGION)
    assert [note in each for each in notes] == ([True] if note else [])


def test_every_dependency_is_pinned_for_the_nodes_to_a_version_that_the_package_accepts():
    lines = (ROOT / "cluster/constraints.txt").read_text().splitlines()[1:]
    pins = {canonicalize_name(name): version for name, version in (line.split("==") for line in lines)}
    for needed in map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]):
        assert pins[canonicalize_name(needed.name)] in needed.specifier
