"""A studio in a thread of the test's own process, and a client that speaks to it as the page does."""

import base64
import logging
import queue
import re
import threading
import zlib
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import numpy as np
import requests
import uvicorn

from sonoswitch import api


class RefusedError(Exception):
    pass


def packed(mask):
    return base64.b64encode(zlib.compress(np.asarray(mask, np.uint8).tobytes())).decode()


def unpacked(drawing, shape):
    return np.frombuffer(zlib.decompress(base64.b64decode(drawing["mask"])), np.uint8).reshape(shape)


class Client:
    def __init__(self, address):
        self.address, self.session = address, requests.Session()
        self.session.trust_env = False

    def send(self, method, path, **body):
        response = self.session.request(method, f"{self.address}api/{path}", json=body)
        if not response.ok:
            raise RefusedError(f"{response.status_code} {response.json()['error']}")
        return response.json()

    def get(self, path):
        return self.send("GET", path)

    def view(self, name, query="", shelf="scans"):
        (key,) = [item["key"] for item in self.get(shelf) if item["name"] == name]
        return self.get(f"{shelf}/{key}?{query}")

    def save(self, view, mask=None, **options):
        change = {"mask": None if mask is None else packed(mask), "seen": view["revision"], **options}
        return self.send("PUT", f"scans/{view['key']}/{view['frame']}", **change)

    def decide(self, name, decision, **options):
        view = self.view(name, shelf="results")
        choice = {"decision": decision, "person": "Reviewer A", "seen": view["revision"]} | options
        return self.send("PUT", f"results/{view['key']}", **choice)


@contextmanager
def studio(**options):
    """Unless it is given weights, it has no outliner, and downloads none."""
    said, servers, logger = queue.Queue(), [], logging.getLogger("sonoswitch.scripts.studio.server")
    usual = {"weights_dir": Path.cwd(), "tracking_uri": "none", "model": "none", "device": "cpu"}

    class Stoppable(uvicorn.Server):
        def run(self, sockets):
            servers.append(self)
            said.put(info.call_args.args[1])
            super().run(sockets)

    def serve():
        try:
            api.run("studio", **usual | options)
        except Exception as error:
            said.put(error)

    with mock.patch.object(uvicorn, "Server", Stoppable), mock.patch.object(logger, "info") as info:
        (thread := threading.Thread(target=serve)).start()
        address = said.get(timeout=200)
    if isinstance(address, Exception):
        raise address
    assert re.fullmatch(r"https?://[\w.]+:\d+/[\w-]{32}/", address)
    client = Client(address)
    try:
        yield client
    finally:
        client.session.close()
        servers[0].should_exit = True
        thread.join()
