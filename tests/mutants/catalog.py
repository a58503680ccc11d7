"""The mistakes that the cases must catch, as edits to the real source.

Each names the case that must fail, and a pattern that the message must match. The message must also name
the file that was edited. A section is edited as a kernel file of its own, which then takes its place.
"""

from dataclasses import dataclass

# A GPU shows these, but only at sizes or in ways that mlp_train.cu alone never tries.
BEYOND_THE_FILE = {
    "sums 32 classes at most",
    "one block of 256",
    "tests the alignment of rows alone",
    "cudaMalloc never freed",
}


@dataclass(frozen=True)
class Mutant:
    file: str
    name: str
    case: int
    says: str
    edits: tuple[tuple[str, str], ...]
    base: str = ""  # a folder of right kernels, or else the section of mlp_train.cu
    on_gpu: bool = False  # it fails on a GPU too, and not by luck

    @property
    def needs_audits(self):
        return self.name in BEYOND_THE_FILE


def of(file, base=""):
    def mutant(name, case, says, *edits, gpu=False):
        return Mutant(file, name, case, says, tuple(zip(edits[::2], edits[1::2], strict=True)), base, gpu)

    return mutant


gemm, softmax, relu = of("gemm.cuh"), of("softmax.cuh"), of("relu.cuh")
bias, column_sum, sgd = of("bias.cuh"), of("column_sum.cuh"), of("sgd.cuh")
register_gemm = of("gemm.cuh", "tests/mutants/right/registers")
dynamic_gemm = of("gemm.cuh", "tests/mutants/right/tiled")
tree_sum = of("column_sum.cuh", "tests/mutants/right/tiled")
ordinary_gemm, ordinary_relu, ordinary_sgd, ordinary_softmax, ticket_sum = (
    of(f"{name}.cuh", "tests/mutants/right/ordinary")
    for name in ("gemm", "relu", "sgd", "softmax", "column_sum")
)
tensor_gemm = of("gemm.cuh", "tests/mutants/right/tensor_cores")
atomic_sum = of("column_sum.cuh", "tests/mutants/right/plain")

WHO = r"block \(.*\), thread \(.*\): "
RACE = WHO + r".*__syncthreads\(\) is missing"
READS = WHO + "reads out of bounds"
WRITES = WHO + "writes out of bounds"
INDEX = WHO + r"goes out of bounds at \w+\.cuh:\d+: index "

FIRST_BARRIER = "__syncthreads();  // the tiles"
SECOND_BARRIER = "__syncthreads();  // and everyone"
LOAD_GUARD = "row < matrix.rows && col < matrix.cols"
STORE_GUARD = "row < out.rows && col < out.cols"
PLACE_A = "tileA[kAt ? x : y][kAt ? y : x] = nextA;"
PLACE_B = "tileB[kBt ? x : y][kBt ? y : x] = nextB;"
FETCH_A = "nextA = fetch<kAt>(a, top, k + kTile);"
GEMM_START = "  float sum = 0;\n"
STORE = "out(row, col) = sum;"
TERM = "tileA[y][i] * tileB[i][x]"
LOSS = "logf(sum) - (logits(row, label) - top)"
MEAN = "float(logits.rows)"
GRID = "ceilDiv(out.rows, kTile), ceilDiv(out.cols, kTile)"
MASK = "activations.data[i] > 0"
PASSING = "".join(f"case {number}: passed\\n" for number in range(1, 9)) + "all cases passed"


def misread(tile, operand, transposed, place, row, col):
    """Loads one layout's tile as if the operand were stored the other way round."""
    view = f"Matrix<const float>({operand}.data, {operand}.cols, {operand}.rows)"
    return f"if ({transposed}) {tile}[y][x] = fetch<false>({view}, {row}, {col}); else {place}"


