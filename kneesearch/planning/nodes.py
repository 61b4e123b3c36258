"""The nodes that a sweep can train on."""

import math
import os
import sys
from pathlib import Path
from typing import Any

import psutil
import yaml

from kneesearch.machine import cores
from kneesearch.planning.slots import Node
from kneesearch.spec.schema import Resources


def ray_is_running() -> bool:
    return "ray" in sys.modules and sys.modules["ray"].is_initialized()


def on_a_cluster() -> bool:
    """Whether the caller has started Ray, or this process is one of a cluster's jobs."""
    return ray_is_running() or "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ


def this_machine(resources: Resources, gpus: float = 0) -> Node:
    """A spec that asks for more workers or threads than there are cores gets them, and they share the cores."""
    asked = (resources.slots or 1) * resources.workers * resources.cpus
    return Node(max(cores(), asked), gpus, psutil.virtual_memory().total)


def node_of(resources: dict[str, Any]) -> Node:
    memory = resources.get("memory", math.inf) + resources.get("object_store_memory", 0)
    return Node(resources.get("CPU", 0), resources.get("GPU", 0), memory)


def alive_nodes() -> list[Node]:
    import ray

    return [node_of(node["Resources"]) for node in ray.nodes() if node["Alive"]]


def launchable_nodes() -> list[Node]:
    """The cluster at its largest, if this is the head of one that `ray up` made and that has sizes for its nodes.

    Ray offers no call for this, but leaves the cluster file, completed, in the head's home folder.
    """
    path = Path("~/ray_bootstrap_config.yaml").expanduser()
    config = yaml.safe_load(path.read_bytes()) if path.exists() else {}
    kinds = config.get("available_node_types", {})
    head = [node_of(kinds[config["head_node_type"]]["resources"])] if kinds else []
    workers = [node_of(kind["resources"]) for kind in kinds.values() for _ in range(kind.get("max_workers", 0))]
    return head + sorted(workers, key=lambda node: (node.gpus, node.cpus), reverse=True)[: config.get("max_workers")]
