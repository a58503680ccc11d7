// `mlp_train` with no command: runs the cases.
#pragma once

#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include "../run/transcript.h"
#include "request.h"

namespace mlp {

// A result, not yet run, for each case that --case names, in the cases' own order.
inline std::vector<CaseResult> chosenCases(const CapstoneRequest& request, const std::vector<Case>& cases) {
  std::vector<std::string> names;
  names.reserve(cases.size());
  for (const Case& each : cases) names.emplace_back(each.name);
  std::set<int> numbers;
  for (const std::string& word : request.cases) {
    const int byName = int(std::find(names.begin(), names.end(), word) - names.begin()) + 1;
    const int number = wholeNumber<int>(word).value_or(byName);
    if (number < 1 || number > int(cases.size())) {
      throw badUsage(format("there is no case '%s'. --case takes 1 to %zu, or these names: %s",
                            abridged(word).c_str(), cases.size(), joined(names, ", ").c_str()));
    }
    numbers.insert(number);
  }
  std::vector<CaseResult> results;
  for (const Case& each : cases) {
    if (numbers.empty() || numbers.count(each.number) > 0) results.push_back({each});
  }
  return results;
}

inline Exit runCases(const CapstoneRequest& request, const std::vector<Case>& cases, const Extras& extras) {
  std::vector<CaseResult> results = chosenCases(request, cases);
  claimOutputs({request.json, request.gradescope});
  const CapstoneData data = loadCapstoneData(request.data, extras.readSplit);

  CaseRunner runner(cases, data, request.seed, request.device, extras);
  std::set<std::string> announced;
  const CaseRunner::Listener listener{request.verbose ? printResult : printMessage,
                                      [&](const std::string& line) {
                                        if (announced.insert(line).second) printResult(line);
                                      }};
  listener.note(runner.deviceDescription());
  printOpening(data, request.seed);

  // A file that can be replaced is kept up to date, so a run that is killed keeps the points it has earned.
  for (CaseResult& result : results) {
    if (!files::isWrittenInPlace(request.gradescope.path))
      writeJson(request.gradescope, gradescopeJson(results));
    result = runner.run(result.which, request.timeout, listener);
    printVerdict(result);
    if (!result.passed && !request.keepGoing) break;
  }
  writeJson(request.gradescope, gradescopeJson(results));
  writeJson(request.json, resultsJson(results, data.name, request.seed, runner.deviceName()));
  printClosing(results, cases.size(), !request.cases.empty());
  runner.finish();
  return allPassed(results) ? Exit::kDone : Exit::kFailed;
}

}  // namespace mlp