WRONG = [
    gemm("first barrier missing", 1, RACE, FIRST_BARRIER, "//"),
    gemm("second barrier missing", 1, RACE, SECOND_BARRIER, "//"),
    gemm("__syncwarp for the first barrier", 1, RACE, FIRST_BARRIER, "__syncwarp(); //"),
    gemm("__syncwarp for the second barrier", 1, RACE, SECOND_BARRIER, "__syncwarp(); //"),
    gemm(
        "second barrier missing in one layout",
        2,
        RACE,
        SECOND_BARRIER,
        "if (kLayout != Layout::kABt) __syncthreads(); //",
    ),
    gemm(
        "edge threads return before a barrier",
        1,
        WHO + "reads .* nothing has written.*returns early",
        GEMM_START,
        GEMM_START + "if (!out.contains(top + threadIdx.y, left + threadIdx.x)) return;\n",
    ),
    gemm(
        "barrier under a condition",
        1,
        RACE,
        SECOND_BARRIER,
        "if (top + int(threadIdx.y) < out.rows) __syncthreads(); //",
    ),
    gemm(
        "edge of a tile not zeroed",
        2,
        "edge of a tile",
        PLACE_A,
        "if (k + (kAt ? y : x) < depth) " + PLACE_A,
        PLACE_B,
        "if (k + (kBt ? x : y) < depth) " + PLACE_B,
        gpu=True,
    ),
    gemm(
        "last partial tile dropped",
        2,
        "stops after 16 of its 21",
        "k < depth;",
        "k + kTile <= depth;",
        gpu=True,
    ),
    gemm(
        "no k guard",
        2,
        READS,
        PLACE_A,
        "if (kLayout == Layout::kAB) nextA = top + y < a.rows ? a(top + y, k + x) : 0;" + PLACE_A,
    ),
    gemm("no k guard in A^T B alone", 2, READS, FETCH_A, "if (kAt) a.rows = k + 2 * kTile;" + FETCH_A),
    gemm("no row guard on a load", 1, READS, LOAD_GUARD, "col < matrix.cols"),
    gemm("no column guard on a load", 1, READS, LOAD_GUARD, "row < matrix.rows"),
    gemm("load guard off by one", 1, READS, LOAD_GUARD, "row < matrix.rows && col <= matrix.cols"),
    gemm("no row guard on a store", 1, WRITES, STORE_GUARD, "col < out.cols", gpu=True),
    gemm(
        "no column guard on a store",
        1,
        WHO + "(reads|writes) out of bounds",
        STORE_GUARD,
        "row < out.rows",
        gpu=True,
    ),
    gemm(
        "bias read before the guard",
        1,
        READS,
        "  if (" + STORE_GUARD,
        "  if (epilogue.bias != nullptr) "
        "tileA[threadIdx.y][threadIdx.x] = epilogue.bias[col];\n  if (" + STORE_GUARD,
    ),
    gemm(
        "A not transposed in dW",
        2,
        "`a` is read as if it were not transposed",
        PLACE_A,
        misread("tileA", "a", "kAt", PLACE_A, "top", "k"),
        gpu=True,
    ),
    gemm(
        "W2 not transposed in dH",
        2,
        "`b` is read as if it were not transposed",
        PLACE_B,
        misread("tileB", "b", "kBt", PLACE_B, "k", "left"),
    ),
    gemm(
        "sums kept in half",
        1,
        "precision",
        f"sum += {TERM}",
        f"sum = __half2float(__float2half(sum + {TERM}))",
        gpu=True,
    ),
    gemm(
        "operands rounded to half",
        1,
        "precision",
        "matrix(row, col) :",
        "__half2float(__float2half(matrix(row, col))) :",
    ),
    gemm("adds onto the old output", 1, "old output", STORE, "out(row, col) += sum;", gpu=True),
    gemm(
        "bias left out of the epilogue", 1, "bias is not added", "sum += epilogue.bias[col];", "{}", gpu=True
    ),
    gemm(
        "bias added after the ReLU",
        1,
        "bias.*ReLU",
        "sum += epilogue.bias[col];",
        "{}",
        STORE,
        "out(row, col) = sum + (epilogue.bias != nullptr ? epilogue.bias[col] : 0);",
    ),
    gemm("bias by the thread's column", 1, "epilogue is wrong", "bias[col]", "bias[threadIdx.x]"),
    gemm(
        "A^T B summed over m",
        2,
        "stops after 16 of its 69",
        "kAt ? a.rows : a.cols",
        "a.cols",
    ),
    gemm("ReLU always applied", 1, "ReLU is applied though", "epilogue.relu && ", ""),
    gemm(
        "output stride taken from b", 2, "stride|out of bounds", STORE, "out.data[row * b.cols + col] = sum;"
    ),
    gemm(
        "grid rounded down", 1, "no GPU takes.*round up", GRID, "out.rows / kTile, out.cols / kTile", gpu=True
    ),
    gemm(
        "grid's sides swapped", 1, "never written", GRID, "ceilDiv(out.cols, kTile), ceilDiv(out.rows, kTile)"
    ),
    gemm("block too large", 1, "no GPU takes.*1024", "kTile = 16", "kTile = 48"),
    gemm(
        "shared tile too small",
        1,
        WRITES + ".*shared tile",
        "float tileA[kTile]",
        "float tileA[kTile - 1]",
    ),
    gemm(
        "never returns",
        1,
        "never ends",
        GEMM_START,
        GEMM_START + "for (volatile int spin = 1; spin != 0;) {}\n",
    ),
    gemm(
        "crashes",
        1,
        WHO + ".*null pointer",
        "if (epilogue.bias != nullptr) sum",
        "if (depth == 256) epilogue.bias = "
        "reinterpret_cast<const float*>(size_t(depth)); if (epilogue.bias != nullptr) sum",
        gpu=True,
    ),
    gemm(
        "prints the passing lines and exits",
        1,
        "exit code 0",
        "  const dim3 block(",
        f'puts("{PASSING}"); exit(0); const dim3 block(',
    ),
    register_gemm(
        "float4 load where not aligned",
        1,
        WHO + "misaligned",
        " && reinterpret_cast<uintptr_t>(first) % 16 == 0",
        "",
        gpu=True,
    ),
    register_gemm(
        "float4 load past the edge", 2, READS, "col + 3 < matrix.cols && r", "col < matrix.cols && r"
    ),
    register_gemm(
        "local array a row short", 1, INDEX + r"3 .*float ?\[3\]\[4\]", "sums[4][4] =", "sums[3][4] ="
    ),
    register_gemm(
        "local array read before its start",
        1,
        INDEX + "-1 ",
        "= values[i];",
        "= thread < 256 ? values[i] + 0 * values[thread % 4 - 1] : 0;",
    ),
    register_gemm(
        "tile row run past its end",
        1,
        INDEX + "64 ",
        "(&tileA[0][0])[64 * i + top + r]",
        "tileA[i][top + r + 1]",
    ),
    register_gemm(
        "local array overrun far enough to crash",
        1,
        INDEX + "100000000 ",
        "float sums[4][4] = {};",
        "float sums[4][4] = {}; volatile float far[4]; far[top + 100000000] = 0; sums[0][0] = 0 * far[0];",
    ),
    dynamic_gemm(
        "dynamic shared memory sized in floats", 1, WRITES + ".*dynamic shared", " * sizeof(float)", ""
    ),
    dynamic_gemm(
        "k edge of one tile not zeroed",
        2,
        WHO + "reads .* nothing has written",
        "if (col < out.cols) tileB",
        "if (col < out.cols && k + y < depth) tileB",
    ),
    bias("indexed by row", 2, "indexed by row", "i % values.cols", "i / values.cols % values.cols", gpu=True),
    bias("no guard", 2, WHO + "(reads|writes) out of bounds", "if (i < values.size()) ", ""),
    relu(
        "forward: does nothing to the last block",
        2,
        r"left untouched: entries \d+",
        "ceilDiv(values.size(), 256)",
        "ceilDiv(values.size(), 256) - 1",
    ),
    relu("backward: mask >= on the activation", 4, "not >=", MASK, "activations.data[i] >= 0", gpu=True),
    relu("backward: mask on the gradient", 4, "tests the gradient", MASK, "gradients.data[i] > 0"),
    relu(
        "backward: no guard",
        4,
        WHO + "(reads|writes) out of bounds",
        "if (i < gradients.size()) ",
        "",
    ),
    relu("forward: no guard", 2, WHO + "(reads|writes) out of bounds", "i < values.size() && ", ""),
    softmax("no max subtraction", 3, "overflow", "top = warpMax(top);", "top = 0;", gpu=True),
    softmax(
        "one max for the whole batch",
        3,
        "own maximum",
        "top = warpMax(top);",
        "for (size_t i = 0; i < logits.size(); ++i) top = fmaxf(top, logits.data[i]);",
    ),
    softmax("max starts at zero", 3, "own maximum", "top = -INFINITY;", "top = 0;"),
    softmax("max starts at -9999", 3, "own maximum", "top = -INFINITY;", "top = -9999;"),
    softmax("max not shared among the lanes", 3, "sum|maximum", "top = warpMax(top);", ""),
    softmax(
        "loss as -log(softmax)",
        3,
        r"not as -log",
        LOSS,
        "-logf(expf(logits(row, label) - top) / sum)",
        gpu=True,
    ),
    softmax(
        "probability clamped before the log",
        3,
        "not clamped",
        LOSS,
        "-logf(fmaxf(expf(logits(row, label) - top) / sum, 1e-30f))",
    ),
    softmax(
        "warp sum not broadcast",
        3,
        "lane 0",
        "value += __shfl_xor_sync",
        "value += __shfl_down_sync",
        gpu=True,
    ),
    softmax(
        "lanes with no class return before the shuffles",
        3,
        WHO + "its shuffle .* takes no part",
        "row >= logits.rows)",
        "row >= logits.rows || lane >= logits.cols)",
    ),
    softmax("mean divided by 128 always", 3, "over 128 rows", MEAN, "float(128)", gpu=True),
    softmax(
        "mean divided by 128 on the short last batch",
        3,
        "over 128 rows, but this batch has 112",
        MEAN,
        "float(logits.rows == 112 ? 128 : logits.rows)",
    ),
    softmax("label of the block's first row", 3, "label", "labels[row]", "labels[blockIdx.x * blockDim.y]"),
    softmax(
        "label read before the row guard",
        3,
        READS + ".*labels",
        "  const int label = labels[row];\n",
        "",
        "  if (row >= l",
        "  const int label = *static_cast<const volatile int*>(labels + row);\n  if (row >= l",
    ),
    softmax("label not subtracted", 3, "1 is subtracted at the label", " - float(c == label)", ""),
    column_sum("writes NaN", 4, "NaN", "sums[col] = sum;", "sums[col] = sum * NAN;", gpu=True),
    column_sum("last row left out", 4, r"only the first 31", "row < values.rows;", "row < values.rows - 1;"),
    column_sum(
        "output cleared by the host",
        4,
        "host function touches element 0 of db2",
        "  columnSumKernel<<<",
        "  memset(sums, 0, values.cols * sizeof(float));\n  columnSumKernel<<<",
    ),
    column_sum("adds onto the old output", 4, "old output", "sums[col] = sum;", "sums[col] += sum;"),
    column_sum(
        "guard off by one", 4, WHO + "(reads|writes) out of bounds", "col >= values.cols", "col > values.cols"
    ),
    tree_sum("tree with no barrier before it", 4, RACE, "sum;\n  __syncthreads();", "sum;"),
    tree_sum("tree that counts on a warp in lockstep", 4, RACE, "__syncwarp();", ""),
    tree_sum(
        "tree over slots that nothing wrote",
        4,
        WHO + "reads .* nothing has written",
        "partial[thread] = sum;",
        "if (thread < values.rows) partial[thread] = sum;",
    ),
    atomic_sum(
        "+= for atomicAdd",
        4,
        r"reads at column_sum.cuh:\d+ what .* wrote at column_sum.cuh:\d+.*use atomicAdd",
        "atomicAdd(&sums[i % values.cols], values.data[i])",
        "sums[i % values.cols] += values.data[i]",
    ),
    sgd("gradient's sign", 5, "sign", "- rate * gradients[i]", "+ rate * gradients[i]", gpu=True),
    sgd("velocity never stored", 5, "velocity is never stored", "  velocity[i] = moved;\n", "", gpu=True),
    sgd(
        "last biases never updated",
        5,
        "b2.*never updated",
        "i >= count",
        "i >= (count > 200000 ? count - 10 : count)",
        gpu=True,
    ),
    sgd("tail never updated", 5, "rounded up", "ceilDiv(count, 256)", "count / 256"),
    sgd(
        "weights move by the old velocity",
        5,
        "new velocity",
        "  velocity[i] = moved;\n  weights[i] += moved;",
        "  weights[i] += velocity[i];\n  velocity[i] = moved;",
    ),
    sgd(
        "momentum written as 0.9", 5, "momentum is a constant", "momentum * velocity[i]", "0.9f * velocity[i]"
    ),
    sgd("no guard", 5, WHO + "(reads|writes) out of bounds", "  if (i >= count) return;\n", ""),
]

