"""A real Slurm on three test hosts: a login node, which also runs the controller, and two compute nodes.

Each host has its own network address, name and processes. They share the disk, and have no route to anywhere else.
"""

import os
import secrets
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
from testbed import BIN, SECONDS_TO_HANG, SILENT, kill_tree, wait_for

ADDRESSES = {"login": "192.0.2.1", "one": "192.0.2.2", "two": "192.0.2.3"}
CONFIG = """
ClusterName=lab
SlurmctldHost=login(192.0.2.1)
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket={run}/munge,cred_expire=5
StateSaveLocation={run}
SlurmdSpoolDir={run}/%n
SlurmctldPidFile={run}/controller.pid
SlurmdPidFile={run}/%n.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
GresTypes=gpu
NodeName=one NodeAddr=192.0.2.2 CPUs=4 RealMemory=20000 Gres=gpu:card:2
NodeName=two NodeAddr=192.0.2.3 CPUs=4 RealMemory=20000 Gres=gpu:card:2
PartitionName=main Nodes=one,two Default=YES PriorityTier=2 PreemptMode=OFF
PartitionName=spare Nodes=one,two PriorityTier=1
PartitionName=lent Nodes=one,two PriorityTier=1 PreemptMode=REQUEUE
"""
GPUS = "Name=gpu Type=card File=/dev/null\nName=gpu Type=card File=/dev/zero\n"
"""Slurm hands these out like GPUs. Nothing runs on them."""
HOST = ["unshare", "--net", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c"]
BOOT = 'hostname "$0" && mount --bind "$1" /etc/hosts && ip link set lo up && echo up && sleep infinity & wait'


class SlurmLab:
    def __init__(self, folder):
        self.folder, self.hosts, self.processes = folder, {}, []
        self.run_folder, self.home = folder / "run", folder / "home"
        self.run_folder.mkdir()
        self.home.mkdir()
        (self.home / "ray_bootstrap_config.yaml").write_text("{}")
        self.environment = SILENT | {
            "HOME": str(self.home),
            "PATH": f"{BIN}:{os.environ['PATH']}:/usr/sbin",
            "PYTHONPATH": os.pathsep.join(filter(None, [str(Path(__file__).parent), os.environ.get("PYTHONPATH")])),
            "XDG_CACHE_HOME": os.environ["XDG_CACHE_HOME"],
            "HF_HUB_OFFLINE": "1",
            "SLURM_CONF": str(folder / "slurm.conf"),
        }

    def boot(self):
        (hosts := self.folder / "hosts").write_text(
            "127.0.0.1 localhost\n" + "".join(f"{address} {name}\n" for name, address in ADDRESSES.items())
        )
        for name in ADDRESSES:
            self.processes.append(host := subprocess.Popen([*HOST, BOOT, name, hosts], stdout=subprocess.PIPE))
            assert host.stdout.readline()
            self.hosts[name] = psutil.Process(host.pid).children()[0].pid
        self.run("ip", "link", "add", "lan", "type", "bridge")
        for name, address in ADDRESSES.items():
            if name != "login":
                pair = ["type", "veth", "peer", "name", "lan", "netns", self.hosts[name]]
                network = ["nsenter", "--target", self.hosts["login"], "--net"]
                subprocess.run(
                    [*map(str, [*network, "ip", "link", "add", name, "up", "master", "lan", *pair])], check=True
                )
            self.run("sh", "-c", f"ip address add {address}/24 dev lan && ip link set lan up", host=name)
        (self.folder / "slurm.conf").write_text(CONFIG.format(run=self.run_folder))
        (self.folder / "gres.conf").write_text(GPUS)
        (key := self.run_folder / "munge.key").touch(0o600)
        key.write_bytes(secrets.token_bytes(128))
        files = [f"--{name}-file={self.run_folder}/munge.{name}" for name in ("key", "pid", "seed")]
        self.serve("login", "munged", "--foreground", "--force", f"--socket={self.run_folder}/munge", *files)
        wait_for((self.run_folder / "munge").exists, "munge", 30)
        self.serve("login", "slurmctld", "-D", "-i")
        for name in ("one", "two"):
            (self.run_folder / name).mkdir()
            self.serve(name, "slurmd", "-D")
        wait_for(lambda: self.run("sinfo", "-h", "-pmain", "-o%D %t", status=None).strip() == "2 idle", "Slurm", 120)

    def on(self, host, *command):
        return [
            "nsenter",
            f"--target={self.hosts[host]}",
            "--net",
            "--uts",
            "--pid",
            "--mount",
            f"--wdns={self.folder}",
            *map(str, command),
        ]

    def serve(self, host, *command):
        with (self.folder / f"{command[0]}-{host}.log").open("w") as log:
            self.processes.append(
                subprocess.Popen(self.on(host, *command), env=self.environment, stdout=log, stderr=log)
            )

    def run(self, *command, host="login", status=0, **variables):
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        done = subprocess.run(
            self.on(host, *command), env=self.environment | variables, timeout=SECONDS_TO_HANG, **options
        )
        assert status in (None, done.returncode), done.stdout
        return done.stdout

    def job(self, number, field="State"):
        return self.run("squeue", "-h", "--states=all", f"--jobs={number}", f"--Format={field}:").strip()


@contextmanager
def slurm_lab(folder):
    tools = all(map(shutil.which, ["/usr/sbin/slurmctld", "/usr/sbin/munged", "unshare", "nsenter", "ip"]))
    if sys.platform != "linux" or not tools or subprocess.run([*HOST, "true"], capture_output=True).returncode:
        pytest.skip("a Slurm of several hosts needs Linux, root, slurm-wlm, munge and iproute2")
    lab = SlurmLab(folder)
    try:
        lab.boot()
        yield lab
    finally:
        for process in lab.processes:
            kill_tree(process)
