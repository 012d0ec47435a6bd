"""A cable between two local sockets, which a test can cut, stall or make lose replies."""

import contextlib
import socket
import threading
import time
from pathlib import Path


class Relay:
    """An address is a loopback port or the path of a Unix socket."""

    def __init__(self, address, target):
        self.address, self.target = address, target
        self.loses_replies = False
        self.next_reply_delay = 0
        self.sockets = []
        self.flowing = threading.Event()  # While it is clear, data waits and nobody is told.
        self.restore()

    def _open(self, address):
        if isinstance(address, Path):
            return socket.socket(socket.AF_UNIX), str(address)
        opened = socket.socket()
        opened.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return opened, ("127.0.0.1", address)

    def restore(self):
        if isinstance(self.address, Path):
            self.address.unlink(missing_ok=True)
        self.loses_replies = False
        self.flowing.set()
        self.listener, address = self._open(self.address)
        self.listener.bind(address)
        self.listener.listen()
        self.acceptor = threading.Thread(target=self._accept, daemon=True)
        self.acceptor.start()

    def cut(self):
        self._close(self.listener)
        self.acceptor.join()
        while self.sockets:
            self._close(self.sockets.pop())
        self.flowing.set()

    def _close(self, end):
        with contextlib.suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)
        end.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near, _ = self.listener.accept()
                far, address = self._open(self.target)
                self.sockets += [near, far]
                if far.connect_ex(address):
                    self._close(near)
                    continue
                for ends in ((near, far, False), (far, near, True)):
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, sink, replies):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                self.flowing.wait()
                if replies and self.next_reply_delay:
                    delay, self.next_reply_delay = self.next_reply_delay, 0
                    time.sleep(delay)
                if not (replies and self.loses_replies):
                    sink.sendall(data)
        self.flowing.wait()
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