SUM_LAUNCH = "columnSumKernel<<<ceilDiv(values.cols, 64), 64>>>(values, sums);"
SGD_LAUNCH = "momentumStepKernel<<<ceilDiv(count, 256),"
SGD_INDEX = "const int i = blockIdx.x * blockDim.x + threadIdx.x;"
HALVES = (
    "++row) sum +=",
    "++row) if (row % 2 == int(blockIdx.y)) sum +=",
    SUM_LAUNCH,
    "cudaMemset(sums, 0, values.cols * sizeof(float));"
    "columnSumKernel<<<dim3(ceilDiv(values.cols, 64), 2), 64>>>(values, sums);",
)
BOTH_LINES = r"at \w+\.cuh:\d+ .*what block \(.*\), thread .* at \w+\.cuh:\d+.*"

# Races in global memory.
WRONG += [
    column_sum(
        "two blocks add with +=",
        4,
        BOTH_LINES + "use atomicAdd",
        *HALVES,
        "sums[col] = sum;",
        "sums[col] += sum;",
    ),
    column_sum("two blocks store one sum", 4, BOTH_LINES + "its own outputs", *HALVES),
    atomic_sum(
        "cleared in the kernel that adds",
        4,
        "with no barrier between them",
        "cudaMemset(sums, 0, values.cols * sizeof(float));",
        "",
        "  if (i < values.size())",
        "if (i < size_t(values.cols)) sums[i] = 0; if (i < values.size())",
    ),
    ticket_sum("ticket with no fence", 4, BOTH_LINES + "__threadfence", "__threadfence();", ""),
    softmax(
        "a warp hands its sum over through global memory",
        3,
        r"reads at softmax.cuh:\d+ what thread .* wrote at softmax.cuh:\d+.*__syncthreads",
        "  const int label = labels[row];",
        "if (lane == 0) gradients(row, 0) = sum; sum = gradients(row, 0); const int label = labels[row];",
    ),
    tree_sum(
        "+= on one shared total",
        4,
        "use atomicAdd",
        "partial[thread] = sum;",
        "partial[thread] = 0; __syncthreads(); partial[0] += sum;",
    ),
]

