// The way into train, eval, predict, sweep and bench. commands.cpp defines it.
#pragma once

#include "options/options.h"

namespace mlp {

// Runs the one of those five that the command line names. Any failure is thrown as an Error.
void runModelCommand(const Options& options);

}  // namespace mlp
