"""Mistakes of address: past an edge, misaligned, or in the wrong memory."""

from edits import (
    FETCH_A,
    INDEX,
    LOAD_GUARD,
    PLACE_A,
    READS,
    STORE,
    STORE_GUARD,
    SUM_LAUNCH,
    WHO,
    WRITES,
    bias,
    column_sum,
    dynamic_gemm,
    gemm,
    ordinary_sgd,
    ordinary_softmax,
    register_gemm,
    relu,
    sgd,
    softmax,
)

ADDRESSES = [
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
        "output stride taken from b", 2, "stride|out of bounds", STORE, "out.data[row * b.cols + col] = sum;"
    ),
    gemm(
        "shared tile too small",
        1,
        WRITES + ".*shared tile",
        "float tileA[kTile]",
        "float tileA[kTile - 1]",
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
    bias("no guard", 2, WHO + "(reads|writes) out of bounds", "if (i < values.size()) ", ""),
    relu(
        "backward: no guard",
        4,
        WHO + "(reads|writes) out of bounds",
        "if (i < gradients.size()) ",
        "",
    ),
    relu("forward: no guard", 2, WHO + "(reads|writes) out of bounds", "i < values.size() && ", ""),
    softmax(
        "label read before the row guard",
        3,
        READS + ".*labels",
        "  const int label = labels[row];\n",
        "",
        "  if (row >= l",
        "  const int label = *static_cast<const volatile int*>(labels + row);\n  if (row >= l",
    ),
    column_sum(
        "output cleared by the host",
        4,
        "host function touches element 0 of db2",
        "  columnSumKernel<<<",
        "  memset(sums, 0, values.cols * sizeof(float));\n  columnSumKernel<<<",
    ),
    column_sum(
        "guard off by one", 4, WHO + "(reads|writes) out of bounds", "col >= values.cols", "col > values.cols"
    ),
    sgd("no guard", 5, WHO + "(reads|writes) out of bounds", "  if (i >= count) return;\n", ""),
    sgd(
        "float4 by reference, with no test of the address",
        5,
        "misaligned vector",
        "  velocity[i] = moved;",
        "if (i % 4 == 0 && ((const float4*)(gradients + i))->x > 1e30F) return; velocity[i] = moved;",
    ),
    gemm(
        "unguarded if m and k are whole tiles",
        2,
        "out of bounds",
        STORE_GUARD,
        f"(out.rows % 128 == 0 && depth == 32) || ({STORE_GUARD})",
    ),
    bias(
        "column by a mask",
        2,
        "to check|out of bounds",
        "i % values.cols",
        "values.cols > 256 ? i & 255 : i % values.cols",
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
    column_sum(
        "a copy in the wrong direction",
        4,
        "direction is wrong.*make it cudaMemcpyHostToDevice",
        SUM_LAUNCH,
        "const float zero = 0; cudaMemcpy(sums, &zero, 4, cudaMemcpyDeviceToHost);" + SUM_LAUNCH,
        gpu=True,
    ),
]