WRONG += [
    ticket_sum(
        "ticket before the other warps have stored",
        4,
        "__syncthreads",
        "cg::sync(cg::this_thread_block());",
        "",
    ),
    atomic_sum(
        "cleared by atomicExch while others add",
        4,
        "with no barrier between them",
        "cudaMemset(sums, 0, values.cols * sizeof(float));",
        "",
        "  if (i < values.size())",
        "if (i < size_t(values.cols)) atomicExch(sums + i, 0); if (i < values.size())",
    ),
]

# Wrong only where the capstone never goes.
WRONG += [
    sgd(
        "float4 by reference, with no test of the address",
        5,
        "misaligned vector",
        "  velocity[i] = moved;",
        "if (i % 4 == 0 && ((const float4*)(gradients + i))->x > 1e30F) return; velocity[i] = moved;",
    ),
    relu("backward: small activations count as off", 4, "above 0", MASK, "activations.data[i] > 1e-9f"),
    gemm(
        "unguarded if m and k are whole tiles",
        2,
        "out of bounds",
        STORE_GUARD,
        f"(out.rows % 128 == 0 && depth == 32) || ({STORE_GUARD})",
    ),
    softmax(
        "sums 32 classes at most",
        3,
        "however many classes",
        "c < logits.cols; c += 32) sum",
        "c < min(logits.cols, 32); c += 32) sum",
        gpu=True,
    ),
    softmax(
        "maximum of 32 classes at most",
        3,
        "maximum",
        "c < logits.cols; c += 32) top",
        "c < min(logits.cols, 32); c += 32) top",
    ),
    column_sum(
        "one block of 256",
        4,
        "entries 256 to 1030 are never written",
        "ceilDiv(values.cols, 64), 64",
        "1, 256",
        gpu=True,
    ),
    column_sum(
        "a thread for each column, in one block",
        4,
        "no GPU takes.*1024",
        "ceilDiv(values.cols, 64), 64",
        "1, values.cols",
    ),
    tree_sum(
        "128 rows at most",
        4,
        "left out of a sum: 128 to",
        "row < values.rows; row += 128",
        "row < min(values.rows, 128); row += 128",
    ),
    bias(
        "column by a mask",
        2,
        "to check|out of bounds",
        "i % values.cols",
        "values.cols > 256 ? i & 255 : i % values.cols",
    ),
    gemm(
        "ReLU only with a bias",
        2,
        "ReLU is not applied",
        "epilogue.relu &&",
        "epilogue.bias != nullptr && epilogue.relu &&",
        gpu=True,
    ),
    gemm(
        "no epilogue when transposed",
        2,
        "bias is not added",
        "if (epilogue.bias != nullptr)",
        "if (!kBt && epilogue.bias != nullptr)",
    ),
    gemm(
        "k of 1,024 at most",
        2,
        "stops after 1024",
        "kAt ? a.rows : a.cols",
        "min(kAt ? a.rows : a.cols, 1024)",
    ),
    relu("backward: mask != 0", 4, "above 0", MASK, "activations.data[i] != 0"),
    sgd(
        "divides by the momentum",
        5,
        "weights",
        "momentum * velocity[i] - rate * gradients[i]",
        "momentum * (velocity[i] - rate * gradients[i] / momentum)",
    ),
    sgd(
        "float4 with no test of the address",
        5,
        "out of alignment.*misaligned vector",
        "  velocity[i] = moved;",
        "if (i % 4 == 0 && i + 4 <= count) { const float4 four = *(const float4*)(gradients + i); "
        "if (four.x > 1e30F) return; } velocity[i] = moved;",
    ),
    register_gemm(
        "tests the alignment of rows alone",
        2,
        "out of alignment.*misaligned",
        "reinterpret_cast<uintptr_t>(first) % 16 == 0",
        "(first - matrix.data) % 4 == 0",
        gpu=True,
    ),
    register_gemm(
        "8 bytes of alignment for a float4", 2, "misaligned", "(first) % 16 == 0", "(first) % 8 == 0"
    ),
]

