// Numbered cases that a worker process can run.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/device/device.h"
#include "verdict.h"

namespace mlp::course {

class Suite {
 public:
  virtual ~Suite() = default;

  virtual std::string dataset() const = 0;
  virtual std::string openingLines() const = 0;  // of stdout
  virtual void run(int number) = 0;  // counted from 1. It passes by returning, and fails by throwing
};

// Called in each new worker. The suite reports to `verdict`. Throws if its data is bad.
using OpenSuite = std::function<std::unique_ptr<Suite>(Device& device, const Verdict& verdict)>;

}  // namespace mlp::course
