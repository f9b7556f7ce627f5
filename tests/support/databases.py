"""PostgreSQL as it is met in production: directly, behind PgBouncer, behind an IAM login, and far away."""

import hashlib
import hmac
import os
import queue
import signal
import socket
import socketserver
import struct
import tempfile
import threading
import time
from base64 import b64encode
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import parse_qs

import psycopg2

from support.environments import pgbouncer
from tieout.demo import servers

WANTS_ENCRYPTION = (80877103, 80877104)


@contextmanager
def serving(settings=None, programs=None):
    with servers.throwaway_postgres({"wal_level": "logical"} | (settings or {}), programs=programs) as server:
        server.sql("postgres", "ALTER ROLE tieout PASSWORD %s", [_quick_verifier(server.password)])
        for database in ("source", "target"):
            server.sql("postgres", f"CREATE DATABASE {database}")
        yield server


def _quick_verifier(password):
    """Return a SCRAM verifier of one round. PostgreSQL's own 4,096 rounds are a fifth of a small Spark run."""
    salt = os.urandom(16)
    salted = hashlib.pbkdf2_hmac("sha256", password.encode(), salt, 1)
    client_key, server_key = (hmac.digest(salted, name, "sha256") for name in (b"Client Key", b"Server Key"))
    parts = (salt, hashlib.sha256(client_key).digest(), server_key)
    return "SCRAM-SHA-256$1:{}${}:{}".format(*(b64encode(part).decode() for part in parts))


def require_tls(server, authority):
    identity = authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.bytes().decode()
    # The server writes its own files, because it may run as another user.
    folder = server.sql("postgres", "SHOW data_directory")[0][0]
    for name, text in {"server.pem": identity, "pg_hba.conf": "hostssl all all 127.0.0.1/32 scram-sha-256"}.items():
        server.sql("postgres", "COPY (SELECT unnest(%s)) TO %s", [text.splitlines(), f"{folder}/{name}"])
    server.sql("postgres", "COPY (SELECT) TO PROGRAM 'chmod 600 server.pem'")
    for setting in ("ssl = on", "ssl_cert_file = 'server.pem'", "ssl_key_file = 'server.pem'"):
        server.sql("postgres", f"ALTER SYSTEM SET {setting}")
    server.sql("postgres", "SELECT pg_reload_conf(), pg_sleep(0.5)")


@contextmanager
def pooler(server, mode, size=8):
    """The same server at PgBouncer's port, with PgBouncer's own defaults."""
    pooled = replace(server, port=servers.free_port())
    with tempfile.TemporaryDirectory(prefix="tieout-pgbouncer-", dir="/tmp") as name:
        folder = Path(name)
        folder.chmod(0o755)
        (folder / "users").write_text(f'"tieout" "{server.password}"\n')
        (folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={server.port}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"
            f"listen_port = {pooled.port}\nunix_socket_dir =\nauth_type = scram-sha-256\nauth_file = users\n"
            f"pool_mode = {mode}\ndefault_pool_size = {size}\n"
        )

        def ready():
            socket.create_connection(("127.0.0.1", pooled.port)).close()

        with servers.serving(
            [*pgbouncer(), "pgbouncer.ini"], folder, ready, signal.SIGKILL, **servers.as_server_user()
        ):
            yield pooled


class IamFront(socketserver.ThreadingTCPServer):
    """Stands in for RDS's IAM login, before a server that trusts `user`. `accepts` is given each token's fields and
    the client's start-up parameters."""

    daemon_threads = True

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), _IamLogin)
        self.upstream, self.port, self.accepts = upstream, self.server_address[1], lambda token, client: True


