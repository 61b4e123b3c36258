"""Runs a command behind a recording proxy, and prints what it asked for and where it listened.

Meant for a network namespace that has nothing but loopback.
"""

import json
import os
import socketserver
import subprocess
import sys
import threading
import time

import psutil

requests = []


class Proxy(socketserver.StreamRequestHandler):
    def handle(self):
        requests.append(self.rfile.readline().decode().strip())
        self.wfile.write(b"HTTP/1.1 502 Bad Gateway\r\nContent-Length: 0\r\n\r\n")


proxy = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Proxy)
threading.Thread(target=proxy.serve_forever, daemon=True).start()
address = f"http://127.0.0.1:{proxy.server_address[1]}"
settings = {name: address for scheme in ("http", "https") for name in (f"{scheme}_proxy", f"{scheme.upper()}_PROXY")}
process = subprocess.Popen(sys.argv[1:], env=os.environ | settings, stdout=sys.stderr)
listened = set()
while process.poll() is None:
    listened |= {c.laddr.ip for c in psutil.net_connections("tcp") if c.status == psutil.CONN_LISTEN}
    time.sleep(0.3)
print(json.dumps({"status": process.returncode, "requests": requests, "listened": sorted(listened)}))
