"""What the Slurm tests run inside their jobs: a user's own model, and a sweep's stand-in that only waits."""

import os
import signal
import socket
import sys
import time
from pathlib import Path

STEPS_OF_AN_EPOCH = 16


def model(num_classes, image_size):
    """From its second epoch on, it dawdles until ~/go exists. It leaves a mark of where it has trained."""
    from torch import nn

    steps = []

    def on_step(module, inputs):
        steps.append(module.training)
        if sum(steps) > STEPS_OF_AN_EPOCH:
            attempt = os.environ.get("SLURM_RESTART_COUNT", 0)
            (Path.home() / f"trained-{os.environ['SLURM_JOB_ID']}-{attempt}-{socket.gethostname()}").touch()
            if not (Path.home() / "go").exists():
                time.sleep(2)

    net = nn.Sequential(nn.AdaptiveAvgPool2d(4), nn.Flatten(), nn.Dropout(0.2), nn.Linear(16, num_classes))
    net.register_forward_pre_hook(on_step)
    return net


def wait_in_job(out, epochs):
    from kneesearch.cluster.slurm_job import within_job
    from kneesearch.errors import SweepStoppedError
    from kneesearch.records.heartbeat import Heartbeat
    from kneesearch.storage.opening import open_storage

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with within_job(out, out), Heartbeat(open_storage(out), out, None) as heartbeat:
            heartbeat.status.epochs = epochs
            heartbeat.write()
            print("waiting", flush=True)
            time.sleep(0 if "SLURM_RESTART_COUNT" in os.environ else 900)
    except (SweepStoppedError, KeyboardInterrupt) as stopped:
        print(f"stopped: {stopped}")


def show_share():
    """What a sweep would use on this node, and then on the job's other nodes."""
    from kneesearch import machine
    from kneesearch.workers.slurm_nodes import start_on_other_nodes

    gpus = os.environ.get("CUDA_VISIBLE_DEVICES", "").replace(",", " ").split()
    print(f"{socket.gethostname()} has {len(gpus)} GPUs and {machine.memory() / 2**30:g} GB", flush=True)
    for step in start_on_other_nodes(sys.executable, *sys.argv) if machine.slurm_nodes() > 1 else []:
        step.communicate()


if __name__ == "__main__":
    if sys.argv[1:]:
        wait_in_job(sys.argv[1], int(sys.argv[2]))
    else:
        show_share()
