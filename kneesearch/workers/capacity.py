"""How many trainings the cluster can hold now."""

import sys
import time
from collections import Counter
from collections.abc import Callable

import ray

from kneesearch.errors import InputError
from kneesearch.planning.nodes import alive_nodes, launchable_nodes
from kneesearch.planning.slots import Node, fit_slots
from kneesearch.spec.schema import Resources

SECONDS_FOR_A_MISSING_NODE = 120


def may_lack_a_node() -> bool:
    """Whether the cluster has lost a node, which may be replaced, or no node that trains has joined it yet."""
    return not all(node["Alive"] for node in ray.nodes()) or not ray.cluster_resources().get("CPU")


class Capacity:
    """It counts the nodes that the autoscaler can still launch: a trainer that waits for one is what asks for it.

    Args:
        own_ray: Ray was started for this sweep, and so has its nodes for good.
        say: hears that the workers do not fit yet.
    """

    def __init__(self, resources: Resources, own_ray: bool = False, say: Callable[[str], object] = lambda line: None):
        self._launchable = [] if own_ray else launchable_nodes()
        self._may_shrink, self._ceiling = own_ray and not resources.slots, sys.maxsize
        for waited in range(SECONDS_FOR_A_MISSING_NODE + 1):
            try:
                self.slots = fit_slots(resources, nodes := self._largest())
                break
            except InputError:
                if own_ray or waited == SECONDS_FOR_A_MISSING_NODE or not may_lack_a_node():
                    raise
            if not waited:
                say(f"The cluster has too few nodes. The sweep waits up to {SECONDS_FOR_A_MISSING_NODE} s for more.")
            time.sleep(1)
        self.count = self.slots.count(nodes)

    def _largest(self) -> list[Node]:
        return max(
            alive_nodes(), self._launchable, key=lambda nodes: (sum(n.gpus for n in nodes), sum(n.cpus for n in nodes))
        )

    def refresh(self) -> None:
        fitting = max(self.slots.count(alive_nodes()), self.slots.count(self._launchable))
        self.count = max(1, min(fitting, self._ceiling))

    def shrink(self, running: int) -> bool:
        """Give up a slot, after so many have not fitted this machine's memory. Returns whether that was possible."""
        if not self._may_shrink or running < 2:
            return False
        self.count = self._ceiling = min(self.count, running - 1)
        return True


def drivers_node_resource() -> str:
    """The name of a resource that only the caller's node has, in an amount of 1."""
    nodes = {node["NodeID"]: node["Resources"] for node in ray.nodes() if node["Alive"]}
    counts = Counter(name for resources in nodes.values() for name in resources)
    own = [name for name in nodes[ray.get_runtime_context().get_node_id()] if name.startswith("node:")]
    return min(own, key=lambda name: (counts[name], name))
