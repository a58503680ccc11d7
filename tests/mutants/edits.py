"""What a mutant is, and the pieces of source and of messages that several of them use."""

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
