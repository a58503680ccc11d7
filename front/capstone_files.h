// Reads the capstone's images with the full program's readers, which find them however they were unpacked.
#pragma once

#include "src/capstone_data.h"

namespace mlp {

IdxSplit findIdxSplit(const std::string& folder, bool train);

}  // namespace mlp
