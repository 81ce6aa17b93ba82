"""Refusals, retries, tokens, redirects, TLS and proxies."""

import subprocess
import time

import pytest

MODEL = "owner/repo"
WEIGHTS = "model.safetensors"
TOKEN = "hf_secret"


def answer(status, body=b"", **headers):
    return lambda request: request.reply(status, body, headers)


def redirect(url):
    return lambda request: request.reply(302, b"moved", {"Location": url + request.path})


def tokens(server):
    return {request.headers["Authorization"] for request in server.seen}


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=mock"
    command += " -addext subjectAltName=IP:127.0.0.1 -out hub.pem -keyout hub.key"
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    subprocess.run(["openssl", "rehash", folder], check=True, capture_output=True)
    return folder / "hub.pem", folder / "hub.key"


@pytest.mark.parametrize("name", ["api", "config.json"])
@pytest.mark.parametrize(
    ("status", "token", "advice"),
    [(401, "", "set HF_TOKEN"), (401, TOKEN, "valid token"), (403, TOKEN, "terms"), (404, "", "check the name")],
)
def test_a_refusal_says_what_to_do(store, hub, name, status, token, advice):
    hub.faults[name] = [answer(status, TOKEN.encode())]
    message = store.error("resolve", MODEL, HF_TOKEN=token)
    assert all(part in message for part in (MODEL, f"HTTP {status}", advice))
    assert TOKEN not in message
    assert store.entries() == {}


def test_server_errors_are_retried(store, hub):
    hub.faults = {"tree": [answer(502, b"oops")], WEIGHTS: [answer(500, b"oops")]}
    assert (store.path("source", MODEL) / WEIGHTS).read_bytes() == hub.files[WEIGHTS]


def test_a_mirror_that_lists_only_a_branch_will_do(store, hub):
    hub.branch = "main"
    assert (store.path("source", MODEL) / WEIGHTS).read_bytes() == hub.files[WEIGHTS]


def test_retries_end(store, hub):
    hub.faults["api"] = [answer(500)] * 10
    assert "HTTP 500" in store.error("source", MODEL)
    assert len(hub.seen) == 4


def test_retry_after_is_obeyed_if_short(store, hub):
    hub.faults["api"] = [answer(429, **{"Retry-After": seconds}) for seconds in (1, 3600)]
    start = time.monotonic()
    assert "HTTP 429" in store.error("source", MODEL)
    assert time.monotonic() - start >= 1


def test_a_stalled_request_is_made_again(store, hub):
    hub.faults[WEIGHTS] = [lambda request: request.stall()]
    store.run("source", MODEL, HF_HUB_DOWNLOAD_TIMEOUT="1")
    assert len(hub.ranges(WEIGHTS)) == 2


@pytest.mark.parametrize(
    ("name", "body", "cause"),
    [("api", b"<html>\n", "not valid JSON"), ("api", b'{"sha": "../x"}', "commit"), ("tree", b"{}", "not a list")],
)
def test_a_reply_that_is_not_the_hubs(store, hub, name, body, cause):
    hub.faults[name] = [answer(200, body)]
    assert cause in store.error("source", MODEL)


def test_the_token_stays_with_the_hub(store, hub, start_hub):
    cdn = start_hub()
    hub.link_url = cdn.url
    hub.faults = {WEIGHTS: [redirect(cdn.url)] * 2, "config.json": [redirect("")]}
    cdn.faults[WEIGHTS] = [lambda request: request.send_file(stop_after=1000)]
    source = store.path("source", MODEL, HF_TOKEN=f"{TOKEN}\n", HF_ENDPOINT=f"{hub.url}/")
    assert (source / WEIGHTS).read_bytes() == hub.files[WEIGHTS]
    assert tokens(hub) == {f"Bearer {TOKEN}"}
    assert tokens(cdn) == {None}
    assert [request.headers["Range"] for request in cdn.seen] == [None, "bytes=1000-"]


def test_a_refusal_by_the_cdn_is_not_blamed_on_the_token(store, hub, start_hub):
    cdn = start_hub()
    hub.faults[WEIGHTS], cdn.faults[WEIGHTS] = [redirect(cdn.url)], [answer(403)]
    assert "allows that host" in store.error("source", MODEL)


def test_bad_redirects(store, hub):
    hub.faults["api"] = [redirect(f"file://{store.folder}")] + [redirect("")] * 20
    assert "not HTTPS" in store.error("source", MODEL)
    assert "redirects more than" in store.error("source", MODEL)


def test_bad_settings(store, hub):
    assert "HF_ENDPOINT must" in store.error("source", MODEL, HF_ENDPOINT=hub.url.removeprefix("http://"))
    message = store.error("source", MODEL, HF_TOKEN=f"{TOKEN}\r\nX: y")
    assert "HF_TOKEN has" in message
    assert TOKEN not in message
    assert not hub.seen


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"])
def test_tls_is_verified(store, start_hub, certificate, variable):
    secure = start_hub(certificate)
    assert "is not trusted" in store.error("source", MODEL, HF_ENDPOINT=secure.url)
    assert not secure.seen
    trusted = certificate[0].parent if variable == "SSL_CERT_DIR" else certificate[0]
    assert store.path("source", MODEL, HF_ENDPOINT=secure.url, **{variable: trusted}).is_dir()


def test_https_is_never_downgraded(store, hub, start_hub, certificate):
    secure = start_hub(certificate)
    secure.faults[WEIGHTS] = [redirect(hub.url)]
    assert "not HTTPS" in store.error("source", MODEL, HF_ENDPOINT=secure.url, SSL_CERT_FILE=certificate[0])
    assert not hub.seen


def test_proxy_variables(store, hub, start_hub):
    proxy = start_hub()
    store.run("source", MODEL, http_proxy=proxy.url)
    assert not hub.seen
    assert proxy.seen[0].target.startswith(hub.url)
    store.run("source", "owner/other", http_proxy=proxy.url, no_proxy="127.0.0.1")
    assert hub.seen


def test_a_proxy_that_refuses_the_tunnel(store, start_hub, certificate):
    secure, proxy = start_hub(certificate), start_hub()
    proxy.RequestHandlerClass = type("Refusing", (proxy.RequestHandlerClass,), {"do_CONNECT": answer(407)})
    assert "proxy refuses" in store.error("source", MODEL, HF_ENDPOINT=secure.url, HTTPS_PROXY=proxy.url)


def test_only_downloads_need_libcurl(store):
    kept = store.run("resolve", MODEL)
    for name in ("libcurl.so.4", "libcurl-gnutls.so.4", "libcrypto.so.3"):
        (store.folder / name).touch()
    assert store.run("resolve", MODEL, LD_LIBRARY_PATH=store.folder) == kept
    assert "this needs libcurl" in store.error("resolve", "owner/other", LD_LIBRARY_PATH=store.folder)
