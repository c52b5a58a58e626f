// The two forms of a load test's report. docs/performance.md has the fields.

#pragma once

#include <string>

#include "loadtest/driver/run.h"

namespace siglane::loadtest {

std::string ReportText(const Report& report);
std::string ReportJson(const Report& report);

// The text's lines on checked results and failed calls.
void AppendOutcome(const Report& report, std::string& text);

}  // namespace siglane::loadtest
