"""The nodes that a sweep can train on."""

import math
import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from kneesearch.machine import cores, memory, slurm_job, slurm_nodes
from kneesearch.planning.slots import MEMORY_OF_A_WORKER, Node, fit_slots
from kneesearch.progress import Progress
from kneesearch.spec.schema import Resources
from kneesearch.training.gpus import Gpus, find_gpus

MOST_THREADS = 16
"""By default. A batch has too little work for more."""


def ray_is_running() -> bool:
    return "ray" in sys.modules and sys.modules["ray"].is_initialized()


def on_a_cluster() -> bool:
    """Whether the caller has started Ray, or this process is one of a cluster's jobs."""
    return ray_is_running() or "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ


def gpus_for(resources: Resources) -> Gpus:
    """A spec that wants no GPU does not even try one."""
    return Gpus() if resources.gpus == 0 else find_gpus()


def this_machine(resources: Resources) -> Node:
    """A spec that asks for more workers or threads than there are cores gets them, and they share the cores.

    That does not hold in a Slurm job, where the other cores belong to other people.
    """
    asked = 0 if slurm_job() else (resources.slots or 1) * resources.workers * (resources.cpus or 1)
    return Node(max(cores(), asked), len(gpus_for(resources).usable), memory())


def own_nodes(resources: Resources) -> list[Node]:
    """The nodes of the Ray that a sweep would start. Those of a Slurm job are taken to be alike."""
    return [this_machine(resources)] * slurm_nodes()


def check_machine(resources: Resources, progress: Progress) -> None:
    """Say which GPUs are passed over, and refuse what this machine cannot give."""
    if not on_a_cluster():
        for sentence in gpus_for(resources).passed_over:
            progress.say(sentence)
        fit_slots(resources, own_nodes(resources))


def with_threads(resources: Resources, trainings: float = math.inf) -> Resources:
    """Unless the spec divides the machine itself, the trainings that can run at a time share all of its cores."""
    threads = 1
    if not (resources.slots or on_a_cluster() or gpus_for(resources).usable):
        workers = min(trainings * resources.workers / slurm_nodes(), memory() // MEMORY_OF_A_WORKER)
        threads = min(MOST_THREADS, max(1, cores() // max(resources.workers, math.ceil(workers))))
    return resources.model_copy(update={"cpus": resources.cpus or threads})


def node_of(resources: dict[str, Any]) -> Node:
    memory = resources.get("memory", math.inf) + resources.get("object_store_memory", 0)
    return Node(resources.get("CPU", 0), resources.get("GPU", 0), memory)


def alive_nodes() -> list[Node]:
    """A Ray that the user has started may count a GPU on this machine although torch can run on none here."""
    import ray

    nodes = {node["NodeID"]: node_of(node["Resources"]) for node in ray.nodes() if node["Alive"]}
    own = ray.get_runtime_context().get_node_id()
    if nodes[own].gpus and not find_gpus().usable and find_gpus().passed_over:
        nodes[own] = replace(nodes[own], gpus=0)
    return list(nodes.values())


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
