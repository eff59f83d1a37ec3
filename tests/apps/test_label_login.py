"""The server on a network, behind MONAI Label's login. The network is the test's own island."""

import base64
import json
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import jwt
import requests
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from monailabel.client import MONAILabelClient

from tests.apps.hosts import line, running
from tests.runs.helpers import write_scans

ADDRESS = "192.0.2.1"


def token(key, *roles):
    claims = {"preferred_username": "ann", "realm_access": {"roles": roles}}
    return {"access_token": jwt.encode(claims, key, "RS256"), "token_type": "Bearer"}


def keycloak(key):
    """A stand-in that gives the realm's key, and a user's token to anyone."""
    public = key.public_key().public_bytes(
        serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
    )
    realm = {"public_key": base64.b64encode(public).decode()}

    class Realm(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("content-length", 0)))
            self.send_response(200)
            self.end_headers()
            answer = realm | token(key, "monailabel-user")
            self.wfile.write(
                json.dumps(answer | {"token_endpoint": "http://127.0.0.1:8080"}).encode()
            )

        do_POST = do_GET

    return HTTPServer(("127.0.0.1", 8080), Realm)


def test_another_machine_needs_a_token_of_the_realm(work, island, monkeypatch):
    write_scans(work / "studies", ["a"])
    subprocess.run(["ip", "address", "add", ADDRESS, "dev", "lo"], check=True)
    key, other = (rsa.generate_private_key(65537, 2048) for _ in range(2))
    for setting in line("serve", "export MONAI_LABEL_AUTH").split()[1:]:
        monkeypatch.setenv(
            *setting.replace("https://login.example.org", "http://127.0.0.1:8080").split("=")
        )
    url = f"http://{ADDRESS}:8000"

    def status(given, host=ADDRESS):
        headers = {"Authorization": f"Bearer {given['access_token']}", "Host": host}
        return requests.get(f"{url}/datastore/image?image=a", headers=headers).status_code

    with keycloak(key) as realm, running(line("serve", "monai-ccv serve"), 8000):
        threading.Thread(target=realm.serve_forever, daemon=True).start()
        client = MONAILabelClient(url)
        assert client.auth_enabled() and requests.get(f"{url}/info/").status_code == 401
        given = client.auth_token("ann", "password")
        client.update_auth(given)
        assert client.info()["datastore"]["total"] == 1
        assert [status(given, host) for host in ("ccv.example.org", "other.example")] == [200, 403]
        assert status(token(other, "monailabel-user")) == 401
        assert status(token(key)) == 403
        realm.shutdown()
