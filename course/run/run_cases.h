// `mlp_train` with no command: runs the cases.
#pragma once

#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include "transcript.h"
#include "request.h"

namespace mlp::course {

// A result, not yet run, for each case that --case names, in the cases' own order.
inline std::vector<CaseResult> chosenCases(const CapstoneRequest& request,
                                           const std::vector<std::string>& names) {
  std::set<int> numbers;
  for (const std::string& word : request.cases) {
    const int byName = int(std::find(names.begin(), names.end(), word) - names.begin()) + 1;
    const int number = wholeNumber<int>(word).value_or(byName);
    if (number < 1 || number > int(names.size())) {
      throw badUsage(format("there is no case '%s'. --case takes 1 to %zu, or these names: %s",
                            abridged(word).c_str(), names.size(), joined(names, ", ").c_str()));
    }
    numbers.insert(number);
  }
  std::vector<CaseResult> results;
  for (int number = 1; number <= int(names.size()); ++number) {
    if (numbers.empty() || numbers.count(number) > 0) results.push_back({Case{number, names[number - 1]}});
  }
  return results;
}

inline Exit runCases(const CapstoneRequest& request, const std::vector<std::string>& names,
                     const OpenSuite& open) {
  std::vector<CaseResult> results = chosenCases(request, names);
  claimOutputs({request.json, request.gradescope});

  CaseRunner runner(open, request.device);
  std::set<std::string> announced;
  const CaseRunner::Listener listener{request.verbose ? printResult : printMessage,
                                      [&](const std::string& line) {
                                        if (announced.insert(line).second) printResult(line);
                                      }};
  listener.note(runner.found("description"));
  printResult(runner.found("opening"));

  // A file that can be replaced is kept up to date, so a run that is killed keeps the points it has earned.
  for (CaseResult& result : results) {
    if (!files::isWrittenInPlace(request.gradescope.path))
      writeJson(request.gradescope, gradescopeJson(results));
    result = runner.run(result.which, request.timeout, listener);
    printVerdict(result, request.seal);
    if (!result.passed && !request.keepGoing) break;
  }
  writeJson(request.gradescope, gradescopeJson(results));
  writeJson(request.json,
            resultsJson(results, runner.found("dataset"), request.seed, runner.found("device")));
  printClosing(results, names.size(), !request.cases.empty());
  runner.finish();
  return allPassed(results) ? Exit::kDone : Exit::kFailed;
}

}  // namespace mlp::course
