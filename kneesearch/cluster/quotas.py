"""Whether an AWS account may launch a cluster's workers. A new account's quota for GPU machines is 0."""

import re
from typing import Any, NamedTuple

import boto3
from botocore.exceptions import BotoCoreError, ClientError

from kneesearch.errors import InputError


class Quota(NamedTuple):
    code: str
    name: str


QUOTAS = {
    ("g|gr|vt", True): Quota("L-3819A6DF", "All G and VT Spot Instance Requests"),
    ("g|gr|vt", False): Quota("L-DB2E81BA", "Running On-Demand G and VT instances"),
    ("p", True): Quota("L-7212CCBC", "All P Spot Instance Requests"),
    ("p", False): Quota("L-417A185B", "Running On-Demand P instances"),
    ("[acdhimrtz]", True): Quota("L-34B43A08", "All Standard Spot Instance Requests"),
    ("[acdhimrtz]", False): Quota("L-1216C47A", "Running On-Demand Standard instances"),
}
"""By the letters that an instance type starts with, and by whether it is spot. They count vCPUs."""


class Workers(NamedTuple):
    instance_type: str
    is_spot: bool
    most: int


def workers_in(config: Any) -> list[Workers]:
    """Of a cluster file."""
    return [
        Workers(node["InstanceType"], node.get("InstanceMarketOptions", {}).get("MarketType") == "spot", most)
        for kind in config["available_node_types"].values()
        for node, most in [(kind["node_config"], int(kind.get("max_workers", 0)))]
        if most
    ]


def check_quotas(kinds: list[Workers], region: str) -> list[str]:
    """Raises an InputError if no worker at all could start. Otherwise returns a sentence for each shortfall."""
    session, notes, blocked = boto3.Session(region_name=region), [], 0
    for kind, is_spot, most in kinds:
        quota = next(
            (q for (start, spot), q in QUOTAS.items() if spot == is_spot and re.match(rf"({start})\d", kind)), None
        )
        if not quota:
            notes.append(f"The quota for {kind} was not checked. Look it up under Service Quotas in AWS's console.")
            continue
        try:
            (described,) = session.client("ec2").describe_instance_types(InstanceTypes=[kind])["InstanceTypes"]
            answer = session.client("service-quotas").get_service_quota(ServiceCode="ec2", QuotaCode=quota.code)
        except (BotoCoreError, ClientError) as error:
            notes.append(f"The quota '{quota.name}' could not be read ({error}). If it is 0, no worker will start.")
            continue
        allowed, each = int(answer["Quota"]["Value"]), described["VCpuInfo"]["DefaultVCpus"]
        if allowed < each:
            blocked += 1
        if allowed < each * most:
            notes.append(
                f"In {region}, this account's quota '{quota.name}' is {allowed} vCPUs. That is enough for "
                f"{allowed // each} of the {most} {kind} workers. Ask AWS for more, which can take a day or two:\n"
                f"  aws service-quotas request-service-quota-increase --region {region} --service-code ec2 "
                f"--quota-code {quota.code} --desired-value {each * most}"
            )
    if kinds and blocked == len(kinds):
        raise InputError(
            "\n".join([*notes, "Nothing was made, because a sweep would wait for ever. Run this again then."])
        )
    return notes
