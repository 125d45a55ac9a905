"""Ports and HTTP requests on 127.0.0.1."""

import socket
import urllib.request


class ReservedPort:
    """A port that the kernel hands to nobody else, even while its server is stopped.

    The socket is bound and never listens, so a server that sets SO_REUSEADDR can bind it too.
    """

    def __init__(self):
        self._socket = socket.socket()
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._socket.bind(("127.0.0.1", 0))
        self.number = self._socket.getsockname()[1]
        self.address = f"127.0.0.1:{self.number}"

    def release(self):
        self._socket.close()


def get(url, tls=None):
    """Return the body, or raise OSError. The user's proxy is not used."""
    opener = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=tls)
    )
    with opener.open(url, timeout=10) as response:
        return response.read().decode()


def answers(url, tls=None):
    try:
        get(url, tls)
    except OSError:
        return False
    return True
