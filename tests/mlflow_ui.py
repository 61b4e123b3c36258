"""`kneesearch ui` as a process of its own."""

import subprocess
from contextlib import contextmanager

import psutil
from helpers import command
from testbed import descendants


def links_in(lines):
    """What `kneesearch ui` printed, by title."""
    links, lines = {}, iter(lines)
    while (title := next(lines, "")).endswith(":\n"):
        links[title[:-2]] = next(lines).strip()
    return links


@contextmanager
def running_ui(out, port):
    arguments = command("ui", out, "--port", port, "--no-browser")
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as process:
        try:
            links, started = links_in(process.stdout), descendants(process)
            yield links
        finally:
            process.terminate()
    assert psutil.wait_procs(started, timeout=20)[1] == []
