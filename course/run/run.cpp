// The run of run.h.

#include "run.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "../audits/auditor.h"
#include "../flags.h"
#include "base/bundled_data.h"
#include "run_cases.h"

namespace mlp::course {
namespace {

std::string dataFolder(const CapstoneRequest& request) {
  std::string folder = request.data.empty() ? bundledDataFolder() : request.data;
  if (isFolder(folder)) return folder;
  throw badFile(
      folder, std::string(pathExists(folder) ? "is not a folder" : "no such folder") +
                  "; the cases need a folder with the four IDX files (for other data, use mlp_train train)");
}

AuditedSetup setupOf(const CapstoneRequest& request, const Extras& extras) {
  AuditedSetup setup{dataFolder(request), {}, request.seed, request.tensorCores};
  if (extras.readFiles) {
    setup.files = extras.readFiles(setup.folder);
  } else {
    for (const std::string& name : listFolder(setup.folder)) {
      if (name.find("-ubyte") != std::string::npos) protectInput(joinPath(setup.folder, name));
    }
  }
  return setup;
}

// "a.b" becomes the member b of an object a. A name with several values gets an array.
void report(const Measurements& measured, const Verdict& verdict) {
  for (const std::string& line : measured.lines) verdict.note(line);
  std::map<std::string, Json::Array> numbers;
  for (const auto& [name, values] : measured.numbers) {
    for (const double value : values) numbers[name].emplace_back(value);
  }
  std::map<std::string, Json::Object> objects;
  for (const auto& [name, values] : numbers) {
    const Json value = values.size() == 1 ? values[0] : Json(values);
    const size_t dot = name.find('.');
    if (dot == std::string::npos) verdict.record(name, value);
    if (dot != std::string::npos) objects[name.substr(0, dot)].push_back({name.substr(dot + 1), value});
  }
  for (const auto& [name, members] : objects) verdict.record(name, members);
}

// A whole run records its mean step. A grade goes by the median, which no slow epoch moves.
void reportMedianStep(const Measurements& measured, const Verdict& verdict) {
  std::map<std::string, std::vector<double>> numbers(measured.numbers.begin(), measured.numbers.end());
  std::vector<double>& epochs = numbers["fused.epoch_ms"];
  for (const double meanStep : numbers["fused.us_per_step"]) {
    std::sort(epochs.begin(), epochs.end());
    const double meanEpoch = std::accumulate(epochs.begin(), epochs.end(), 0.0) / double(epochs.size());
    verdict.note(format(" time: %.1f us", meanStep * epochs[epochs.size() / 2] / meanEpoch));
  }
}

class CapstoneSuite final : public Suite {
 public:
  CapstoneSuite(const CapstoneRequest& request, const Extras& extras, Device& device, const Verdict& verdict)
      : request_(request), extras_(extras), device_(device), verdict_(verdict) {
    AuditedSetup setup = setupOf(request, extras);
    setup.running = [&verdict](const std::string& what) { verdict.running(what); };
    capstone_ = openAudited(device, learnersKernels(device.select()), std::move(setup));
  }

  std::string dataset() const override { return capstone_->dataset(); }
  std::string openingLines() const override { return capstone_->openingLines(); }

  void run(int number) override {
    if (capstone_->needsReference(number)) {
      const auto [line, accuracy] =
          verdict_.offTheClock("the float64 reference", [&] { return capstone_->reference(); });
      verdict_.announce(line);
      verdict_.record("reference_accuracy_percent", accuracy);
    }
    Measurements measured;
    try {
      capstone_->runCase(number, measured);
    } catch (...) {
      report(measured, verdict_);
      throw;
    }
    report(measured, verdict_);
    if (request_.time) reportMedianStep(measured, verdict_);
    if (request_.corners) auditContract(caseNames()[number - 1]);

    // Last of all, since a kernel that faults leaves the GPU unusable to this process.
    if (number < int(caseNames().size()) || !device_.isGpu() || !extras_.timeTunedEngine) return;
    verdict_.settle();
    extras_.timeTunedEngine(*capstone_, device_, dataFolder(request_), request_.seed, verdict_);
  }

 private:
  const CapstoneRequest& request_;
  const Extras& extras_;
  Device& device_;
  const Verdict& verdict_;
  std::unique_ptr<Capstone> capstone_;
};

// It runs in this process, not in a worker, so the profiler has no fork to follow.
Exit runProfile(const CapstoneRequest& request, const Extras& extras) {
  claimOutputs({request.json});
  AuditedSetup setup = setupOf(request, extras);
  Device device(request.device);
  const std::unique_ptr<Capstone> capstone =
      openAudited(device, learnersKernels(device.select()), std::move(setup));
  printMessage(device.description());

  Json results = Json::object({{"engine", request.engine}, {"variant", "textbook"}});
  if (request.engine == "fused" || request.engine == "unfused") {
    results.set("epoch_ms", capstone->profile(request.engine == "fused"));
  } else {
    results = extras.profileEngine(request.engine, *capstone, device, dataFolder(request), request.seed);
  }
  writeJson(request.json, results.set("device", device.name()));
  printResult("profile-only: captured one " + results.at("engine").asString() + " epoch after warm-up");
  return Exit::kDone;
}

}  // namespace

Exit runCapstone(const CapstoneRequest& request, const Extras& extras) {
  if (request.profile) return runProfile(request, extras);
  return runCases(request, caseNames(), [&](Device& device, const Verdict& verdict) {
    return std::make_unique<CapstoneSuite>(request, extras, device, verdict);
  });
}

int runAlone(int argc, char** argv) {
  return runMain([&] {
    const std::optional<Flags> flags = readFlags({argv + 1, argv + argc}, {{"--case", "LIST"},
                                                                           {"--data", "DIR"},
                                                                           {"--device", "auto|cpu|gpu|gpu:N"},
                                                                           {"--engine", "fused|unfused"},
                                                                           {"--gradescope", "FILE"},
                                                                           {"--json", "FILE"},
                                                                           {"--keep-going", ""},
                                                                           {"--no-corners", ""},
                                                                           {"--profile", ""},
                                                                           {"--seal", "TEXT"},
                                                                           {"--seed", "N"},
                                                                           {"--tensor-cores", ""},
                                                                           {"--threads", "N"},
                                                                           {"--time", ""},
                                                                           {"--timeout", "SECONDS"},
                                                                           {"--verbose", ""}});
    constexpr const char* kEngines[] = {"fused", "unfused"};
    return flags ? runCapstone(capstoneRequest(*flags, kEngines)) : Exit::kDone;
  });
}

}  // namespace mlp::course
