"""A real OpenSSH server on loopback, and a link to it that can be cut, for tests and benchmarks."""

import contextlib
import getpass
import os
import select
import socket
import subprocess
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

SSHD = "/usr/sbin/sshd"


class Link:
    """Listens on loopback, and gives each connection an sshd of its own. Counts the bytes to the client."""

    def __init__(self, server_config: Path) -> None:
        self.cut_after: int | None = None  # bytes into each connection
        self.sent = 0
        self._server_config = server_config
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._clients: list[socket.socket] = []
        threading.Thread(target=self._accept, daemon=True).start()

    def drop_connections(self) -> None:
        while self._clients:
            with contextlib.suppress(OSError):
                self._clients.pop().shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.drop_connections()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._clients.append(client)
                threading.Thread(target=self._relay, args=(client, self.cut_after), daemon=True).start()

    def _relay(self, client: socket.socket, left: int | None) -> None:
        server, far_end = socket.socketpair()
        command = [SSHD, "-i", "-q", "-f", str(self._server_config)]
        with far_end:
            process = subprocess.Popen(command, stdin=far_end.fileno(), stdout=far_end.fileno())
        with client, server, contextlib.suppress(OSError):
            while left != 0:
                ready = select.select([client, server], [], [])[0][0]
                if not (data := ready.recv(1 << 16)):
                    break
                if ready is server:
                    data = data[:left]
                    left = left and left - len(data)
                    self.sent += len(data)
                (client if ready is server else server).sendall(data)
        process.wait()


@dataclass(frozen=True)
class Server:
    """With `config` as its SSH settings, a client reaches it under the name "booth"."""

    config: Path
    known_hosts: Path
    link: Link


def make_key(path: Path) -> str:
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path], check=True)
    return path.with_suffix(".pub").read_text()


@contextlib.contextmanager
def ssh_server(folder: Path) -> Iterator[Server]:
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)  # where sshd drops root's rights
    host_key = make_key(folder / "host")
    make_key(folder / "user")
    (folder / "sshd_config").write_text(
        f"HostKey {folder}/host\nAuthorizedKeysFile {folder}/user.pub\nStrictModes no\nUsePAM no\n"
        "PasswordAuthentication no\nKbdInteractiveAuthentication no\nSubsystem sftp internal-sftp\n"
    )
    with contextlib.closing(Link(folder / "sshd_config")) as link:
        (folder / "known_hosts").write_text(f"[127.0.0.1]:{link.port} {host_key}")
        (folder / "config").write_text(
            f"Host booth\nHostName 127.0.0.1\nPort {link.port}\nUser {getpass.getuser()}\n"
            f"IdentityFile {folder}/user\nIdentityAgent none\nUserKnownHostsFile {folder}/known_hosts\n"
        )
        yield Server(folder / "config", folder / "known_hosts", link)
