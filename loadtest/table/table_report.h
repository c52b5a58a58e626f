// The two forms of a full table's report. docs/performance.md has the fields.

#pragma once

#include <string>

#include "loadtest/table/table_run.h"

namespace siglane::loadtest {

std::string ReportText(const TableReport& report);
std::string ReportJson(const TableReport& report);

}  // namespace siglane::loadtest
