// The audits and the runner as one part, so that the compiler reads their headers once.

// NOLINTBEGIN(bugprone-suspicious-include)
#include "audits/auditor.cpp"
#include "run/run.cpp"
// NOLINTEND(bugprone-suspicious-include)
