// The version of the command, the library and the Python package. make and pip read it from here.
#pragma once

namespace mlp {

constexpr const char* kVersion = "2.0.0";

}  // namespace mlp
