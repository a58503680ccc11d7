"""The usual mistakes of each lab, as edits of its plain or its fast solution.

Each has the edit, a pattern for what the failure must say, and a piece of the line that it must name. Where
only the result is wrong there is no such line, and the failure names the section's first.
"""

from typing import NamedTuple


class Mistake(NamedTuple):
    solution: str
    old: str
    new: str
    says: str
    line: str | None = None


OUTSIDE = "out of bounds|past the end|before the start"
RACE = "race|no barrier|atomicAdd|another block"
UNWRITTEN = "unwritten|never written|not been written|(no thread|nothing) has written"

MISTAKES = {
    "vector-add": {
        "no test of the index": Mistake("fast", "if (i < n) sum", "sum", OUTSIDE, "sum[i] = a[i] + b[i];"),
        "one too many": Mistake("plain", "i < n;", "i <= n;", OUTSIDE, "sum[i] = a[i] + b[i];"),
        "the grid is rounded down": Mistake(
            "fast", "(n + kThreads - 1) / kThreads", "n / kThreads", "round the grid up"
        ),
        "the index leaves out the block": Mistake(
            "fast", "blockIdx.x * blockDim.x + ", "", f"{RACE}|count the blocks"
        ),
        "it adds to the output": Mistake("fast", "n) sum[i] =", "n) sum[i] +=", "held before"),
        "one block for everything": Mistake("plain", "<<<1, 256>>>", "<<<1, n>>>", "1,?024"),
    },
    "reduction": {
        "no atomic": Mistake(
            "plain", "atomicAdd(total, values[i])", "*total += values[i]", RACE, "*total += values[i];"
        ),
        "the total is not cleared": Mistake(
            "plain", "cudaMemset(total, 0, sizeof(float));", "", "not cleared"
        ),
        "a thread clears the total": Mistake(
            "plain", "  if (i < n)", "  if (i == 0) *total = 0;\n  if (i < n)", RACE, "*total = 0"
        ),
        "no barrier": Mistake("fast", "__syncthreads();", "", f"{RACE}|{UNWRITTEN}", "warpSums["),
        "a barrier in a branch": Mistake(
            "fast", "__syncthreads();", "if (lane == 0) __syncthreads();", f"barrier|{UNWRITTEN}", ""
        ),
        "32 warps' sums": Mistake(
            "fast",
            "lane < kWarps ? warpSums[lane] : 0.0f",
            "warpSums[lane]",
            f"{OUTSIDE}|index 8",
            "warpSums[lane]",
        ),
        "the tree stops early": Mistake("fast", "distance > 0", "distance > 1", "left out"),
    },
    "histogram": {
        "no atomic": Mistake(
            "plain", "atomicAdd(&counts[bytes[i]], 1)", "++counts[bytes[i]]", RACE, "++counts"
        ),
        "no atomic in shared memory": Mistake(
            "fast", "atomicAdd(&own[bytes[i]], 1)", "++own[bytes[i]]", RACE, "++own"
        ),
        "the shared bins are not cleared": Mistake(
            "fast", "kThreads) own[bin] = 0;", "kThreads) {}", UNWRITTEN, "own["
        ),
        "no barrier after clearing": Mistake(
            "fast", "__syncthreads();  // every", "// every", f"{RACE}|{UNWRITTEN}", "own["
        ),
        "no barrier after counting": Mistake("fast", "__syncthreads();  // and", "// and", RACE, "own["),
        "a size in ints": Mistake("plain", "kBins * sizeof(int)", "kBins", "size in bytes"),
        "a signed byte": Mistake(
            "plain", "counts[bytes[i]]", "counts[(signed char)bytes[i]]", OUTSIDE, "signed char"
        ),
    },
    "scan": {
        "in place": Mistake("plain", "from == totals ? scratch : totals", "totals", RACE, "to[i] = i >="),
        "no test of the distance": Mistake("plain", "i >= distance ?", "true ?", OUTSIDE, "to[i] = true"),
        "the first entries are not copied": Mistake(
            "plain", "if (i < n) to", "if (i < n && i >= distance) to", "nothing is stored"
        ),
        "the result stays in the scratch": Mistake("plain", "if (from != totals)", "if (false)", "last step"),
        "every lane adds": Mistake("fast", "if (threadIdx.x % 32 >= distance) ", "", "wrong neighbour"),
        "a tile adds its own sum": Mistake(
            "fast", "tileTotals[blockIdx.x - 1]", "tileTotals[blockIdx.x]", "a block starts here"
        ),
        "no second barrier": Mistake("fast", "__syncthreads();  // and", "// and", RACE, "warpTotals["),
    },
    "convolution": {
        "only the flat index is tested": Mistake(
            "plain",
            "y >= 0 && y < height && x >= 0 && x < width",
            "y * width + x >= 0 && y * width + x < height * width",
            "all four sides",
        ),
        "no test of the bottom edge": Mistake("plain", " && y < height", "", OUTSIDE, "image[y * width + x]"),
        "the grid is swapped": Mistake(
            "plain",
            "(width + 15) / 16, (height + 15) / 16",
            "(height + 15) / 16, (width + 15) / 16",
            "width on x",
        ),
        "a loop ends one short": Mistake("plain", "c < kSide;", "c < kSide - 1;", "loops' ends"),
        "the filter is turned round": Mistake(
            "plain", "filter[r * kSide + c]", "filter[80 - r * kSide - c]", "turned round"
        ),
        "a thread returns early": Mistake(
            "fast",
            "  if (thread <",
            "  if (left + threadIdx.x >= width) return;\n  if (thread <",
            UNWRITTEN,
            "[",
        ),
        "no barrier": Mistake("fast", "__syncthreads();", "", f"{RACE}|{UNWRITTEN}", "["),
    },
    "spmv": {
        "x goes by the entry": Mistake("plain", "x[matrix.columns[k]]", "x[k]", OUTSIDE, "x[k]"),
        "one entry too many": Mistake(
            "plain", "k < matrix.starts", "k <= matrix.starts", OUTSIDE, "matrix.values[k]"
        ),
        "an empty row is skipped": Mistake(
            "fast", "  float sum", "  if (matrix.starts[row] == end) return;\n  float sum", "row is empty"
        ),
        "every lane stores": Mistake("fast", "if (lane == 0) y", "y", RACE, "y[row] = sum"),
        "a lane returns early": Mistake(
            "fast",
            "  float sum",
            "  if (matrix.starts[row] + lane >= end) return;\n  float sum",
            "takes no part|returned",
            "__shfl_down_sync",
        ),
        "no test of the row": Mistake(
            "plain", "if (row >= matrix.rows) return;", "", OUTSIDE, "matrix.starts[row"
        ),
    },
}
