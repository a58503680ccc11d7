"""Times loading a large CSV file against pandas.read_csv: load_csv.py LOADER FASHION_MNIST_DIR.

LOADER is tests/drivers/load.cpp, built. Its time is the whole process, preprocessing included; that of
pandas is the one call. Runs alternate, and medians are printed.
"""

import gzip
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

ROUNDS = 3
PANDAS = """
import sys, time, pandas
wall, cpu = time.perf_counter(), time.process_time()
pandas.read_csv(sys.argv[1])
print(time.perf_counter() - wall, time.process_time() - cpu)
"""


def write_table(path: Path, source: Path, rows: int, fractions: bool) -> None:
    """Kaggle's layout: a label and 784 pixels, from 0 to 255 or as 17-digit fractions."""
    spelled = [repr(value / 255) if fractions else str(value) for value in range(256)]
    with (
        gzip.open(source / "train-images-idx3-ubyte.gz") as images,
        gzip.open(source / "train-labels-idx1-ubyte.gz") as labels,
        open(path, "w") as table,
    ):
        images.read(16)
        print("label", *(f"pixel{i}" for i in range(784)), sep=",", file=table)
        for label in labels.read()[8 : 8 + rows]:
            print(label, ",".join(map(spelled.__getitem__, images.read(784))), sep=",", file=table)


def measure(command: list[str], reports_itself: bool) -> list[float]:
    """Seconds on the clock, seconds of CPU, and peak megabytes."""
    start = os.times().elapsed
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
        output = child.stdout.read() if child.stdout else b""
        _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        sys.exit(f"failed: {command}")
    whole = [os.times().elapsed - start, usage.ru_utime + usage.ru_stime]
    times = [float(word) for word in output.split()] if reports_itself else whole
    return [*times, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)]


def main(loader: str, source: Path) -> None:
    print(f"{'table':24}{'reader':12}{'seconds':>9}{'CPU':>9}{'peak MB':>9}")
    for rows, fractions in [(6_000, False), (60_000, False), (60_000, True)]:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "table.csv"
            write_table(path, source, rows, fractions)
            readers = {
                "mlp_train": [loader, "--data", str(path), "--summary", "1"],
                "pandas": [sys.executable, "-c", PANDAS, str(path)],
            }
            rounds = [
                {name: measure(readers[name], name == "pandas") for name in readers} for _ in range(ROUNDS)
            ]
        for name in readers:
            wall, cpu, peak = (statistics.median(run[name][i] for run in rounds) for i in range(3))
            table = f"{rows} x 785 {'fractions' if fractions else 'pixels'}"
            print(f"{table:24}{name:12}{wall:9.2f}{cpu:9.2f}{peak:9.0f}", flush=True)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(sys.argv[1], Path(sys.argv[2]))
