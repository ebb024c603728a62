"""Import modules from memory. This file's text is the first line that a child Python reads on standard input."""

from __future__ import annotations

import binascii
import importlib
import importlib.util
import marshal
import sys
from typing import Any, Sequence

# The whole command line of a child. It drops the working folder from the path before it imports anything.
BOOTSTRAP = "import sys;sys.path[:]=filter(None,sys.path);exec(eval(sys.stdin.buffer.readline()))"
# No marshalled dict starts with it.
_ZLIB_HEADER = b"x"
_EMPTY_PACKAGE = (True, "", b"", b"")


class BundleImporter:
    """`modules` maps a name to (is a package, source, bytecode magic, bytecode)."""

    def __init__(self) -> None:
        self.modules: dict[str, tuple[bool, str, bytes, bytes]] = {}

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> Any:
        if name not in self.modules:
            return None
        return importlib.util.spec_from_loader(name, self, is_package=self.modules[name][0])  # type: ignore[arg-type]

    def create_module(self, spec: object) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        _, source, magic, bytecode = self.modules[module.__name__]
        if magic == importlib.util.MAGIC_NUMBER:
            code = marshal.loads(bytecode)
        else:
            code = compile(source, f"<{module.__name__}>", "exec", dont_inherit=True)
        exec(code, module.__dict__)

    def receive(self) -> dict[str, Any] | None:
        """The next message on standard input, or None at its end. Modules that come with it become importable."""
        line = sys.stdin.buffer.readline()
        if not line.endswith(b"\n"):
            return None
        body = binascii.a2b_base64(line)
        if body.startswith(_ZLIB_HEADER):
            body = importlib.import_module("zlib").decompress(body)
        message: dict[str, Any] = marshal.loads(body)
        for name, module in message.pop("modules", {}).items():
            self.modules[name] = module
            for depth in range(1, name.count(".") + 1):  # a package is sent only if something imports it by name
                self.modules.setdefault(name.rsplit(".", depth)[0], _EMPTY_PACKAGE)
        return message


def encode(message: dict[str, Any], compress: bool = False) -> bytes:
    # Version 4 is read by every Python from 3.4 on.
    body = marshal.dumps(message, 4)
    return binascii.b2a_base64(importlib.import_module("zlib").compress(body) if compress else body)


def opening(loader_source: str, main: str, modules: dict[str, Any], compress: bool = False) -> bytes:
    """What to write to a child started with BOOTSTRAP so that it runs `serve(importer)` of the module `main`."""
    too_old = (
        "import sys\nif sys.version_info < (3, 8): sys.exit('Python 3.8 or later is needed, not ' + sys.version[:6])"
    )
    program = f"{too_old}\nexec({loader_source!r})\nstart({main!r})"
    return ascii(program).encode() + b"\n" + encode({"modules": modules}, compress)


def start(main: str) -> None:
    importer = BundleImporter()
    sys.meta_path.insert(0, importer)
    sys.dont_write_bytecode = True
    importer.receive()
    importlib.import_module(main).serve(importer)
