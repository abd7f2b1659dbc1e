"""A proxy on loopback that counts a client's round trips to PostgreSQL, and can cut one short."""

import selectors
import socket
import threading
from contextlib import ExitStack, contextmanager, suppress
from urllib.parse import urlsplit


class CountingProxy:
    """A round trip is each time that a client speaks after the server has, or speaks first."""

    def __init__(self, url):
        parts = urlsplit(url)
        self._server = parts.hostname, parts.port
        self._listener = socket.create_server(("127.0.0.1", 0))
        user, at, _ = parts.netloc.rpartition("@")
        self.url = parts._replace(netloc=f"{user}{at}127.0.0.1:{self._listener.getsockname()[1]}").geturl()
        self.round_trips = 0
        self.packets_until_cut = 0  # If it is set, only half of that packet arrives, and its connection ends.

    def count(self, call, *arguments, **keywords):
        before = self.round_trips
        call(*arguments, **keywords)
        return self.round_trips - before

    @contextmanager
    def running(self):
        stop, stopped = socket.socketpair()
        thread = threading.Thread(target=self._relay, args=(stopped,))
        thread.start()
        with self._listener, stopped:
            with stop:
                yield self
            thread.join()

    def _relay(self, stopped):
        has_spoken = set()  # The clients that await an answer.
        with selectors.DefaultSelector() as selector, ExitStack() as sockets:
            for each in (stopped, self._listener):
                selector.register(each, selectors.EVENT_READ)
            while (source := (key := selector.select()[0][0]).fileobj) is not stopped:
                if source is self._listener:
                    ends = source.accept()[0], socket.create_connection(self._server)
                    for end in map(sockets.enter_context, ends):
                        end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                        selector.register(end, selectors.EVENT_READ, ends)
                    continue
                client, server = key.data
                data = b""
                with suppress(ConnectionError):
                    data = source.recv(1 << 20)
                self.packets_until_cut -= bool(data)
                if data and self.packets_until_cut == 0:
                    (server if source is client else client).sendall(data[: len(data) // 2])
                    data = b""
                if not data:
                    for end in key.data:
                        selector.unregister(end).fileobj.close()
                elif source is client:
                    self.round_trips += client not in has_spoken
                    has_spoken.add(client)
                    server.sendall(data)
                else:
                    has_spoken.discard(client)
                    client.sendall(data)
