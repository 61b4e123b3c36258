"""Sweeps under a real Slurm."""

import json
import re
import stat
import sys
import time
from pathlib import Path

import pytest
from helpers import call_cli, write_spec
from slurm_lab import slurm_lab
from testbed import descendants, named, wait_for

from kneesearch import InputError
from kneesearch.cluster.slurm_submit import sbatch_options

SPEC = {
    "data": {"path": "phantoms:90", "image_size": 32},
    "model": {"family": "in_a_job:model"},
    "train": {"epochs": 30, "batch_size": 8, "lr": 0.01},
    "seeds": [1, 2],
}
OUT = "it's 100% $mine"
SMALL = "--cpus-per-task=1 --mem=4G"
NESTED = ["sbatch", "--parsable", "--nodes=2", "--mem=1G", "--output=nested.log"]


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with slurm_lab(tmp_path_factory.mktemp("slurm")) as started:
        write_spec(started.folder / "spec.yaml", SPEC)
        yield started


def submit(lab, out, options, **variables):
    return re.search(
        r"job (\d+)", lab.run("kneesearch", "sweep", "spec.yaml", "--out", out, "--slurm", options, **variables)
    )[1]


def sbatch(lab, name, line, *options):
    (lab.folder / f"{name}.sh").write_text(f"#!/bin/bash\n{line}\n")
    own = ["--parsable", "--open-mode=append", f"--output={name}.log"]
    return lab.run("sbatch", *own, *options, f"{name}.sh").strip()


def start_waiting(lab, name, epochs, *options):
    launcher = "srun" if name == "step" else "exec"
    job = sbatch(lab, name, f"{launcher} {sys.executable} -m in_a_job {name} {epochs}", "--mem=100", *options)
    wait_for(lambda: "waiting" in log_of(lab, name), name)
    return job


def log_of(lab, name):
    return path.read_text() if (path := lab.folder / f"{name}.log").exists() else ""


def wait_for_end(lab, job):
    """Returns its state, and how often it was queued again."""
    wait_for(lambda: lab.job(job) not in ("PENDING", "RUNNING", "COMPLETING") or time.sleep(1), f"job {job}")
    return lab.job(job), int(lab.job(job, "RestartCnt"))


def check_ray_is_private(lab, job):
    """Ray's port refuses a client without the token, which is in no command line and in no folder open to others."""
    processes = [each for host in lab.processes for each in descendants(host)]
    raylets = {each for each in named(processes, "raylet/raylet") if each.environ()["SLURM_JOB_ID"] == job}
    assert len(raylets) == 2
    for raylet in raylets:
        options = dict(word.split("=", 1) for word in raylet.cmdline() if word.startswith("--") and "=" in word)
        assert not named(processes, raylet.environ()["RAY_AUTH_TOKEN"])
        for name in ("--log_dir", "--raylet_socket_name", "--store_socket_name"):
            assert any(stat.S_IMODE(each.stat().st_mode) == 0o700 for each in Path(options[name]).parents)
    assert "token" in lab.run("ray", "status", "--address", options["--gcs-address"], status=1).lower()


def test_a_sweep_on_two_nodes_outlasts_its_time_limit_beside_another_job(lab, tmp_path):
    """The job beside it is a user's own script, in a batch job's usual long TMPDIR. It is the undisturbed sweep."""
    (scratch := tmp_path / ("scratch" * 7)).mkdir()
    beside = sbatch(lab, "beside", f"TMPDIR={scratch} kneesearch sweep spec.yaml --out beside", "-wone", *SMALL.split())
    job = submit(lab, OUT, f"--nodes 2 --time=30 {SMALL}")
    log = f"{OUT}/slurm-{job}"
    marks = [f"trained-{job}-0-one", f"trained-{job}-0-two", f"trained-{beside}-0-one"]

    def all_train():
        assert lab.job(job) in ("PENDING", "RUNNING"), log_of(lab, log)
        assert lab.job(beside) in ("PENDING", "RUNNING"), log_of(lab, "beside")
        time.sleep(1)
        return all((lab.home / mark).exists() for mark in marks)

    wait_for(all_train, "three slots to train")
    assert re.search(r"running\..*Slots: 2", lab.run("kneesearch", "status", OUT), re.DOTALL)
    assert "another sweep" in lab.run("kneesearch", "sweep", "spec.yaml", "--out", OUT, "--slurm", "", status=2)
    check_ray_is_private(lab, job)
    minutes, seconds = map(int, lab.job(job, "TimeUsed").split(":"))
    limit = minutes + 2 + (seconds > 45)  # It must leave the job the time to notice it, which takes up to 30 s.
    lab.run("scontrol", "update", f"JobId={job}", f"TimeLimit={limit}")
    wait_for(lambda: lab.job(job, "RestartCnt") == "1" or time.sleep(0.5), "the job to be queued again")
    lab.run("scontrol", "hold", job)
    wait_for(lambda: lab.job(job) == "PENDING", "its first attempt to end")
    assert f"queued. Slurm job {job} is waiting" in lab.run("kneesearch", "status", OUT)
    assert len(list((lab.folder / OUT).glob("records/trainings/*/checkpoint.safetensors"))) == 2
    assert lab.job(beside) == "RUNNING"
    (lab.home / "go").touch()
    lab.run("scontrol", "update", f"JobId={job}", "TimeLimit=30")
    lab.run("scontrol", "release", job)

    assert wait_for_end(lab, beside) == ("COMPLETED", 0), log_of(lab, "beside")
    assert wait_for_end(lab, job) == ("COMPLETED", 1), log_of(lab, log)
    assert "Starting 1 slot" in log_of(lab, "beside")
    assert not re.search("lost|Traceback", log_of(lab, "beside"))
    assert not re.search("WARNING|Traceback|Failed", log_of(lab, log))
    assert "reached its time limit. It is queued again" in log_of(lab, log)
    assert (lab.folder / OUT / "predictions.csv").read_text() == (lab.folder / "beside/predictions.csv").read_text()
    assert not named([each for host in lab.processes for each in descendants(host)], "ray")
    call_cli("report", lab.folder / OUT, "--out", tmp_path / "report")
    assert len(json.loads((tmp_path / "report/report.json").read_text())["runs"]) == 2


