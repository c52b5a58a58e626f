#pragma once

namespace siglane::server {

// From now on gRPC's and Protobuf's messages go to the server's log, in its
// format. Any peer can cause them, so their rate is limited.
void CaptureLibraryLogs();

}  // namespace siglane::server
