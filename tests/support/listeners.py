"""A mail server and a webhook on loopback, for Apprise to deliver to."""

import email
import email.policy
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller

from tieout.demo.servers import free_port

TOKEN = "a-token-that-is-the-secret-of-the-hook"


class Listeners(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Hook)
        self.posts, self.mails, self.refuses, self.smtp_port = [], [], lambda body: False, free_port()
        self.hook = f"json://127.0.0.1:{self.server_port}/{TOKEN}"
        self.smtp = f"mailto://127.0.0.1:{self.smtp_port}?from=tieout@example.com&to=desk@example.com&format=text"

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        self.mails.append({"title": message["Subject"], "message": message.get_body().get_content().strip()})
        return "250 OK"


class _Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.posts += [] if (refused := self.server.refuses(body)) else [body]
        self.send_response(503 if refused else 200)
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def listening():
    with Listeners() as servers:
        threading.Thread(target=servers.serve_forever, args=(0.02,), daemon=True).start()
        smtp = Controller(servers, hostname="127.0.0.1", port=servers.smtp_port, server_hostname="localhost")
        smtp.start()
        yield servers
        smtp.stop()
        servers.shutdown()
