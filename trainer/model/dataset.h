// Rows of numbers, ready to train on: what every reader produces and every engine consumes.
#pragma once

#include <cstdint>
#include <type_traits>
#include <variant>
#include <vector>

#include "base/arithmetic.h"

namespace mlp {

// The value that the network sees for a stored cell. A byte is scaled in float32 at every precision,
// so that a pixel is always float(byte) / 255.0f.
template <class T, class Stored>
MLP_HOST_DEVICE T scaledCell(Stored cell, double offset, double divisor) {
  if constexpr (std::is_same_v<Stored, uint8_t>) {
    return T((float(cell) - float(offset)) / float(divisor));
  } else {
    return T((double(cell) - offset) / divisor);
  }
}

struct Dataset {
  int rows = 0;
  int features = 0;

  // rows x features, row-major, finite and unscaled. Byte images stay bytes.
  std::variant<std::vector<uint8_t>, std::vector<float>, std::vector<double>> cells;
  std::vector<double> offsets;   // one for each feature
  std::vector<double> divisors;  // one for each feature

  // Classification fills `labels` and regression `targets`. Rows to predict have neither.
  std::vector<int> labels;             // one for each row, from 0
  std::vector<double> targets;         // rows x outputs, already scaled
  std::vector<double> classWeights{};  // of each class's rows in the loss; empty if all count alike

  // Writes one row's scaled features.
  template <class T>
  MLP_INLINE void readRow(int row, T* out) const {
    if (const auto* bytes = std::get_if<0>(&cells)) return scaleRow(bytes->data(), row, out);
    if (const auto* floats = std::get_if<1>(&cells)) return scaleRow(floats->data(), row, out);
    scaleRow(std::get_if<2>(&cells)->data(), row, out);
  }

  // A copy of the given rows, in the given order.
  Dataset select(const std::vector<int>& chosen) const {
    const auto pick = [&](const auto& from) {
      const size_t width = rows > 0 ? from.size() / rows : 0;
      std::decay_t<decltype(from)> to;
      to.reserve(chosen.size() * width);
      for (const int row : chosen)
        to.insert(to.end(), from.data() + row * width, from.data() + (row + 1) * width);
      return to;
    };
    Dataset part{int(chosen.size()), features,      {},          offsets, divisors,
                 pick(labels),       pick(targets), classWeights};
    std::visit([&](const auto& stored) { part.cells = pick(stored); }, cells);
    return part;
  }

 private:
  template <class Stored, class T>
  MLP_INLINE void scaleRow(const Stored* __restrict__ all, int row, T* __restrict__ out) const {
    const Stored* in = all + size_t(row) * features;
    const double* offset = offsets.data();
    const double* divisor = divisors.data();
    for (int i = 0, count = features; i < count; ++i) out[i] = scaledCell<T>(in[i], offset[i], divisor[i]);
  }
};

}  // namespace mlp
