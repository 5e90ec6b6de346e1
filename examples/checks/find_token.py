"""Fails if $TOKEN is in the files or folders given, even when encoded.

It looks inside hex, base64, gzip and zlib, and inside what those hold. It
does not read the lettering of a plot, which is drawn from the record.
"""

import base64
import os
import re
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path

MAX_DEPTH = 3
BASE64 = re.compile(rb"[A-Za-z0-9+/]{12,}")
COMPRESSED = re.compile(rb"\x1f\x8b\x08|\x78[\x01\x5e\x9c\xda]")
GZIP_OR_ZLIB = zlib.MAX_WBITS + 32


def decodings(data: bytes) -> Iterator[bytes]:
    for run in BASE64.findall(data):
        # The run may begin with letters that are not part of the encoding.
        for start in range(4):
            text = run[start:]
            yield base64.b64decode(text + b"A" * (-len(text) % 4))
    for header in COMPRESSED.finditer(data):
        try:
            stream = zlib.decompressobj(GZIP_OR_ZLIB)
            yield stream.decompress(data[header.start():])
        except zlib.error:
            continue  # the bytes only looked like a header


def holds(data: bytes, token: bytes, depth: int = 0) -> bool:
    folded = data.lower()
    if token.lower() in folded or token.hex().encode() in folded:
        return True
    if depth == MAX_DEPTH:
        return False
    return any(holds(inner, token, depth + 1) for inner in decodings(data))


def main() -> int:
    token = os.environb[b"TOKEN"]
    paths = [Path(name) for name in sys.argv[1:]]
    paths += [inner for path in paths for inner in path.rglob("*")]
    files = [path for path in paths if not path.is_dir()]
    leaks = [file for file in files if holds(file.read_bytes(), token)]
    for file in leaks:
        print(f"{file.name} holds the token")
    print(f"The token is in {len(leaks)} of {len(files)} files.")
    return 1 if leaks else 0


if __name__ == "__main__":
    sys.exit(main())
