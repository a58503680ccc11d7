// IEEE half precision as a storage format. Only tensor cores compute with it.
#pragma once

#include <cstdint>
#include <type_traits>

#include "arithmetic.h"

namespace mlp {

struct Half {
  uint16_t bits;
};

template <class T>
constexpr bool kIsHalf = std::is_same_v<T, Half>;

// Rounds to the nearest, ties to even.
MLP_HOST_DEVICE Half toHalf(float value) {
  const auto sign = uint16_t(exact::bitCast<uint32_t>(value) >> 16 & 0x8000);
  const float size = exact::abs(value);
  if (!(size < 65520.0F)) return {uint16_t(sign | (size != size ? 0x7e00 : 0x7c00))};
  // Adding a power of two 13 binades up leaves just the ten bits that a half keeps, rounded.
  const uint32_t exponent = greater(exact::bitCast<uint32_t>(size) >> 23, 113U);
  const uint32_t anchor = (exponent + 13) << 23;
  const uint32_t kept = exact::bitCast<uint32_t>(size + exact::bitCast<float>(anchor)) - anchor;
  return {uint16_t(sign | (((exponent - 113) << 10) + kept))};
}

MLP_HOST_DEVICE float toFloat(Half half) {
  const uint32_t size = half.bits & 0x7fffU;
  const float value = size >= 0x7c00 ? exact::bitCast<float>(size << 13 | 0x7f800000U)
                                     : exact::bitCast<float>(size << 13) * 0x1p112F;
  return half.bits >= 0x8000 ? -value : value;
}

}  // namespace mlp
