"""`cluster init`: checking a cluster file, preparing AWS for it, and filling in what was made."""

import ipaddress
import re
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.scalarstring import FoldedScalarString

from kneesearch.cluster.aws import Prepared, prepare_account
from kneesearch.cluster.quotas import check_quotas, workers_in
from kneesearch.errors import InputError, suggest
from kneesearch.storage.files import atomic

WIDEST_RANGE = 8
PROVIDER_KEYS = ("type", "region", "availability_zone", "cache_stopped_nodes", "use_internal_ips", "key_pair")
"""Ray's own validation lets a misspelt one pass, and then stops nodes or picks a zone against the user's will."""


def address_range(text: str) -> str:
    try:
        network = ipaddress.IPv4Network(text.strip(), strict=False)
    except ValueError:
        raise InputError(f"--allow {text}: give an IPv4 address or range, as in 203.0.113.7/32") from None
    if network.prefixlen < WIDEST_RANGE:
        raise InputError(f"--allow {text}: that opens SSH to much of the internet. Give your own address or network.")
    return str(network)


def check(config: Any) -> None:
    if config["provider"]["type"] != "aws":
        raise ValueError("only a cluster on AWS needs this step")
    for key in config["provider"]:
        if key not in PROVIDER_KEYS:
            raise ValueError(f"provider: unknown key '{key}'. {suggest(key, PROVIDER_KEYS)}")
    if not re.fullmatch(r"[a-z][a-z0-9-]{0,29}", str(config["cluster_name"])):
        raise ValueError("cluster_name names the bucket too, so use up to 30 small letters, digits and hyphens")


def fill(config: Any, made: Prepared) -> None:
    config["provider"]["region"] = made.region
    for name, kind in config["available_node_types"].items():
        node = kind["node_config"]
        node["ImageId"], node["SecurityGroupIds"] = made.image, [made.group]
        node["IamInstanceProfile"] = {
            "Arn": made.head_profile if name == config["head_node_type"] else made.worker_profile
        }
    commands = config["head_start_ray_commands"]
    for index, command in enumerate(commands):
        if "KNEESEARCH_HOME=" in command:
            commands[index] = FoldedScalarString(re.sub(r"(?<=KNEESEARCH_HOME=)\S+", f"s3://{made.bucket}", command))


def init_cluster(
    path: Path, allow: list[str], region: str | None, vpc: str | None, image: str | None
) -> tuple[Prepared, list[str]]:
    """Also returns what to say of the account's quotas.

    A file keeps the image that it has, unless another is named or the region changes.
    """
    allowed = sorted({address_range(each) for text in allow for each in text.split(",")})
    yaml = YAML()
    yaml.width = 116
    yaml.indent(sequence=4, offset=2)
    try:
        config = yaml.load(path.read_bytes())
        check(config)
        pinned = str(config["available_node_types"][config["head_node_type"]]["node_config"].get("ImageId"))
        written, workers = config["provider"]["region"], workers_in(config)
        fill(yaml.load(path.read_bytes()), Prepared(*[""] * 6))  # So that AWS is not touched for a file that fails.
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Run this in the checkout, or name the cluster file.") from None
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path}: is not laid out like kneesearch's cluster.yaml ({error!r})") from None
    except (ValueError, YAMLError) as error:
        raise InputError(f"{path}: {error}") from None
    kept = pinned if pinned.startswith("ami-") and region in (None, written) else None
    notes = check_quotas(workers, region or written)
    made = prepare_account(config["cluster_name"], region or written, allowed, vpc, image or kept)
    fill(config, made)
    with atomic(path) as scratch:
        yaml.dump(config, scratch)
    return made, notes
