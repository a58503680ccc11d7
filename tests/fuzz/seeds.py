"""Writes a few valid inputs for one fuzz target to start from: seeds.py TARGET FOLDER."""

import gzip
import io
import json
import struct
import sys
import zipfile
from pathlib import Path


def idx(code: int, size: int) -> bytes:
    return struct.pack(">HBB3I", 0, code, 3, 2, 2, 3) + bytes(range(12 * size))


def npy_header(descr: str, fortran: bool, shape: tuple[int, ...]) -> bytes:
    header = repr({"descr": descr, "fortran_order": fortran, "shape": shape}).encode()
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header


def npy(descr: str, size: int, fortran: bool) -> bytes:
    return npy_header(descr, fortran, (2, 3, 1)) + bytes(range(6 * size))


def archive(method: int, zip64_limit: int) -> bytes:
    zipfile.ZIP64_LIMIT = zip64_limit  # type: ignore[attr-defined, misc]
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", method) as members:
        members.writestr("x.npy", npy("|u1", 1, False))
        members.writestr("y.gz", gzip.compress(b"a,b\n1,2\n"))
    return out.getvalue()


def csr() -> bytes:
    arrays = {"shape": [2, 3], "indptr": [0, 2, 3], "indices": [2, 0, 1], "data": [5, 6, 7]}
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as members:
        members.writestr("format.npy", npy_header("|S3", False, ()) + b"csr")
        for name, values in arrays.items():
            members.writestr(f"{name}.npy", npy_header("|i1", False, (len(values),)) + bytes(values))
    return out.getvalue()


def safetensors(dtype: str, size: int) -> bytes:
    weight = {"dtype": dtype, "shape": [2, 1], "data_offsets": [0, 2 * size]}
    bias = {"dtype": dtype, "shape": [1], "data_offsets": [2 * size, 3 * size]}
    header = json.dumps({"__metadata__": {"a": "b"}, "0.weight": weight, "0.bias": bias}).encode()
    return struct.pack("<Q", len(header)) + header + bytes(3 * size)


TABLE = """A title
id,price,when,town,size,label
1,"$1,200.50",2024-01-31 09:30:00+01:00,"a ""b""
c",NA,yes
2,(3.5e-2),31 Jan 2024,Köln,255,no
3,45%,1/31/24,Köln,007,yes
4,0.12345678901234567,31.01.2024,?,1,no
Total,1,,,,
"""
PREPROCESSING = {
    "task": "classify",
    "scale": "standard",
    "columns": [2, {"name": "é\n", "role": "category", "categories": ["a", "🐦"]}, {"role": "target"}],
    "transpose": [2, 2],
    "byte_arithmetic": True,
    "inputs": {"offsets": [0, -1.5e-7, 2, 3], "divisors": 255},
    "target_names": ["y"],
    "classes": ["0", "1"],
    "targets": {"offsets": 0, "divisors": 1, "other": None},
}
ELEMENTS = [("|b1", 1), ("<i2", 2), (">f2", 2), ("<f8", 8), ("<f16", 16), ("<U2", 8), ("|S3", 3)]
TYPED_ROWS = [
    f'{"yn"[i % 2]},"₦ ({i},000.5)",{9999 if i == 3 else i} kg,202{i % 4}-0{1 + i % 9}-1{i % 7},é{i % 2},{i}%'
    for i in range(14)
]
TYPED = "\n".join(["a,b,c,d,e,y", *TYPED_ROWS, "\fa,b,c,d,e", 'True,₦5,3KG,2031Q2,"e\u03010\n1"'])

SEEDS = {
    "idx": [idx(code, size) for code, size in [(8, 1), (9, 1), (11, 2), (12, 4), (13, 4), (14, 8)]],
    "gzip": [gzip.compress(idx(8, 1)) * 2 + bytes(3), gzip.compress(gzip.compress(TABLE.encode()))],
    "csv": [
        TABLE.encode(),
        TABLE.encode("utf-16"),
        b"sep=;\r\n;a;b\r\n0;1,5;1.234,5\r\n1;2,5;7\r\n2;3;0,1\r\n\fb;a\r\n1;2\r\n",
        b"1 2.5 3\n4 5 6.5\n7 8 9\n\f1\t2\n",
        TYPED.encode(),
        b"a|b\nx|u\ny|v\nx|v\n",
    ],
    "npy": [npy(descr, size, fortran) for descr, size in ELEMENTS for fortran in (False, True)],
    "zip": [archive(method, limit) for method in (0, 8) for limit in (10, 1 << 30)],
    "sparse": [csr(), b"# words\r\n+1 qid:3 7:0.5 2:1e3 2:nan\n-1\n2\t0:4 # last\n"],
    "json": [json.dumps(PREPROCESSING | {"task": task}).encode() for task in ("classify", "regress")],
    "safetensors": [safetensors(*element) for element in [("F64", 8), ("F32", 4), ("F16", 2), ("BF16", 2)]],
}

if __name__ == "__main__":
    folder = Path(sys.argv[2])
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS[sys.argv[1]]):
        (folder / f"seed-{number}").write_bytes(seed)