class _IamLogin(socketserver.BaseRequestHandler):
    def packet(self):
        (size,) = struct.unpack("!i", self.request.recv(4, socket.MSG_WAITALL))
        return self.request.recv(size - 4, socket.MSG_WAITALL)

    def handle(self):
        client = self.request
        while struct.unpack("!i", (startup := self.packet())[:4])[0] in WANTS_ENCRYPTION:
            client.sendall(b"N")
        words = startup[4:].decode().split("\0")
        client.sendall(b"R" + struct.pack("!ii", 8, 3))
        client.recv(1)
        address, _, query = self.packet()[:-1].decode().partition("/?")
        token = {name: value for name, (value,) in parse_qs(query).items()} | {"address": address}
        if not self.server.accepts(token, dict(zip(words[::2], words[1::2], strict=False))):
            refusal = b'SFATAL\0C28000\0MPAM authentication failed for user "runner"\0\0'
            client.sendall(b"E" + struct.pack("!i", len(refusal) + 4) + refusal)
            return
        with socket.create_connection(("127.0.0.1", self.server.upstream)) as server:
            server.sendall(struct.pack("!i", len(startup) + 4) + startup)
            threading.Thread(target=pipe, args=(client, server), daemon=True).start()
            pipe(server, client)


def pipe(reader, writer, wait=lambda size: None):
    with suppress(OSError):
        while block := reader.recv(65536):
            wait(len(block))
            writer.sendall(block)
        writer.shutdown(socket.SHUT_WR)


@contextmanager
def iam_front(server, user):
    rules = Path(server.sql("postgres", "SHOW hba_file")[0][0])
    rules.write_text(f"host all {user} 127.0.0.1/32 trust\n{rules.read_text()}")
    server.sql("postgres", "SELECT pg_reload_conf()")
    with IamFront(server.port) as front:
        threading.Thread(target=front.serve_forever, args=(0.02,), daemon=True).start()
        yield front
        front.shutdown()


@contextmanager
def slow_link(server, bytes_a_second):
    """The server behind a proxy. All of its answers share one link of that speed."""
    link = threading.Lock()

    def wait(size):
        with link:
            time.sleep(size / bytes_a_second)

    def serve(client, *_):
        with socket.create_connection(("127.0.0.1", server.port)) as far:
            for end in (client, far):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=pipe, args=(client, far), daemon=True).start()
            pipe(far, client, wait)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), serve) as proxy:
        proxy.daemon_threads = True
        threading.Thread(target=proxy.serve_forever, args=(0.02,), daemon=True).start()
        yield replace(server, port=proxy.server_address[1])
        proxy.shutdown()


@contextmanager
def delayed_link(server, seconds):
    """The server behind a proxy that holds each of its answers back for `seconds()`."""

    def serve(client, *_):
        held = queue.SimpleQueue()

        def release():
            with suppress(OSError):
                for due, block in iter(held.get, None):
                    time.sleep(max(0, due - time.monotonic()))
                    client.sendall(block)

        with socket.create_connection(("127.0.0.1", server.port)) as far, suppress(OSError):
            threading.Thread(target=pipe, args=(client, far), daemon=True).start()
            (releasing := threading.Thread(target=release, daemon=True)).start()
            while block := far.recv(65536):
                held.put((time.monotonic() + seconds(), block))
            held.put(None)
            releasing.join()

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), serve) as proxy:
        proxy.daemon_threads = True
        threading.Thread(target=proxy.serve_forever, args=(0.02,), daemon=True).start()
        yield replace(server, port=proxy.server_address[1])
        proxy.shutdown()


@contextmanager
def frozen(pid):
    """As if the network to that process had gone silent."""
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


@contextmanager
def all_of_a_pool(pooled, database, size):
    """A cursor on each of a pooler's own connections, which open transactions keep apart."""
    with ExitStack() as stack:
        yield [stack.enter_context(closing(psycopg2.connect(pooled.url(database)))).cursor() for _ in range(size)]


def hang_up(*sockets):
    """`close` alone sends nothing while another thread is reading."""
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)


@contextmanager
def cutting_link(port, mark):
    """A proxy of any server. It hangs up, once, in the middle of the first answer that holds those bytes."""
    cuts = []

    def serve(client, *_):
        with socket.create_connection(("127.0.0.1", port)) as far, suppress(OSError):
            threading.Thread(target=pipe, args=(client, far), daemon=True).start()
            while block := far.recv(65536):
                if mark in block and not cuts:
                    cuts.append(client.sendall(block[: block.index(mark)]))
                    break
                client.sendall(block)
            hang_up(client, far)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), serve) as proxy:
        proxy.daemon_threads = True
        threading.Thread(target=proxy.serve_forever, args=(0.02,), daemon=True).start()
        yield proxy.server_address[1], cuts
        proxy.shutdown()
