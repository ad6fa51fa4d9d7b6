"""Fetching pages for a model.

- Fetching takes `http` and `https` only, and stops at five redirects, 20 seconds in all, or 2 MB after
  decompression.
- It refuses loopback, private, link-local and multicast addresses, and IPv6 forms that wrap an IPv4 address.
  Each redirect is checked, and the connection goes to the very address that passed.
- It ignores proxy variables, since a proxy would look the name up again. It therefore does not work on nodes
  that reach the web only through a proxy.
- It cannot tell that a public address belongs to your institution. A page that trusts your network's
  addresses is open to the model.
"""

import gzip
import shutil
import ssl
import subprocess
import time
from dataclasses import replace
from ipaddress import IPv6Address

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prefladder.experiments.freeform.tools import fetch
from prefladder.experiments.freeform.tools.fetch import Fetcher
from prefladder.experiments.freeform.tools.search import WebError

PRIVATE = [
    *("127.0.0.1", "127.9.9.9", "0.0.0.0", "10.0.0.1", "172.16.0.1", "192.168.1.1", "169.254.169.254"),
    *("100.64.0.1", "192.0.0.192", "168.63.129.16", "198.18.0.1", "224.0.0.1", "255.255.255.255"),
    *("::", "::1", "fe80::1", "fe80::1%eth0", "fc00::1", "fec0::1", "ff02::1", "ff0e::1", "2001::1"),
]
NAMES = {"site.test": ["127.0.0.1"], "other.test": ["127.0.0.1"], "inside.test": ["10.0.0.1", "::1"]}


@pytest.fixture
def fetcher():
    """Treats the test's server as the only public address."""
    return Fetcher(lambda host: NAMES.get(host) or fetch.resolve(host), "127.0.0.1".__eq__)


@pytest.fixture
def site(server):
    return f"http://site.test:{server.server_port}"


@pytest.mark.parametrize("address", PRIVATE)
def test_private_address_values_are_refused(address):
    assert not fetch.is_public(address)


@pytest.mark.parametrize("address", ["93.184.215.14", "172.32.0.1", "2606:4700::1"])
def test_public_address_values_are_allowed(address):
    assert fetch.is_public(address)


@settings(derandomize=True, deadline=None)
@given(st.ip_addresses(v=4))
def test_an_ipv4_address_wrapped_in_ipv6_is_refused(address):
    six_to_four = IPv6Address(0x2002 << 112 | int(address) << 80)
    for wrapped in (f"::ffff:{address}", f"::{address}", f"64:ff9b::{address}", str(six_to_four)):
        assert not fetch.is_public(wrapped)


@pytest.mark.parametrize(
    "host", ["127.0.0.1", "127.1", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]", "site.test@127.0.0.1"]
)
def test_by_default_no_spelling_of_the_server_is_fetched(server, host):
    with pytest.raises(WebError, match="not a public address"):
        Fetcher().text_of(f"http://{host}:{server.server_port}/")
    assert server.connections == []


def test_a_name_that_resolves_to_loopback_is_refused(server, site):
    with pytest.raises(WebError, match="not a public address"):
        Fetcher(resolve=NAMES.get).text_of(site)
    assert server.connections == []


@pytest.mark.parametrize(
    "url", ["file:///a", "ftp://site.test/", "site.test", "http://", "http://[", "http://site.test:99999/"]
)
def test_only_web_addresses_are_fetched(server, fetcher, url):
    with pytest.raises(WebError):
        fetcher.text_of(url)
    assert server.connections == []


def test_a_page_gives_its_main_text(server, site, fetcher):
    prose = "The café by the harbour opens at dawn, when the boats come in. " * 8
    page = f"<html><body><script>track()</script><article><p>{prose}</p></article></body></html>"
    server.serve("/a", page.encode("latin-1"), content_type="text/html; charset=iso-8859-1")
    assert fetcher.text_of(f"{site}/a?b=c") == prose.strip()
    [(path, headers)] = server.requests
    assert (path, headers["host"]) == ("/a?b=c", site.removeprefix("http://"))


