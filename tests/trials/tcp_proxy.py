"""A TCP proxy on loopback, which acts once a chosen number of bytes has passed."""

import socket
import threading
from contextlib import closing, suppress

from veilmine_common.protocol.invite import Address


class TcpProxy:
    """A proxy before `target` that counts the bytes each way, and can cut its connections."""

    def __init__(self, target):
        self._target = (target.host, target.port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = Address(*self._listener.getsockname())
        self._sockets, self._trap = set(), None
        self.passed = {"up": 0, "down": 0}
        threading.Thread(target=self._accept, daemon=True).start()

    def reset(self, direction=None, size=0, act=None):
        """Count from zero, and call `act` once when `size` bytes have passed in `direction`."""
        self.passed = dict.fromkeys(self.passed, 0)
        self._trap = direction and (direction, size, act)

    def cut(self):
        for each in list(self._sockets):
            _hang_up(each)

    def close(self):
        _hang_up(self._listener)
        self._listener.close()
        self.cut()

    def _accept(self):
        with suppress(OSError):
            while near := self._listener.accept()[0]:
                threading.Thread(target=self._join, args=[near], daemon=True).start()

    def _join(self, near):
        with closing(near), suppress(OSError), socket.create_connection(self._target) as far:
            self._sockets |= {near, far}
            back = threading.Thread(target=self._pump, args=(far, near, "down"), daemon=True)
            back.start()
            self._pump(near, far, "up")
            back.join()
            self._sockets -= {near, far}

    def _pump(self, source, sink, direction):
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while chunk := source.recv(2**16):
                self.passed[direction] += len(chunk)
                trap = self._trap
                if trap and trap[0] == direction and self.passed[direction] >= trap[1]:
                    self._trap = None
                    trap[2]()
                sink.sendall(chunk)
        _hang_up(source)
        _hang_up(sink)


def _hang_up(end):
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
