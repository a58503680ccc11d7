// Runs the kernels of emulator.cuh, as the ordinary build does: with no help from the compiler.
//
//   emulator cpu|gpu built-ins       writes a float32 table to stdout
//   emulator cpu|gpu numbers COUNT   the same, for that many floats from stdin
//   emulator cpu|gpu NAME...         tries each kernel, and prints a line on it

#include <cstdio>
#include <string>
#include <vector>

#include "course/audits/guarded_buffer.h"

#define MLP_DEVICE_CODE "../../tests/drivers/emulator.cuh"
#define MLP_INSPECTED
#include "trainer/device/compile_twice.h"

// Calls the form of a device function that suits the device.
#ifdef __CUDACC__
#define MLP_ON(device, ...) ((device).select() ? gpu::__VA_ARGS__ : emulated::__VA_ARGS__)
#else
#define MLP_ON(device, ...) ((device).select(), emulated::__VA_ARGS__)
#endif

namespace mlp {
namespace {

void writeOut(const GuardedBuffer<float>& table) {
  std::fwrite(table.read().data(), sizeof(float), table.size(), stdout);
}

void tryKernel(Device& device, const std::string& name) {
  const GuardedBuffer<float> out(device, std::vector<float>(64), "out");
  try {
    MLP_ON(device, textbook::attempt(name, out.data()));
    std::printf("ran: %.4f %s\n", out.read()[0], out.damage().c_str());
  } catch (const Error& error) {
    std::puts(error.what());
  }
}

void serve(const std::vector<std::string>& words) {
  Device device({words.at(0) == "gpu" ? DeviceRequest::kGpu : DeviceRequest::kCpu});
  if (words.at(1) == "built-ins") {
    const GuardedBuffer<float> out(device, size_t(10) * 64);
    MLP_ON(device, textbook::showBuiltIns(out.matrix(10, 64)));
    writeOut(out);
  } else if (words[1] == "numbers") {
    std::vector<float> values(std::stoi(words.at(2)));
    values.resize(std::fread(values.data(), sizeof(float), values.size(), stdin));
    const GuardedBuffer<float> inputs(device, values);
    const GuardedBuffer<float> out(device, 3 * values.size());
    MLP_ON(device, textbook::showNumbers(inputs.data(), out.matrix(3, int(values.size()))));
    writeOut(out);
  } else {
    for (size_t i = 1; i < words.size(); ++i) tryKernel(device, words[i]);
  }
}

}  // namespace
}  // namespace mlp

int main(int argc, char** argv) {
  try {
    mlp::serve({argv + 1, argv + argc});
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