def test_the_connection_is_to_the_address_that_was_checked(server, site, fetcher):
    answers = iter([["10.0.0.1", "127.0.0.1"], ["10.0.0.1"]])
    server.serve("/", b"here")
    assert replace(fetcher, resolve=lambda _: next(answers)).text_of(site) == "here"
    assert server.connections == [server.server_address]


def test_an_unreachable_address_gives_way_to_the_next(server, site):
    server.serve("/", b"here")
    assert Fetcher(lambda _: ["127.0.0.2", "127.0.0.1"], lambda _: True).text_of(site) == "here"


def test_proxies_in_the_environment_are_ignored(server, site, fetcher, monkeypatch):
    monkeypatch.setenv("http_proxy", server.url)
    monkeypatch.setenv("no_proxy", "")
    server.serve("/", b"direct")
    assert fetcher.text_of(site) == "direct"
    # A proxy would have been asked for the whole address.
    assert [path for path, _ in server.requests] == ["/"]


def test_redirects_are_followed_by_name(server, site, fetcher):
    server.serve("/", status=302, location=f"//other.test:{server.server_port}/a")
    server.serve("/a", status=301, location="b")
    server.serve("/b", b"arrived")
    assert fetcher.text_of(site) == "arrived"
    assert server.requests[-1][1]["host"].startswith("other.test")


@pytest.mark.parametrize("target", ["http://inside.test/", "http://[::ffff:127.0.0.1]/", "ftp://site.test/"])
def test_a_redirect_is_checked_like_the_first_address(server, site, fetcher, target):
    server.serve("/", status=302, location=target)
    with pytest.raises(WebError, match=r"not a public address|begins with http"):
        fetcher.text_of(site)
    assert server.connections == [server.server_address]


@pytest.mark.parametrize(
    ("answer", "told"),
    [
        ({"status": 302, "location": "/"}, "too many times"),
        ({"status": 404}, "status 404"),
        ({"content_type": "application/pdf"}, "not text"),
        ({"content_type": "text/html"}, "no readable text"),
        ({"content_encoding": "br"}, "compressed"),
        ({"body": b"not gzip", "content_encoding": "gzip"}, "could not be fetched"),
    ],
)
def test_a_page_that_cannot_be_read_says_why(server, site, fetcher, answer, told):
    server.serve("/", **answer)
    with pytest.raises(WebError, match=told):
        fetcher.text_of(site)


def test_size_is_capped_after_decompression(server, site, fetcher):
    server.serve("/", gzip.compress(b"a" * 5_000_000), content_encoding="gzip")
    assert replace(fetcher, most_bytes=100_000).text_of(site) == "a" * 100_000


def endless(start, piece, pause):
    def route(handler):
        handler.wfile.write(start)
        while True:
            handler.wfile.write(piece)
            time.sleep(pause)

    return route


def test_an_endless_page_is_cut_off(server, site, fetcher):
    server.routes["/"] = endless(b"HTTP/1.0 200 OK\r\nContent-Type: text/plain\r\n\r\n", b"a" * 65536, 0)
    assert fetcher.text_of(site) == "a" * 2_000_000


@pytest.mark.parametrize("start", [b"HTTP/1.0 200 OK\r\n\r\n", b"HTTP/1.0 200 OK\r\nHeader: "])
def test_a_dripping_server_meets_the_deadline(server, site, fetcher, start):
    server.routes["/"] = endless(start, b"a", 0.02)
    with pytest.raises(WebError, match=r"within 0\.5 seconds"):
        replace(fetcher, seconds=0.5).text_of(site)


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_the_certificate_is_checked_against_the_name(server, fetcher, tmp_path, monkeypatch):
    make = "openssl req -x509 -newkey ed25519 -nodes -keyout key -out cert -subj /CN=site.test -addext"
    subprocess.run([*make.split(), "subjectAltName=DNS:site.test"], cwd=tmp_path, check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    server.socket = context.wrap_socket(server.socket, server_side=True)
    trusted = ssl.create_default_context(cafile=tmp_path / "cert")
    monkeypatch.setattr("prefladder.experiments.freeform.tools.fetch._certificates", lambda: trusted)
    server.serve("/", b"private")
    assert fetcher.text_of(f"https://site.test:{server.server_port}") == "private"
    with pytest.raises(WebError, match="mismatch"):
        fetcher.text_of(f"https://other.test:{server.server_port}")
