"""A TCP relay on loopback that can be cut, as a network partition would cut it."""

import select
import socket
import threading
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer


class Relay(ThreadingTCPServer):
    """While `cut` is set, connections stay open and carry nothing."""

    daemon_threads = True
    request_queue_size = socket.SOMAXCONN

    def __init__(self, target_port):
        super().__init__(("127.0.0.1", 0), _Pipe)
        self.target = "127.0.0.1", target_port
        self.port = self.server_address[1]
        self.cut = False
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def server_close(self):
        self.shutdown()
        super().server_close()


class _Pipe(BaseRequestHandler):
    def handle(self):
        with suppress(OSError), socket.create_connection(self.server.target) as upstream:
            other = {self.request: upstream, upstream: self.request}
            for each in other:
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            lost = False
            while True:
                for source in select.select(list(other), [], [])[0]:
                    if not (data := source.recv(65536)) or (lost and not self.server.cut):
                        return  # a stream with a hole in it cannot go on
                    lost |= self.server.cut
                    if not lost:
                        other[source].sendall(data)
