"""Programs that a C++ compiler would take and nvcc does not. The mistake is on the last line of each."""

# The program, and what the refusal must say.
NOT_CUDA = {
    "launch without __global__": ("void k(int) {}\nvoid f() { k<<<1, 1>>>(1); }", "not declared __global__"),
    "launch of a __device__ function": (
        "template <int n> __device__ void k() {}\nvoid f() { k<2><<<1, 1>>>(); }",
        "k is launched",
    ),
    "call without chevrons": ("__global__ void k(int) {}\nvoid f() { k(1); }", "called with no <<<>>>"),
    "kernel that returns": ("\n__global__ int k() { return 1; }", "must return void"),
    "helper without __device__": (
        "float half_of(float x) { return x / 2; }\n__global__ void k(float* x) { *x = *x * half_of(*x); }",
        "calls half_of, which is a host function",
    ),
    "helper behind a macro": (
        "#define KERNEL __global__ void\ninline int f() { return 1; }\nKERNEL k(int* x) { *x = f(); }",
        "calls f",
    ),
    "member without __device__": (
        "struct V { float x; float twice() const { return 2 * x; } };\n"
        "__global__ void k(V* v) { v->x = v->twice(); }",
        "calls twice",
    ),
    "constexpr helper": (
        "constexpr int twice(int x) { return 2 * x; }\n__global__ void k(int* x, int n) { *x = twice(n); }",
        "calls twice",
    ),
    "device function on the host": (
        "__device__ int f() { return 1; }\nint g() { return f(); }",
        "g is a host function, and uses f",
    ),
    "barrier on the host": ("\nvoid wait() { __syncthreads(); }", "uses __syncthreads"),
    "std::max": (
        "#include <algorithm>\n__global__ void k(float* x) { *x = std::max(x[1], 0.f); }",
        "leave out std::",
    ),
    "std::numeric_limits": (
        "#include <limits>\n__global__ void k(float* x) { *x = -std::numeric_limits<float>::infinity(); }",
        "std::numeric_limits",
    ),
    "std::vector": (
        "#include <vector>\n__global__ void k(int* x) { std::vector<int> v(2); *x = v[0]; }",
        "std::vector",
    ),
    "std::cout": ("#include <iostream>\n__global__ void k() { std::cout << 1; }", "std::cout"),
    "rand": ("\n__global__ void k(int* x) { *x = rand(); }", "cannot call rand"),
    "throw": ("\n__global__ void k(int x) { if (x) throw 1; }", "exceptions"),
    "host variable": (
        "int scale = 2;\n__global__ void k(int* x) { *x = *x * scale; }",
        "scale, which is a host",
    ),
    "host array": (
        "const int table[3] = {1, 2, 3};\n__global__ void k(int* x) { *x = table[threadIdx.x]; }",
        "table, which is a host",
    ),
    "shared initializer": ("\n__global__ void k() { __shared__ int s = 0; }", "cannot have an initializer"),
    "array of variable length": (
        "\n__global__ void k(int* x, int n) { int a[n]; a[0] = 1; *x = a[*x]; }",
        "must be a constant",
    ),
    "shared array of variable length": (
        "\n__global__ void k(int* x) { __shared__ int a[blockDim.x]; *x = a[*x]; }",
        "must be a constant",
    ),
    "atomicAdd on long long": ("\n__global__ void k(long long* x) { atomicAdd(x, 1); }", "atomic"),
    "atomicAdd on size_t": ("\n__global__ void k(size_t* x) { atomicAdd(x, 1); }", "atomic"),
    "atomicMax on float": ("\n__global__ void k(float* x) { atomicMax(x, 1.f); }", "atomic"),
}