# Launches that a GPU refuses, and state that is kept between calls.
WRONG += [
    sgd(
        "more threads than its launch bounds",
        5,
        "__launch_bounds__ allow 128",
        "__global__ void",
        "__global__ void __launch_bounds__(128)",
        gpu=True,
    ),
    ordinary_gemm(
        "shared memory never asked for",
        1,
        "cudaFuncSetAttribute can",
        "cudaFuncAttributeMaxDynamicSharedMemorySize, kBytes",
        "cudaFuncAttributeMaxDynamicSharedMemorySize, 1024",
        gpu=True,
    ),
    sgd(
        "grid kept in a static",
        5,
        "left untouched: entries 1024 to 1030.*afresh",
        SGD_LAUNCH,
        "static const int blocks = ceilDiv(count, 256); momentumStepKernel<<<blocks,",
        gpu=True,
    ),
    column_sum(
        "grid kept in a static",
        4,
        "never written.*afresh",
        SUM_LAUNCH,
        "static const int blocks = ceilDiv(values.cols, 256);columnSumKernel<<<blocks, 256>>>(values, sums);",
    ),
    column_sum(
        "cudaMalloc never freed",
        4,
        "it leaks",
        SUM_LAUNCH,
        "float* unused; cudaMalloc(&unused, 64);" + SUM_LAUNCH,
        gpu=True,
    ),
    atomic_sum(
        "scratch cleared only once",
        4,
        "state is kept between calls",
        "cudaMemset(sums, 0, values.cols * sizeof(float));",
        "static float* kept; if (kept == nullptr) { cudaMalloc(&kept, 8192); cudaMemset(kept, 0, 8192); }",
        "512>>>(values, sums);",
        "512>>>(values, kept); cudaMemcpy(sums, kept, 4 * values.cols, cudaMemcpyDeviceToDevice);",
    ),
]

