"""Real DICOM peers on loopback: Orthanc, DCMTK's programs, and a node of our own."""

import json
import logging
import os
import re
import signal
import socket
import subprocess
import sys
import threading
import time
import traceback
from collections import Counter
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import requests

from sonoswitch import api
from tests.helpers import command, free_port, program

_PLUGIN = "/usr/share/orthanc/plugins/libOrthancDicomWeb.so"
_COUNTING = "function ReceivedInstanceFilter(tags) print('received ' .. tags.SOPInstanceUID) return true end"


def wait_until(condition, seconds=180, pause_seconds=0.05):
    """Return the condition's first true value. The limit only ends a test that would hang."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"{condition} stayed false")
        time.sleep(pause_seconds)
    return value


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def dcmtk(name):
    """Pynetdicom installs programs of the same names, but no dsrdump."""
    return str(Path(program("dsrdump")).with_name(name))


def storescu_words(port, *files, title="SCANNER", options=()):
    return [
        dcmtk("storescu"),
        "-v",
        *options,
        "-aet",
        title,
        "-aec",
        "SONOSWITCH",
        "127.0.0.1",
        str(port),
        *map(str, files),
    ]


def storescu(*arguments, **options):
    """Send files, and return all that DCMTK says of it."""
    done = command(*storescu_words(*arguments, **options), errors="replace")
    return done.stdout + done.stderr


@contextmanager
def scripted_web(answer):
    """Yield the address of a server at which `answer` gives the status, headers and body for each path."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, headers, body = answer(self.path)
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body.encode())

        def do_POST(self):
            if length := self.headers["Content-Length"]:
                self.rfile.read(int(length))
            while not length and self.rfile.read(int(self.rfile.readline(), 16) + 2) != b"\r\n":
                pass
            self.do_GET()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class Orthanc:
    """A PACS with DICOMweb, which keeps what it holds when it is stopped and started again."""

    def __init__(self, folder, **settings):
        self.folder, self.port, self.web_port, self.move_port = (
            Path(folder).absolute(),
            *(free_port() for _ in range(3)),
        )
        self.address, self.url = f"dicom://ORTHANC@127.0.0.1:{self.port}", f"http://127.0.0.1:{self.web_port}"
        self.addresses = {"dimse": self.address, "web": f"{self.url}/dicom-web"}
        self._session, self._process = requests.Session(), None
        self._session.trust_env, self._session.auth = (
            False,
            next(iter(settings.get("RegisteredUsers", {}).items()), None),
        )
        self.folder.mkdir(exist_ok=True)
        (self.folder / "count.lua").write_text(_COUNTING)
        usual = {
            **dict.fromkeys(("StorageDirectory", "IndexDirectory"), str(self.folder)),
            **{"DicomPort": self.port, "HttpPort": self.web_port, "DicomCheckCalledAet": True},
            **{
                "Plugins": [_PLUGIN],
                "LuaScripts": [str(self.folder / "count.lua")],
                "SyncStorageArea": False,
            },
            "DicomModalities": {"node": ["SONOSWITCH", "127.0.0.1", self.move_port]},
        }
        (self.folder / "orthanc.json").write_text(json.dumps(usual | settings))

    def __enter__(self):
        words = [program("/usr/sbin/Orthanc"), self.folder / "orthanc.json"]
        with (self.folder / "log").open("a") as log:
            self._process = subprocess.Popen(words, stderr=log, env=os.environ | {"TCP_NODELAY": "1"})
        wait_until(
            lambda: self._process.poll() is not None or all(map(is_listening, (self.port, self.web_port)))
        )
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    start, stop = __enter__, __exit__

    def ask(self, path, method="GET", **options):
        reply = self._session.request(method, self.url + path, timeout=120, **options)
        reply.raise_for_status()
        return reply

    def add(self, *files):
        for file in files:
            self.ask("/instances", "POST", data=Path(file).read_bytes())

    def instances(self):
        """Orthanc's id of each object that it holds, by the object's UID."""
        return {
            own["MainDicomTags"]["SOPInstanceUID"]: own["ID"] for own in self.ask("/instances?expand").json()
        }

    def receipts(self):
        """How often each object has been sent to it."""
        return Counter(re.findall(r"received ([\d.]+)", (self.folder / "log").read_text()))

    def empty(self):
        for study in self.ask("/studies").json():
            self.ask(f"/studies/{study}", "DELETE")


class Node:
    """`listen` in a process of its own. It is forked, which spares it the imports, and logs to `node.log`."""

    def __init__(self, **options):
        self.port = options.get("port") or free_port()
        self.options = {
            "port": self.port,
            "output_dir": "out",
            "allow": "SCANNER",
            "min_free_mb": 1,
        } | options

    def __enter__(self):
        self.pid = self.launch()
        wait_until(lambda: is_listening(self.port) or os.waitpid(self.pid, os.WNOHANG)[0])
        return self

    def __exit__(self, *_):
        self.stop()

    start = __enter__

    def launch(self):
        if pid := os.fork():
            return pid
        status = 1
        try:
            logging.basicConfig(filename="node.log", level="INFO", force=True)
            api.run("listen", **self.options)
            status = 0
        except BaseException:
            traceback.print_exc(file=sys.__stderr__)
        finally:
            os._exit(status)

    def stop(self, how=signal.SIGTERM):
        """Return its exit status."""
        pid, self.pid = self.pid, None
        if pid:
            os.kill(pid, how)
            return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        return None
