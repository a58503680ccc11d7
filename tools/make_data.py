"""Remakes data/ from the four original Fashion-MNIST files: make_data.py SOURCE_DIR OUT_DIR."""

import gzip
import math
import struct
import sys
from pathlib import Path

ROWS = {"train": 6000, "t10k": 10000}


def first_rows(idx: bytes, rows: int) -> bytes:
    """The first rows of an IDX file of bytes, under a header that says so."""
    rank = idx[3]
    shape = struct.unpack_from(f">{rank}I", idx, 4)
    return idx[:4] + struct.pack(">I", rows) + idx[8 : 4 + 4 * rank + rows * math.prod(shape[1:])]


def main(source: Path, out: Path) -> None:
    for split, rows in ROWS.items():
        for kind in ("images-idx3", "labels-idx1"):
            name = f"{split}-{kind}-ubyte.gz"
            content = first_rows(gzip.decompress((source / name).read_bytes()), rows)
            (out / name).write_bytes(gzip.compress(content, mtime=0))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
