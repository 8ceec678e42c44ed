"""Tokens, TLS, and the checks that keep web pages out."""

import ssl
import subprocess
import time

import pytest
from support import Client, StartError
from support.service import process_status, quick_job, send_raw

FULL, READER = "full-c2VjcmV0", "reader-c2VjcmV0"


def test_tokens(make_daemon, tmp_path):
    tokens = tmp_path / "tokens"
    tokens.write_bytes(f"\ufeff# lab\r\n{FULL}\r\n\r\n{READER} read\r\n".encode())
    daemon = make_daemon(opencl=False, args=["--token-file", str(tokens)], token=FULL)
    job = daemon.run(quick_job())

    for token in (None, "wrong", FULL[:-1], f"{FULL}x", f"{READER} read", "#"):
        stranger = Client(daemon.url, token)
        for path in ("/v1/jobs", "/metrics", "/openapi.json", "/v1/events", "/no-such-route"):
            response = stranger.request("GET", path)
            response.expect(401)
            assert response.headers["WWW-Authenticate"].startswith("Bearer")
        stranger.request("PUT", "/v1/files/x", bytes(4 << 20)).expect(401)
        stranger.get("/healthz")
        assert stranger.request("GET", "/").status != 401

    reader = Client(daemon.url, READER)
    assert reader.job(job) == job
    assert reader.get("/v1/daemon")["read_only"]
    for path, operations in reader.get("/openapi.json")["paths"].items():
        for method in operations.keys() - {"get"}:
            refusal = reader.request(method.upper(), path.format(id=1, name="x"), {})
            assert "read-only" in refusal.expect(403)["detail"]
    assert "c2VjcmV0" not in daemon.log


@pytest.mark.parametrize(
    ("content", "words"), [("", "no token"), (f"{FULL}\n{READER} raed\n", "line 2")]
)
def test_a_bad_token_file_is_refused(make_daemon, tmp_path, content, words):
    (tmp_path / "tokens").write_text(content)
    with pytest.raises(StartError, match=words) as refusal:
        make_daemon(config={"token_file": tmp_path / "tokens"})
    assert "c2VjcmV0" not in refusal.value.log


def test_listening_beyond_loopback_needs_tokens_or_a_waiver(make_daemon, tmp_path):
    # In a network namespace of its own, where nothing can reach it.
    prefix = ["unshare", "--map-root-user", "--net"]
    if subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip("cannot make a network namespace")
    options = {"opencl": False, "prefix": prefix, "args": ["--listen", "0.0.0.0:0"]}
    with pytest.raises(StartError, match="--token-file"):
        make_daemon(**options)
    (tmp_path / "tokens").write_text(FULL)
    for config in ({"allow_unauthenticated": True}, {"token_file": tmp_path / "tokens"}):
        assert make_daemon(config=config, **options).url.startswith("http://0.0.0.0:")


def test_another_origin_or_host_is_refused(daemon):
    port = daemon.address[1]
    for headers in [
        {"Origin": "http://other.example"},
        {"Origin": "null"},
        {"Origin": f"http://127.0.0.1:{port + 1}"},
        {"Host": f"other.example:{port}", "Origin": f"http://other.example:{port}"},
        {"Host": "localhost.other.example"},
    ]:
        daemon.request("POST", "/v1/jobs", quick_job(), headers).expect(403)
        daemon.request("OPTIONS", "/v1/jobs", headers=headers).expect(403)
    for headers in [{"Origin": daemon.url}, {"Host": f"localhost:{port}"}, {"Host": "[::1]:1"}]:
        daemon.request("GET", "/v1/daemon", headers=headers).expect(200)


def test_another_site_cannot_make_a_browser_start_work(daemon):
    image = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"}
    frame = {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe", "Accept": "text/html"}
    plain_image = {"Referer": "http://other.example/page", "Accept": "image/*"}
    links = [image | {"Sec-Fetch-Dest": "document"}, plain_image | {"Accept": "text/html"}]
    own = [{"Sec-Fetch-Site": "none"}, {"Sec-Fetch-Site": "same-origin"}, {"Referer": daemon.url}]
    paths = ["/v1/backup", "/v1/models/lenet", "/"]
    for cases, statuses in [
        ([image, frame, plain_image], [403, 403, 200]),
        (links, [403, 200, 200]),
        (own, [200, 200, 200]),
    ]:
        for headers in cases:
            assert [daemon.request("GET", path, None, headers).status for path in paths] == statuses


def test_origins_and_hosts_can_be_allowed(make_daemon):
    config = {"allowed_origins": ["https://a.example", "https://b.example/"]}
    daemon = make_daemon(opencl=False, config={**config, "allowed_hosts": "board.example"})
    origin = {"Origin": "https://b.example"}
    preflight = daemon.request("OPTIONS", "/v1/jobs", headers=origin)
    assert preflight.status == 204
    assert "Authorization" in preflight.headers["Access-Control-Allow-Headers"]
    for body, status in [(quick_job(), 202), ({}, 422)]:
        response = daemon.request("POST", "/v1/jobs", body, origin)
        response.expect(status)
        assert response.headers["Access-Control-Allow-Origin"] == "https://b.example"
    daemon.request("GET", "/v1/jobs", headers={"Origin": "https://b.example.org"}).expect(403)
    embedded = {"Sec-Fetch-Site": "cross-site", "Referer": "https://a.example/page"}
    daemon.request("GET", "/v1/jobs", headers=embedded).expect(200)
    daemon.request("GET", "/v1/jobs", headers={"Host": "board.example:80"}).expect(200)


def test_tls(make_daemon, tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
    subprocess.run([*command.split(), *names], check=True, capture_output=True)
    daemon = make_daemon(opencl=False, config={"tls_certificate": certificate, "tls_key": key})
    assert daemon.url.startswith("https://")
    daemon.tls = ssl.create_default_context(cafile=certificate)
    daemon.run(quick_job())
    daemon.upload("big", content := bytes(range(256)) * 4096)
    assert daemon.request("GET", "/v1/files/big").body == content

    # Half a handshake must not keep the loop awake.
    with send_raw(daemon, b"\x16\x03\x01"):
        daemon.get("/healthz")
        states = [process_status(daemon.pid)["State"][0] for _ in range(20) if not time.sleep(0.05)]
        assert "S" in states[10:]

    with pytest.raises(StartError, match="PEM certificate and its key"):
        make_daemon(config={"tls_certificate": key, "tls_key": certificate})
