// What arithmetic costs on a GPU. The figures are from the rate kernels of bench/corpus/arithmetic.cu.
#pragma once

#include <string>

namespace mlp::analysis {

struct Cost {
  float instructions = 0;
  float doubles = 0;      // of those, the ones for the float64 units
  float specials = 0;     // and for the special function units
  float latency = 0;      // in cycles
  bool branches = false;  // for its rare cases, so that later work cannot begin meanwhile
};

constexpr Cost kPlain{1, 0, 0, 4};
constexpr Cost kPlain64{1, 1, 0, 8};
constexpr Cost kWide{2, 0, 0, 9};  // of 64-bit integers
constexpr Cost kWideProduct{4, 0, 0, 12};
constexpr Cost kConversion{1, 0, 1, 14};
constexpr Cost kApproximation{3, 0, 1, 26};    // __expf, __sinf, rsqrtf and their kin
constexpr Cost kDivision{11, 0, 1, 58, true};  // a square root is alike
constexpr Cost kDivision64{17, 9, 1, 110, true};
constexpr Cost kIntegerDivision{17, 0, 3, 80};
constexpr Cost kIntegerDivision64{60, 0, 3, 270,
                                  true};  // less where both numbers are small, and more where not
constexpr Cost kGridBarrier{10, 0, 0, 2500, true};

// Of a function of <math.h>. For any other name it is nothing.
inline Cost costOfFunction(const std::string& name) {
  static constexpr struct {
    const char* names;
    Cost single, twice;
  } kFunctions[] = {
      {" fma fmin fmax ldexp ", kPlain, kPlain64},
      {" floor ceil trunc rint nearbyint round lrint llrint lround llround ", kConversion, {1, 1, 1, 20}},
      {" sqrt ", kDivision, kDivision64},
      {" exp exp2 exp10 ", {8, 0, 1, 43}, {29, 15, 0, 150, true}},
      {" tanh ", {16, 0, 2, 65}, {45, 25, 1, 230, true}},
      {" log log2 log10 log1p expm1 erf sinh cosh atan asin acos cbrt hypot ",
       {26, 0, 1, 90},
       {55, 28, 1, 260, true}},
      {" sin cos ", {30, 0, 2, 108, true}, {42, 16, 2, 230, true}},
      {" tan erfc atan2 fmod remainder asinh acosh atanh ", {42, 0, 3, 150, true}, {75, 40, 2, 350, true}},
      {" sincos ",
       {55, 0, 3, 210, true},
       {80, 32, 3, 440, true}},  // g++ joins a sine and a cosine, and nvcc does not
      {" pow lgamma tgamma ", {77, 0, 3, 258, true}, {180, 85, 3, 800, true}},
  };
  for (const auto& [list, single, twice] : kFunctions) {
    const std::string names = list;
    if (names.find(" " + name + " ") != std::string::npos) return twice;
    if (name.size() > 1 && name.back() == 'f' &&
        names.find(" " + name.substr(0, name.size() - 1) + " ") != std::string::npos)
      return single;
  }
  return {};
}

}  // namespace mlp::analysis
