// What the driver sends, and how the answers are checked, for any unary RPC.

#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace siglane::loadtest {

// Which of OpenSSL's rates an item is compared with.
enum class Operation { kSign, kVerify };

// Calls that are reported together.
struct CallKind {
  std::string method;  // As gRPC names it: "/package.Service/Method".
  size_t batch_size;
  Operation operation;
};

struct Request {
  size_t kind;  // Into Workload::kinds().
  // Serialized beforehand, so that a call costs the client nothing per item.
  // The workload owns it.
  std::string_view message;
  size_t items;  // Signatures to make or to verify.
  size_t tag;    // For the workload's own use.
};

struct Checks {
  void Fail(uint64_t items, std::string_view reason) {
    if (first_wrong.empty()) first_wrong = reason;
    wrong += items;
  }

  uint64_t verdicts = 0;         // Compared with the known answers.
  uint64_t tampered_caught = 0;  // Rightly reported as not valid.
  uint64_t signatures = 0;       // Returned by the server, and verified here.
  uint64_t signatures_by_openssl = 0;
  uint64_t wrong = 0;
  std::string first_wrong;
};

// Next and Check may run at once on two threads; neither runs beside itself.
class Workload {
 public:
  virtual ~Workload() = default;

  const std::vector<CallKind>& kinds() const { return kinds_; }

  // Nothing once the workload is used up.
  virtual std::optional<Request> Next() = 0;

  // Takes the answer to a successful call. Other calls are being timed, so
  // whatever is slow is left to Finish.
  virtual void Check(const Request& request, std::string_view response) = 0;

  // After the last call.
  virtual Checks Finish() { return checks_; }

 protected:
  std::vector<CallKind> kinds_;
  Checks checks_;
};

}  // namespace siglane::loadtest
