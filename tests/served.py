"""Talks to a driver that stays running and answers binary requests: see drivers/requests.h."""

import select
import struct
import subprocess

import numpy as np


class Refused(Exception):
    """The driver threw an mlp::Error."""


class Served:
    def __init__(self, *command, **options):
        words = [str(word) for word in command]
        self.process = subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.communicate()

    def ask(self, dtype, *fields):
        """Sends texts, numbers (as int64 or double) and arrays, and returns the answer as an array."""
        for field in fields:
            data = field.encode() if isinstance(field, str) else np.asarray(field).tobytes()
            self.process.stdin.write(struct.pack("q", len(data)) + data)
        self.process.stdin.flush()
        if not select.select([self.process.stdout], [], [], 900)[0]:
            self.process.kill()  # it hangs
        header = self.process.stdout.read(8)
        assert header, f"the driver ended with {self.process.wait()}"
        (size,) = struct.unpack("q", header)
        data = self.process.stdout.read(abs(size))
        if size < 0:
            raise Refused(data.decode())
        return np.frombuffer(data, dtype)
