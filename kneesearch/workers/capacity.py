"""How many trainings the cluster can hold now."""

import sys
from collections import Counter

import ray

from kneesearch.planning.nodes import alive_nodes, launchable_nodes
from kneesearch.planning.slots import fit_slots
from kneesearch.spec.schema import Resources


class Capacity:
    """It counts the nodes that the autoscaler can still launch: a trainer that waits for one is what asks for it.

    `own_ray` says that Ray was started for this sweep, and so has one node for good.
    """

    def __init__(self, resources: Resources, own_ray: bool = False):
        self._launchable = [] if own_ray else launchable_nodes()
        largest = max(
            alive_nodes(), self._launchable, key=lambda nodes: (sum(n.gpus for n in nodes), sum(n.cpus for n in nodes))
        )
        self.slots = fit_slots(resources, largest)
        self.count = self.slots.count(largest)
        self._may_shrink, self._ceiling = own_ray and not resources.slots, sys.maxsize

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
