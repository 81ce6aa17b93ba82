"""A cloud on loopback that follows a script, and runtimes that are pointed at it."""

import json
import runpy
import ssl
import subprocess
import threading
from collections import namedtuple
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

ONE_PIXEL = (
    "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="
)
Seen = namedtuple("Seen", "path headers body port")


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        is_json = self.headers["Content-Type"] == "application/json"
        self.server.seen.append(
            Seen(self.path, self.headers, json.loads(body) if is_json else body, self.client_address[1])
        )
        script = self.server.script
        status, headers, pieces = script.pop(0) if len(script) > 1 else script[0]
        with suppress(OSError):
            if status is None:
                self.server.closing.wait()
                return
            self.send_response(status)
            for name, value in (headers | {"Transfer-Encoding": "chunked"}).items():
                self.send_header(name, value)
            self.end_headers()
            self.send_pieces(pieces)

    def send_pieces(self, pieces):
        """Text or bytes are sent, a number is a pause in seconds, and None drops the connection."""
        for piece in pieces:
            if piece is None or (isinstance(piece, float) and self.server.closing.wait(piece)):
                self.close_connection = True
                return
            if not isinstance(piece, float):
                data = piece if isinstance(piece, bytes) else piece.encode()
                self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *_):
        pass


class Cloud(ThreadingHTTPServer):
    """Gives the replies of `script` in turn, and then the last one again. Each is a status, headers and pieces."""

    TEXT = "Él dijo: sí."
    DONE = "data: [DONE]\n\n"

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*tls)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}/v1"
        self.script, self.seen, self.closing = [self.answer()], [], threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    @staticmethod
    def event(finish_reason=None, **delta):
        chunk = {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}
        return f"data: {json.dumps(chunk, ensure_ascii=False)}\n\n"

    @staticmethod
    def stream(*pieces):
        return 200, {"Content-Type": "text/event-stream"}, pieces

    @staticmethod
    def refusal(status, headers=None, **error):
        return status, headers or {}, [json.dumps({"error": {"message": "Not now."} | error})]

    def answer(self):
        usage = 'data: {"choices": [], "usage": {"prompt_tokens": 11, "completion_tokens": 7}}\n\n'
        words = [self.event(content=part) for part in (self.TEXT[:8], self.TEXT[8:])]
        return self.stream(self.event(role="assistant", content=None), *words, self.event("stop"), usage, self.DONE)

    def handle_error(self, *_):
        """A client that hangs up is no fault."""

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()


@pytest.fixture
def cloud():
    server = Cloud()
    yield server
    server.close()


@pytest.fixture
def other_cloud():
    server = Cloud()
    yield server
    server.close()


@pytest.fixture(scope="session")
def self_signed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    command += " -addext subjectAltName=IP:127.0.0.1 -keyout key -out certificate"
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder / "certificate", folder / "key"


@pytest.fixture
def tls_cloud(self_signed):
    server = Cloud(self_signed)
    yield server
    server.close()


class App:
    """A session of the tiny model in a runtime with these router options. `shown` is what its stream has brought."""

    def __init__(self, api, model, router):
        self.api, self.shown = api, []
        options = {"home": str(api.home), "threads": 1, "router": router}
        self.runtime = api.runtime = api.make("runtime_create", options, api.callback, None)
        self.session = api.session(model)

    def ask(self, content="Hi", on_text=None, streams=True, **request):
        self.shown = []
        request = {"messages": [{"role": "user", "content": content}], "max_tokens": 8} | request
        on_text = on_text or (lambda text: self.shown.append(text.decode()))
        return self.api.complete(self.session, on_text if streams else None, **request)


@pytest.fixture
def api(build, pytestconfig, tmp_path):
    root = pytestconfig.rootpath
    header = (root / "sdk/include/nopal/nopal.h").read_text()
    api = runpy.run_path(root / "tests/sdk/c/conftest.py")["Api"](
        build.resolve() / "lib/libnopal.so", header, tmp_path / "home"
    )
    yield api
    while api.handles:
        api.free(api.handles[0][1])


@pytest.fixture
def make_app(api, tiny, cloud):
    """By default it is in hybrid mode, with a threshold that no answer reaches."""

    def make(endpoint=None, **policy):
        endpoint = {"base_url": cloud.url, "model": "large", "timeout_ms": 600_000} | (endpoint or {})
        return App(api, tiny, {"mode": "hybrid", "threshold": 1, "cloud": endpoint} | policy)

    return make


@pytest.fixture
def configure(nopal, cloud):
    """Gives the command a configuration, with these lines in [router]."""

    def write(*lines):
        text = "\n".join(
            [
                "[runtime]",
                "threads = 1",
                "[router]",
                *lines,
                "[router.cloud]",
                f"base_url = '{cloud.url}'",
                "model = 'large'",
            ]
        )
        nopal.environment["NOPAL_CONFIG"] = str(nopal.write("nopal.toml", text))

    return write
