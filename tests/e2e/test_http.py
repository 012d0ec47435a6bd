"""No client of the dashboard or of the metrics port can take more than its share."""

import contextlib
import http.client
import json
import socket
import ssl
import subprocess
from urllib.parse import urlsplit

import pytest
from support.api import Server
from support.programs import free_port

# Far more than the sockets' buffers hold, so that all of it is sent only if the server reads it.
FLOOD_BYTES = 64 << 20


class Site:
    """`request` is a method and a path that it answers with 200."""

    def __init__(self, port, secret, *request):
        self.port, self.secret, self.request = port, secret, request

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), timeout=20)

    def ask(self):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=8)) as connection:
            connection.request(*self.request, headers={"Authorization": f"Bearer {self.secret}"})
            return connection.getresponse().status

    def head(self):
        return f"POST {self.request[1]} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {self.secret}\r\n".encode()


@pytest.fixture(params=["dashboard", "metrics"])
def site(request, lab):
    port = free_port()
    server = Server(lab, "--metrics", f"127.0.0.1:{port}")
    if request.param == "metrics":
        return Site(port, server.api("Admin.CreateToken", name="scraper", role="VIEWER").token, "GET", "/metrics")
    ui = lab.start("flyball", "ui", "--no-browser", "--json", stdout=subprocess.PIPE)
    url = urlsplit(json.loads(ui.stdout.readline())["url"])
    return Site(url.port, url.fragment.removeprefix("secret="), "POST", "/api/Rigs/List", "{}")


@pytest.mark.parametrize(
    ("opening", "piece"),
    [
        pytest.param(b"", b"X-More: " + b"a" * 1000 + b"\r\n", id="headers"),
        pytest.param(b"X-More: ", b"a" * 1000, id="one header"),
        pytest.param(b"Transfer-Encoding: chunked\r\n\r\n", b"400\r\n" + b"a" * 1024 + b"\r\n", id="chunks"),
        pytest.param(b"Content-Length: 9000000000\r\n\r\n", b"a" * 1000, id="body"),
    ],
)
def test_an_endless_request_is_cut_off(site, opening, piece):
    with site.connect() as line, pytest.raises(ConnectionError):
        line.sendall(site.head() + opening + piece * (FLOOD_BYTES // len(piece)))
    assert site.ask() == 200


@pytest.mark.parametrize("sent", [b"", b"GET / HTTP/1.1\r\nHost: "], ids=["silent", "half sent"])
def test_idle_connections_keep_nobody_out(site, sent):
    with contextlib.ExitStack() as stack:
        idle = [stack.enter_context(site.connect()) for _ in range(300)]
        for line in idle[-100:]:
            line.sendall(sent)
        assert site.ask() == 200
        assert idle[0].recv(1) == b""


def test_metrics_use_tls_on_an_address_that_is_not_known_to_be_loopback(lab):
    lab.run("server", "init", "--host", "localhost")
    port = free_port()
    token = Server(lab, "--metrics", f"127.1:{port}").api("Admin.CreateToken", name="scraper", role="VIEWER").token
    trust = ssl.create_default_context(cafile=lab.home / "tls/ca.pem")
    with contextlib.closing(http.client.HTTPSConnection("127.0.0.1", port, timeout=20, context=trust)) as connection:
        connection.request("GET", "/metrics", headers={"Authorization": f"Bearer {token}"})
        assert b"flyball_database_bytes" in connection.getresponse().read()
