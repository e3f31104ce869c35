"""The studio serves only its own page, at its secret address."""

import http.client
import subprocess
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from sonoswitch.api import UserError
from tests.helpers import picture, program, save
from tests.studios import studio


def test_nothing_is_served_without_the_token_or_to_another_origin_or_name():
    save("scans/a.png", picture())
    with studio(dataset_dir="scans") as page:
        address = urlsplit(page.address)

        def status(path, method="GET", **headers):
            with closing(http.client.HTTPConnection(address.netloc)) as connection:
                connection.request(method, path, headers={n.replace("_", "-"): v for n, v in headers.items()})
                return connection.getresponse().status

        own, scans = address.path, f"{address.path}api/scans"
        assert address.hostname == "127.0.0.1"
        assert status(own) == status(scans, Origin=f"http://{address.netloc}") == 200
        assert status(scans, Host="localhost:9000") == 200  # As through an SSH tunnel.
        for path in ("/", "/api/scans", "/main.js", f"{own[:-2]}/", f"{own[:-1]}x/", "/%ff/"):
            assert status(path) == 403
        for host in ("studio.invalid", "127.0.0.1.invalid", "[", "studio.invalid@localhost"):
            assert status(scans, Host=host) in (400, 403)
        assert status(scans, Origin="http://127.0.0.1:1") == status(scans, Origin="null") == 403
        assert status(scans, Sec_Fetch_Site="same-site", Sec_Fetch_Dest="image") == 403
        for path in ("../app.py", "%2e%2e/app.py", "..%2fapp.py", f"/{Path('scans/a.png').absolute()}"):
            assert status(own + path) == 404
        assert status(f"{own}api/training", "POST", Content_Length=str(2**30)) == 413


def test_other_machines_are_served_only_over_tls():
    save("scans/a.png", picture())
    for options, cause in [
        ({"host": "192.0.2.1"}, "needs TLS"),
        ({"host": "0.0.0.0"}, "no name to open"),
        ({"tls_cert": "scans/a.png"}, "a certificate and its key"),
    ]:
        with pytest.raises(UserError, match=cause), studio(dataset_dir="scans", **options):
            pass
    words = "req -x509 -newkey ed25519 -nodes -keyout key.pem -out cert.pem -subj /CN=localhost -addext"
    subprocess.run([program("openssl"), *words.split(), "subjectAltName=DNS:localhost"], check=True)
    with studio(dataset_dir="scans", host="localhost", tls_cert="cert.pem", tls_key="key.pem") as page:
        page.session.verify = "cert.pem"
        assert page.address.startswith("https://localhost:")
        assert page.get("scans")[0]["name"] == "a.png"
