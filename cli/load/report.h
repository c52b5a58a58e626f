// The two forms of a load test's report. docs/performance.md has the fields.

#pragma once

#include <string>

#include "loadtest/table/table_run.h"

namespace siglane::cli {

std::string ReportText(const loadtest::Report& report);
std::string ReportJson(const loadtest::Report& report);
std::string ReportText(const loadtest::TableReport& report);
std::string ReportJson(const loadtest::TableReport& report);

}  // namespace siglane::cli
