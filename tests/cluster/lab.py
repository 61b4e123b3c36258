"""A lab's machines on loopback: each an sshd with its own processes and its own disk, in a network of their own."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from testbed import BIN, SECONDS_TO_HANG, SILENT, kill_tree, wait_for

DISK = "/run/disk"
"""Where each machine sees its own disk: the same path, with other files."""
BOOT = f"""
mount -t tmpfs none /run && mkdir /run/sshd {DISK} && mount --bind "$1" {DISK} && mount -t tmpfs none "$1/.." &&
mount --bind {DISK}/passwd /etc/passwd && exec /usr/sbin/sshd -D -e -f {DISK}/sshd_config
"""
# There is no package index here. This stands in for `python3 -m venv venv`, and runs the copied checkout.
PYTHON = f"""#!/bin/sh
mkdir -p venv/bin && ln -sf /bin/true venv/bin/pip
for name in ray kneesearch; do
  printf '#!/bin/sh\\nPYTHONPATH=$HOME/.kneesearch/source:$PYTHONPATH exec {BIN}/%s "$@"\\n' $name >venv/bin/$name
  chmod +x venv/bin/$name
done
"""


class Lab:
    def __init__(self, folder, network):
        self.folder, self.enter, self.machines = folder, ["nsenter", "--target", str(network.pid), "--net"], []
        self.key = folder / "key"
        subprocess.run(["ssh-keygen", "-q", "-N", "", "-t", "ed25519", "-f", self.key], check=True)
        (home := folder / "laptop").mkdir()
        self.environment = SILENT | {"HOME": str(home), "PATH": f"{BIN}:{os.environ['PATH']}", "RAY_TMPDIR": str(home)}

    def boot(self, address):
        """Returns the machine's home folder."""
        disk = self.folder / address
        for name in ("home", "tmp", "bin"):
            (disk / name).mkdir(parents=True)
        shutil.copy(self.key, disk / "host_key")
        shutil.copy(self.key.with_suffix(".pub"), disk / "authorized_keys")
        others = [line for line in Path("/etc/passwd").read_text().splitlines() if not line.startswith("root:")]
        (disk / "passwd").write_text("\n".join([f"root:x:0:0::{DISK}/home:/bin/bash", *others, ""]))
        (disk / "bin/python3").write_text(PYTHON)
        (disk / "bin/python3").chmod(0o755)
        (disk / "home/.bashrc").write_text(f"export PATH={DISK}/bin:/usr/bin:/bin\n")
        settings = SILENT | {"RAY_TMPDIR": f"{DISK}/tmp", "RAY_OVERRIDE_RESOURCES": '{\\"CPU\\":1}'}
        del settings["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"]  # The network holds nothing but these machines.
        (disk / "sshd_config").write_text(
            f"ListenAddress {address}\nHostKey {DISK}/host_key\nAuthorizedKeysFile {DISK}/authorized_keys\n"
            f"StrictModes no\nPidFile none\nUsePAM no\nSetEnv {' '.join(f'{k}={v}' for k, v in settings.items())}\n"
        )
        own = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c", BOOT, "-", disk]
        with (log := disk / "sshd.log").open("w") as file:
            self.machines.append(subprocess.Popen([*self.enter, *own], stderr=file))
        wait_for(lambda: "listening" in log.read_text(), f"sshd on {address}", 30)
        return disk / "home"

    def start(self, *command, **options):
        return subprocess.Popen([*self.enter, *map(str, command)], env=self.environment, **options)

    def run(self, *command, status=0, **options):
        """On the laptop. Its output goes to a file, since ssh leaves a process behind that would hold a pipe."""
        with (log := self.folder / "command.log").open("w") as file:
            ended = self.start(*command, stdin=subprocess.DEVNULL, stdout=file, stderr=file, **options).wait(
                SECONDS_TO_HANG
            )
        assert ended == status, log.read_text()
        return log.read_text()


@contextmanager
def lab_network(folder):
    tools = all(map(shutil.which, ["/usr/sbin/sshd", "ssh", "rsync", "unshare", "ip"]))
    if sys.platform != "linux" or not tools or subprocess.run(["unshare", "--net", "--mount", "true"]).returncode:
        pytest.skip("a lab of several machines needs Linux, root, openssh-server, rsync and iproute2")
    holding = ["unshare", "--net", "sh", "-c", "ip link set lo up && echo up && exec sleep infinity"]
    with subprocess.Popen(holding, stdout=subprocess.PIPE) as network:
        network.stdout.readline()
        lab = Lab(folder, network)
        try:
            yield lab
        finally:
            for process in (*lab.machines, network):
                kill_tree(process)
