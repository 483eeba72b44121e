"""A real `stemma serve` on a scratch home, for the generator, the tests and the benchmark."""

import json
import os
import subprocess
from pathlib import Path
from typing import Self


class Service:
    """Runs the binary that $STEMMA_BINARY names, or else `stemma`, on a free port."""

    def __init__(self, scratch: Path, listen: str = "127.0.0.1:0") -> None:
        self.home = scratch / "home"
        self.url = ""
        self._listen = listen
        self._environment = {"HOME": str(scratch), "STEMMA_HOME": str(self.home), "PATH": os.environ["PATH"]}
        self._binary = os.environ.get("STEMMA_BINARY", "stemma")
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        command = [self._binary, "serve", "--listen", self._listen, "--log-level", "error", "--json"]
        self._process = subprocess.Popen(command, env=self._environment, stdout=subprocess.PIPE)
        assert self._process.stdout
        greeting = self._process.stdout.readline()
        if not greeting:
            raise RuntimeError(f"stemma serve exited with {self._process.wait()}")
        self.url = json.loads(greeting)["url"]

    def kill(self) -> None:
        if self._process:
            self._process.kill()
            self._process.communicate()
            self._process = None

    def restart(self) -> None:
        self.kill()
        self.start()

    def command(self, *arguments: str) -> str:
        """Run the command line on the same home, and return what it prints."""
        return subprocess.check_output([self._binary, *arguments], env=self._environment, text=True)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