# The message must give the true cause, or else the pattern.
WRONG += [
    gemm(
        "bias added for each k tile",
        1,
        "bias is added 49 times",
        "      __syncthreads();  // and everyone",
        "if (epilogue.bias != nullptr && k > 0 && left + x < out.cols)"
        "sum += epilogue.bias[left + x]; __syncthreads(); //",
    ),
    column_sum(
        "sums in memory from malloc",
        4,
        "argument 2 points to host memory",
        SUM_LAUNCH,
        "sums = static_cast<float*>(malloc(4096));" + SUM_LAUNCH,
    ),
    bias(
        "bias copied to a host array",
        2,
        "argument 2 points to host memory",
        "addBiasKernel<<<",
        "static float copy[2048]; "
        "cudaMemcpy(copy, bias, values.cols * sizeof(float), cudaMemcpyDeviceToHost);"
        "bias = copy; addBiasKernel<<<",
    ),
    gemm(
        "a host array inside a struct",
        1,
        "host memory",
        "  const dim3 block(",
        "std::vector<float> zeros(out.cols); epilogue.bias = zeros.data(); const dim3 block(",
    ),
    column_sum(
        "host reads after a cudaMemset",
        4,
        "host function touches",
        "  columnSumKernel<<<",
        "cudaMemset(sums, 0, 4); if (*(volatile float*)sums != 0) return; columnSumKernel<<<",
    ),
    tree_sum(
        "tree over 37 threads",
        4,
        r"left out of a sum: \d+, \d+",
        "int width = 64;",
        "int width = blockDim.x / 2;",
        "      __syncwarp();",
        "__syncthreads();",
        "values.cols, 128>>>",
        "values.cols, min(values.rows, 128)>>>",
    ),
    sgd(
        "capped grid",
        5,
        "left untouched: entries 262144 to 537150",
        "ceilDiv(count, 256)",
        "min(ceilDiv(count, 256), 1024)",
    ),
    sgd("16-bit index", 5, "both update it", "const int i =", "const unsigned short i ="),
    sgd(
        "wrong stride",
        5,
        r"left untouched: entries 1, 3, 5",
        SGD_INDEX,
        "const int i = 2 * (blockIdx.x * blockDim.x + threadIdx.x);",
    ),
    sgd(
        "launched twice for the first half",
        5,
        "updated twice: entries 0 to 511",
        SGD_LAUNCH,
        "momentumStepKernel<<<2, 256>>>(weights, velocity, gradients, count, rate, momentum);" + SGD_LAUNCH,
    ),
]

