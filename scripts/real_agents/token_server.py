"""A stand-in for Claude's and Codex's sign-in servers, where two agents race to use one refresh token."""

import base64
import contextlib
import json
import ssl
import subprocess
import threading
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from script import Json
from settings import DUMMY_KEY

OLD_REFRESH_TOKEN: str = "old-refresh"
NEW_REFRESH_TOKEN: str = "new-refresh"
# Claude's address cannot be changed, so the server also acts as the worker's proxy, with a certificate for this name.
CLAUDE_HOST: str = "platform.claude.com"


def web_token(expires: float, signature: str) -> str:
    claims = {"exp": int(expires), "https://api.openai.com/auth": {"chatgpt_account_id": "account"}}
    return f"e30.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip('=')}.{signature}"


def expired_login(preset: str) -> tuple[str, Json]:
    """Its path in the home, and its contents."""
    token = web_token(1, "expired")
    if preset == "claude":
        oauth = {"accessToken": token, "refreshToken": OLD_REFRESH_TOKEN, "expiresAt": 1, "scopes": ["user:inference"]}
        return ".claude/.credentials.json", {"claudeAiOauth": oauth}
    tokens = {"id_token": token, "access_token": token, "refresh_token": OLD_REFRESH_TOKEN, "account_id": "account"}
    return ".codex/auth.json", {"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": "2020-01-01T00:00:00Z"}


class TokenServer(ThreadingHTTPServer):
    """The first refresh wins, but is answered only after another has been refused."""

    def __init__(self, folder: Path) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.has_refused: threading.Event = threading.Event()
        self._is_used = threading.Lock()
        certificate, key = folder / "certificate.pem", folder / "key.pem"
        names = ["-subj", f"/CN={CLAUDE_HOST}", "-addext", f"subjectAltName=DNS:{CLAUDE_HOST}"]
        files = ["-out", str(certificate), "-keyout", str(key)]
        command = ["openssl", "req", "-x509", "-noenc", "-newkey", "rsa", *names, *files]
        subprocess.run(command, capture_output=True, check=True)
        self.certificate: str = certificate.read_text()
        self.tls: ssl.SSLContext = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(certificate, key)
        self.url: str = f"http://127.0.0.1:{self.server_port}"

    @contextlib.contextmanager
    def serving(self) -> Iterator[None]:
        threading.Thread(target=self.serve_forever, daemon=True).start()
        with self:
            try:
                yield
            finally:
                self.shutdown()

    def refresh(self, request: str) -> tuple[int, Json]:
        if OLD_REFRESH_TOKEN in request:
            if not self._is_used.acquire(blocking=False):
                self.has_refused.set()
                # Codex's client id.
                if '"app_' in request:
                    return 401, {"error": {"code": "refresh_token_reused"}}
                return 400, {"error": "invalid_grant"}
            self.has_refused.wait(20)
            # Time for the loser to give up before the winner's login can reach it.
            time.sleep(3)
        token = web_token(time.time() + 86_400, DUMMY_KEY)
        tokens = {"id_token": token, "access_token": token, "refresh_token": NEW_REFRESH_TOKEN}
        return 200, {**tokens, "expires_in": 86_400, "scope": "user:inference"}


class _Handler(BaseHTTPRequestHandler):
    server: TokenServer

    def do_CONNECT(self) -> None:
        if self.path != f"{CLAUDE_HOST}:443":
            return self.send_error(404)
        self.send_response(200)
        self.end_headers()
        with contextlib.suppress(OSError), self.server.tls.wrap_socket(self.connection, server_side=True) as secure:
            _Handler(secure, self.client_address, self.server)

    def do_POST(self) -> None:
        status, answer = self.server.refresh(self.rfile.read(int(self.headers["Content-Length"])).decode())
        body = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass
