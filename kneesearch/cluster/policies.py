"""What a cluster's nodes may do on AWS."""

from typing import Any

Policy = dict[str, Any]
OBJECT_ACTIONS = ["s3:GetObject", "s3:PutObject", "s3:DeleteObject", "s3:AbortMultipartUpload"]
TAG = "ray-cluster-name"


def allow(actions: list[str], resources: list[str], **conditions: dict[str, Any]) -> Policy:
    statement = {"Effect": "Allow", "Action": actions, "Resource": resources}
    return statement | ({"Condition": conditions} if conditions else {})


def policy(*statements: Policy) -> Policy:
    return {"Version": "2012-10-17", "Statement": list(statements)}


FOR_EC2 = policy({"Effect": "Allow", "Principal": {"Service": "ec2.amazonaws.com"}, "Action": "sts:AssumeRole"})


def only_over_tls(bucket: str) -> Policy:
    plain = {"Bool": {"aws:SecureTransport": "false"}}
    resources = [f"arn:aws:s3:::{bucket}", f"arn:aws:s3:::{bucket}/*"]
    return policy({"Effect": "Deny", "Principal": "*", "Action": "s3:*", "Resource": resources, "Condition": plain})


def worker_policy(bucket: str) -> Policy:
    """Checkpoints and run records alone: not the data's files, the split with its patient ids, or the pseudonym key."""
    records = ["records/*", "*/records/*"]  # Of a sweep at the bucket's root, and of any other.
    return policy(
        allow(OBJECT_ACTIONS, [f"arn:aws:s3:::{bucket}/{each}" for each in records]),
        allow(["s3:ListBucket"], [f"arn:aws:s3:::{bucket}"], StringLike={"s3:prefix": records}),
    )


def head_policy(cluster: str, region: str, account: str, bucket: str, group: str, worker_role: str) -> Policy:
    """The bucket, and launching and terminating this cluster's workers."""
    ec2 = f"arn:aws:ec2:{region}:{account}"
    parts = ("subnet/*", "key-pair/*", "network-interface/*", "volume/*", "spot-instances-request/*")
    launch_with = [f"arn:aws:ec2:{region}::image/*", f"{ec2}:security-group/{group}", *(f"{ec2}:{p}" for p in parts)]
    instances = [f"{ec2}:instance/*"]
    own = {f"ec2:ResourceTag/{TAG}": cluster}
    return policy(
        allow(OBJECT_ACTIONS, [f"arn:aws:s3:::{bucket}/*"]),
        allow(["s3:ListBucket"], [f"arn:aws:s3:::{bucket}"]),
        allow(["ec2:DescribeInstances", "ec2:DescribeInstanceTypes"], ["*"]),
        allow(["ec2:RunInstances"], launch_with),
        allow(["ec2:RunInstances"], instances, StringEquals={f"aws:RequestTag/{TAG}": cluster}),
        allow(["ec2:CreateTags"], instances, StringEquals={"ec2:CreateAction": "RunInstances"}),
        allow(["ec2:CreateTags", "ec2:TerminateInstances"], instances, StringEquals=own),
        allow(["iam:PassRole"], [worker_role], StringEquals={"iam:PassedToService": "ec2.amazonaws.com"}),
    )
