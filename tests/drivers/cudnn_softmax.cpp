// Serves cuDNN's accurate softmax, with the same requests as ops.cu. Nothing else links cuDNN.
#include <cuda_runtime_api.h>
#include <cudnn.h>

#include "requests.h"

namespace {

void check(cudaError_t status) {
  if (status != cudaSuccess) throw mlp::deviceError(cudaGetErrorString(status));
}

void check(cudnnStatus_t status) {
  if (status != CUDNN_STATUS_SUCCESS) throw mlp::deviceError(cudnnGetErrorString(status));
}

// The memory is given back when the process ends.
void* upload(const std::vector<float>& values) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, values.size() * sizeof(float)));
  check(cudaMemcpy(memory, values.data(), values.size() * sizeof(float), cudaMemcpyHostToDevice));
  return memory;
}

}  // namespace

int main() {
  cudnnHandle_t cudnn = nullptr;
  cudnnTensorDescriptor_t shape = nullptr;
  check(cudnnCreate(&cudnn));
  check(cudnnCreateTensorDescriptor(&shape));
  requests::serve([&](const std::string& name) {
    if (requests::readText() != "float32") throw mlp::badUsage("only float32 is served");
    const auto cols = int(requests::read<int64_t>());
    const auto values = requests::readArray<float>();
    std::vector<float> results(values.size());
    void* out = upload(results);
    check(cudnnSetTensor4dDescriptor(shape, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, int(values.size()) / cols,
                                     cols, 1, 1));
    const float one = 1;
    const float zero = 0;
    if (name == "softmax") {
      check(cudnnSoftmaxForward(cudnn, CUDNN_SOFTMAX_ACCURATE, CUDNN_SOFTMAX_MODE_INSTANCE, &one, shape,
                                upload(values), &zero, shape, out));
    } else {
      check(cudnnSoftmaxBackward(cudnn, CUDNN_SOFTMAX_ACCURATE, CUDNN_SOFTMAX_MODE_INSTANCE, &one, shape,
                                 upload(values), shape, upload(requests::readArray<float>()), &zero, shape,
                                 out));
    }
    check(cudaMemcpy(results.data(), out, results.size() * sizeof(float), cudaMemcpyDeviceToHost));
    requests::answer(results);
  });
}
