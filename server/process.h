// Settings and metrics of the process as a whole.

#pragma once

#include "server/metrics.h"

namespace siglane::server {

// Before any thread starts.
void TuneProcess();

void ExportProcess(Metrics& metrics);

}  // namespace siglane::server
