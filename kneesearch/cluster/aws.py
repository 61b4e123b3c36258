"""Preparing an AWS account for a cluster. Every step can be repeated."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import boto3
from botocore.exceptions import BotoCoreError, ClientError

from kneesearch.cluster import policies
from kneesearch.errors import InputError

IMAGE = "Deep Learning Base OSS Nvidia Driver GPU AMI (Ubuntu 24.04)"
BLOCKS = ("BlockPublicAcls", "IgnorePublicAcls", "BlockPublicPolicy", "RestrictPublicBuckets")


@dataclass(frozen=True)
class Prepared:
    region: str
    bucket: str
    group: str
    image: str
    head_profile: str
    worker_profile: str


@contextmanager
def unless(*codes: str) -> Iterator[None]:
    """Go on if AWS answers with one of these errors."""
    try:
        yield
    except ClientError as error:
        if error.response["Error"]["Code"] not in codes:
            raise


class Account:
    def __init__(self, cluster: str, region: str):
        session = boto3.Session(region_name=region)
        self.s3, self.ec2, self.iam = session.client("s3"), session.client("ec2"), session.client("iam")
        self.cluster, self.region = cluster, region
        self.id = session.client("sts").get_caller_identity()["Account"]

    def image(self, wanted: str | None) -> str:
        """The given image, or the newest with NVIDIA's driver."""
        named = {"Owners": ["amazon"], "Filters": [{"Name": "name", "Values": [f"{IMAGE}*"]}]}
        images = self.ec2.describe_images(**({"ImageIds": [wanted]} if wanted else named))["Images"]
        if not images:
            raise InputError(f"{self.region} has no image '{wanted or IMAGE}'. Name one with --image.")
        return max(images, key=lambda image: image["CreationDate"])["ImageId"]

    def vpc(self, wanted: str | None) -> str:
        chosen = {"Name": "vpc-id", "Values": [wanted]} if wanted else {"Name": "is-default", "Values": ["true"]}
        if not (networks := self.ec2.describe_vpcs(Filters=[chosen])["Vpcs"]):
            raise InputError(
                f"{self.region} has no {f'VPC {wanted}' if wanted else 'default VPC'}. Name one with --vpc."
            )
        return networks[0]["VpcId"]

    def bucket(self) -> str:
        """Its encryption, policy and lifecycle are set only where it has none, so that stricter ones stay."""
        s3, name = self.s3, f"{self.cluster}-{self.id}-{self.region}"
        place = {} if self.region == "us-east-1" else {"CreateBucketConfiguration": {"LocationConstraint": self.region}}
        with unless("BucketAlreadyOwnedByYou"):
            s3.create_bucket(Bucket=name, **place)
        s3.put_public_access_block(Bucket=name, PublicAccessBlockConfiguration=dict.fromkeys(BLOCKS, True))

        def lacks(get: Any, code: str) -> bool:
            with unless(code):
                return not get(Bucket=name)
            return True

        if lacks(s3.get_bucket_encryption, "ServerSideEncryptionConfigurationNotFoundError"):
            rule = {"ApplyServerSideEncryptionByDefault": {"SSEAlgorithm": "AES256"}}
            s3.put_bucket_encryption(Bucket=name, ServerSideEncryptionConfiguration={"Rules": [rule]})
        if lacks(s3.get_bucket_policy, "NoSuchBucketPolicy"):
            s3.put_bucket_policy(Bucket=name, Policy=json.dumps(policies.only_over_tls(name)))
        if lacks(s3.get_bucket_lifecycle_configuration, "NoSuchLifecycleConfiguration"):
            # A spot worker that is taken away leaves half an upload, which is invisible but billed.
            tidy = {"Status": "Enabled", "Filter": {}, "AbortIncompleteMultipartUpload": {"DaysAfterInitiation": 1}}
            s3.put_bucket_lifecycle_configuration(Bucket=name, LifecycleConfiguration={"Rules": [tidy]})
        return name

    def group(self, vpc: str, allowed: list[str]) -> str:
        """A security group that admits SSH from these ranges, its own members, and nothing else."""
        with unless("InvalidGroup.Duplicate"):
            self.ec2.create_security_group(GroupName=self.cluster, Description="kneesearch cluster", VpcId=vpc)
        filters = [{"Name": "group-name", "Values": [self.cluster]}, {"Name": "vpc-id", "Values": [vpc]}]
        (description,) = self.ec2.describe_security_groups(Filters=filters)["SecurityGroups"]
        if description["Description"] != "kneesearch cluster":
            raise InputError(f"the security group '{self.cluster}' is not kneesearch's. Change cluster_name.")
        group = description["GroupId"]
        members = {"IpProtocol": "-1", "UserIdGroupPairs": [{"GroupId": group}]}
        with unless("InvalidPermission.Duplicate"):
            self.ec2.authorize_security_group_ingress(GroupId=group, IpPermissions=[members])
        rules = self.ec2.describe_security_group_rules(Filters=[{"Name": "group-id", "Values": [group]}])
        others = [
            rule["SecurityGroupRuleId"]
            for rule in rules["SecurityGroupRules"]
            if not rule["IsEgress"] and rule.get("ReferencedGroupInfo", {}).get("GroupId") != group
        ]
        if others:
            self.ec2.revoke_security_group_ingress(GroupId=group, SecurityGroupRuleIds=others)
        ssh = {"IpProtocol": "tcp", "FromPort": 22, "ToPort": 22, "IpRanges": [{"CidrIp": each} for each in allowed]}
        self.ec2.authorize_security_group_ingress(GroupId=group, IpPermissions=[ssh])
        return group

    def role(self, kind: str, policy: policies.Policy) -> tuple[str, str]:
        """The ARNs of a role with this policy and of its instance profile."""
        iam, name = self.iam, f"{self.cluster}-{self.region}-{kind}"
        with unless("EntityAlreadyExists"):
            iam.create_role(RoleName=name, AssumeRolePolicyDocument=json.dumps(policies.FOR_EC2))
        iam.put_role_policy(RoleName=name, PolicyName="kneesearch", PolicyDocument=json.dumps(policy))
        with unless("EntityAlreadyExists"):
            iam.create_instance_profile(InstanceProfileName=name)
        profile = iam.get_instance_profile(InstanceProfileName=name)["InstanceProfile"]
        if not profile["Roles"]:
            iam.add_role_to_instance_profile(InstanceProfileName=name, RoleName=name)
        return iam.get_role(RoleName=name)["Role"]["Arn"], profile["Arn"]


def prepare_account(cluster: str, region: str, allowed: list[str], vpc: str | None, image: str | None) -> Prepared:
    try:
        account = Account(cluster, region)
        image, vpc = account.image(image), account.vpc(vpc)
        group, bucket = account.group(vpc, allowed), account.bucket()
        worker_role, worker_profile = account.role("worker", policies.worker_policy(bucket))
        for_head = policies.head_policy(cluster, region, account.id, bucket, group, worker_role)
        head_profile = account.role("head", for_head)[1]
        with unless("InvalidInput", "EntityAlreadyExists"):  # An account needs this once, and the head may not make it.
            account.iam.create_service_linked_role(AWSServiceName="spot.amazonaws.com")
    except (BotoCoreError, ClientError) as error:
        raise InputError(f"AWS: {error}") from None
    return Prepared(region, bucket, group, image, head_profile, worker_profile)