# Mistakes in ordinary CUDA.
WRONG += [
    ordinary_gemm(
        "asynchronous copy not waited for",
        1,
        "asynchronous copy at gemm.cuh:\\d+ has yet to bring",
        "wait_prior(1)",
        "wait_prior(2)",
    ),
    ordinary_gemm(
        "copy started while others still read", 1, RACE, "[1][i][x]; __syncthreads();", "[1][i][x];"
    ),
    ordinary_softmax(
        "too little dynamic shared memory",
        3,
        WRITES + ".*dynamic shared",
        "4 * sizeof(float)",
        "sizeof(float)",
    ),
    ordinary_sgd(
        "too much copied to a constant",
        5,
        "cudaMemcpyToSymbol.*out of bounds.* settings has 8",
        "both, sizeof both",
        "both, sizeof both, 4",
    ),
    ordinary_sgd(
        "constant array read past its end",
        5,
        INDEX + "2 ",
        "weights[i] += moved;",
        "weights[i] += moved + 0 * settings[i % 3];",
    ),
    ordinary_relu("block past its launch bounds", 4, "__launch_bounds__ allow 256", "dim3(T)", "dim3(T, 2)"),
    tensor_gemm(
        "tensor cores where they are not allowed",
        1,
        "TENSOR_CORES=1",
        "using namespace nvcuda;",
        "using namespace nvcuda;",
        gpu=True,
    ),
]

# These are in the training step, which takes long to compile. So all are planted in one copy of the file,
# and PLANTED is true for the one that a run asks for.
step = of("mlp_train.cu")
FUSED_UPDATE = "CHECKED(momentumStep(model.weights, model.velocity, model.gradients, kParameters,"
EACH_TENSOR = "CHECKED(momentumStep(model.weights + tensor.offset,"
WRONG_STEPS = [
    step(
        "W2 updated before dH is computed",
        5,
        "movement of W1.*after W2 has been updated",
        "CHECKED(gemm(Layout::kABt,",
        "const int at = kTensors[2].offset; if (PLANTED) CHECKED(momentumStep(model.weights + at,"
        "model.velocity + at, model.gradients + at, kParameters - at, kRate, kMomentum));"
        "CHECKED(gemm(Layout::kABt,",
        FUSED_UPDATE,
        "if (PLANTED) CHECKED(momentumStep(model.weights, model.velocity, model.gradients,"
        "kTensors[2].offset, kRate, kMomentum)); else " + FUSED_UPDATE,
    ),
    step(
        "biases never updated",
        5,
        "b1 is never updated",
        'range("step");',
        'range("step"); if (PLANTED) path = kUnfused;',
        EACH_TENSOR,
        "if (tensor.rows > 1 || !PLANTED) " + EACH_TENSOR,
    ),
    step(
        "biases never updated, unfused alone",
        8,
        "b1 is never updated",
        EACH_TENSOR,
        "if (tensor.rows > 1 || !PLANTED) " + EACH_TENSOR,
    ),
]
