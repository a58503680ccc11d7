// What a run of the cases prints, and the files that it writes.
//
// stdout is the grader's, and the same for every correct build on every machine. stderr is the reader's.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "base/console.h"
#include "base/json.h"
#include "runner.h"

namespace mlp::course {

inline void printVerdict(const CaseResult& result, const std::string& seal) {
  const std::string title = format("case %d %s: ", result.which.number, result.which.name.c_str());
  if (!result.passed) printMessage(title + result.failure);
  printResult(title + (result.passed ? "passed" + seal : "FAILED"));
}

inline bool allPassed(const std::vector<CaseResult>& results) {
  return std::all_of(results.begin(), results.end(), [](const CaseResult& result) { return result.passed; });
}

// `picked` is whether --case was given.
inline void printClosing(const std::vector<CaseResult>& results, size_t allCases, bool picked) {
  if (!allPassed(results)) return printResult("at least one case failed");
  printResult(picked ? format("%zu of %zu cases run, all passed", results.size(), allCases)
                     : "all eight cases passed");
}

inline Json resultsJson(const std::vector<CaseResult>& results, const std::string& dataset, uint64_t seed,
                        const std::string& device) {
  Json cases = Json::array();
  for (const CaseResult& result : results) {
    const char* verdict = result.passed ? "passed" : "failed";
    cases.push(Json::object({{"number", result.which.number},
                             {"name", result.which.name},
                             {"status", result.ran ? verdict : "not run"},
                             {"seconds", result.seconds},
                             {"failure", result.failure.empty() ? Json() : Json(result.failure)},
                             {"measurements", result.measurements}}));
  }
  return Json::object({{"passed", allPassed(results)},
                       {"device", device},
                       {"dataset", dataset},
                       {"seed", seed},
                       {"cases", cases}});
}

// Gradescope's results.json, at a point a case. It never holds the seed, which a course may keep secret.
inline Json gradescopeJson(const std::vector<CaseResult>& results) {
  Json tests = Json::array();
  for (const CaseResult& result : results) {
    std::vector<std::string> lines = result.notes;
    if (!result.passed)
      lines.insert(lines.begin(), result.ran ? result.failure : "not run: the run stopped before it");
    if (!result.passed && !result.printed.empty()) lines.push_back("stderr:\n" + validUtf8(result.printed));
    tests.push(Json::object({{"number", std::to_string(result.which.number)},
                             {"name", result.which.name},
                             {"score", int(result.passed)},
                             {"max_score", 1},
                             {"status", result.passed ? "passed" : "failed"},
                             {"output", joined(lines, "\n")}}));
  }
  return Json::object({{"tests", tests}});
}

}  // namespace mlp::course