def test_a_job_is_queued_again_only_if_slurm_took_it_away_and_that_is_of_use(lab):
    limited = {
        name: start_waiting(lab, name, epochs, "-wone", "--time=1", *more)
        for name, epochs, more in [
            ("useful", 1, []),
            ("step", 1, []),
            ("useless", 0, []),
            ("forbidden", 1, ["--no-requeue"]),
        ]
    }
    cancelled = start_waiting(lab, "cancelled", 1, "-wtwo")
    lab.run("scancel", cancelled)
    assert wait_for_end(lab, cancelled) == ("CANCELLED", 0)
    preempted = {name: start_waiting(lab, name, 0, "-wtwo", f"-p{name}", "-c2") for name in ("spare", "lent")}
    sbatch(lab, "urgent", "true", "-wtwo", "-c4", "--mem=100")
    for name, job in preempted.items():  # One partition cancels such a job, and the other queues it again itself.
        assert wait_for_end(lab, job) == ("COMPLETED", 1), log_of(lab, name)
        assert "Submit" not in log_of(lab, name)
    ends = {name: wait_for_end(lab, job) for name, job in limited.items()}
    assert ends == {name: ("COMPLETED", int(name in ("useful", "step"))) for name in limited}
    assert "longer --time" in log_of(lab, "useless")
    assert "--no-requeue" in log_of(lab, "forbidden")


@pytest.mark.parametrize(
    ("options", "gpus", "memory"),
    [
        ("--gres=gpu:1 --mem=1G", [1, 1], [1, 1]),
        ("--gpus=3 --mem=2G", [1, 2], [2, 2]),
        ("--gpus=card:4 --cpus-per-gpu=1 --mem-per-gpu=1G", [2, 2], [2, 2]),
        ("--ntasks-per-node=2 --gpus-per-task=1 --mem-per-cpu=2G", [2, 2], [4, 4]),
        ("--ntasks=7 --mem-per-cpu=1G", [0, 0], [3, 4]),
    ],
)
def test_each_node_gets_all_that_the_job_has_there_however_that_was_asked_for(lab, options, gpus, memory):
    name = f"share{options.replace(' ', '')}"
    wait_for_end(lab, sbatch(lab, f"./{name}", f"{sys.executable} -m in_a_job", "--nodes=2", *options.split()))
    shares = re.findall(r"has (\d+) GPUs and (\d+) GB", log_of(lab, name))
    assert [sorted(map(int, each)) for each in zip(*shares, strict=True)] == [gpus, memory], log_of(lab, name)


def test_a_job_that_is_submitted_from_within_another_job_uses_all_its_nodes(lab):
    script = f"#!/bin/sh\n{sys.executable} -m in_a_job"
    code = f"from kneesearch.workers.slurm_commands import slurm; print(slurm(*{NESTED}, script={script!r}))"
    wait_for_end(lab, lab.run("srun", "--quiet", "--mem-per-cpu=100", sys.executable, "-c", code).strip())
    assert "two has 0 GPUs and 1 GB" in log_of(lab, "nested")


def test_a_queued_sweep_is_shown_and_stopped_from_the_login_node_and_keeps_no_password(lab):
    spec = SPEC | {"model": {"family": "cnn"}, "tracking": {"uri": "http://me:hunter2@127.0.0.1:9"}}
    arguments = ["kneesearch", "sweep", write_spec(lab.folder / "held.yaml", spec), "--out", "new/held", "--slurm"]
    assert "invalid partition" in lab.run(*arguments, "--partition=none", status=2)
    assert not (lab.folder / "new").exists()
    job = re.search(r"job (\d+)", lab.run(*arguments, "--hold"))[1]
    assert not any("hunter2" in path.read_text() for path in (lab.folder / "new/held").iterdir())
    assert "queued. Slurm job" in lab.run("kneesearch", "status", "new/held")
    assert "stopped" in lab.run("kneesearch", "stop", "new/held")
    assert lab.job(job) == "CANCELLED"


def test_what_would_fail_in_the_job_is_refused_before_it_is_submitted(lab):
    """There is no network here, so the weights cannot be fetched."""
    weights = ["--set", "model={family: timm, name: resnet10t, pretrained: true}"]
    for more, message in [(weights, "could not fetch"), (["--data", "nowhere"], "no folder or file")]:
        assert message in lab.run("kneesearch", "sweep", "spec.yaml", "--out", "no", *more, "--slurm", "", status=2)
    assert not (lab.folder / "no").exists()


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("", ["--cpus-per-task=4", "--mem=16G"]),
        ("-c 8 --mem-per-cpu=4G", ["-c", "8", "--mem-per-cpu=4G"]),
        ("-N2 --comment 'a b; c'", ["--cpus-per-task=4", "--mem=16G", "-N2", "--comment", "a b; c"]),
    ],
)
def test_the_users_options_replace_the_defaults(text, options):
    assert sbatch_options(text) == options


@pytest.mark.parametrize("text", ["gpu", "--time=1 gpu", "partition=gpu", "--array=1-3", "-o log", "--comment 'a"])
def test_options_that_would_not_submit_the_sweep_are_refused(text):
    with pytest.raises(InputError, match="--slurm"):
        sbatch_options(text)
