// The client library, driven as a daemon drives it.

#pragma once

#include <poll.h>
#include <siglane/client.h>

#include <cstddef>
#include <stdexcept>
#include <string>
#include <vector>

namespace siglane::test {

// "valid", "ok" and so on, or a status's name, a colon and the error.
inline std::string Summary(const siglane_result& result) {
  constexpr const char* kVerdicts[] = {"ok",        "valid",    "invalid",
                                       "malformed", "unsigned", "signed"};
  constexpr const char* kStatuses[] = {
      "OK",          "FULL",         "BAD_INPUT",   "BAD_PUBLIC_KEY",
      "NO_SUCH_KEY", "DENIED",       "UNAVAILABLE", "TIMED_OUT",
      "REFUSED",     "BAD_RESPONSE", "FORKED",      "NO_RESOURCES"};
  if (result.status == SIGLANE_OK) return kVerdicts[result.verdict];
  if (result.verdict != SIGLANE_NO_VERDICT) {
    throw std::logic_error("a failure came with a verdict");
  }
  return std::string(kStatuses[result.status]) + ": " + result.error;
}

// Throws if an item has two results, or if the descriptor stays quiet while one
// is missing.
class EventLoop {
 public:
  explicit EventLoop(const Client::Options& options)
      : client_(options), descriptor_(client_.fd()) {}

  Client& client() { return client_; }

  template <class Item, class... Context>
  siglane_status Submit(const Item& item, const Context&... context) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the tag is an index.
    void* tag = reinterpret_cast<void*>(summaries_.size());
    const siglane_status status = client_.Submit(item, context..., tag);
    if (status != SIGLANE_OK) return status;
    summaries_.emplace_back();
    ++missing_;
    return status;
  }

  // False if nothing happened for that long.
  bool Turn(int milliseconds) {
    pollfd event = {descriptor_, POLLIN};
    if (poll(&event, 1, milliseconds) == 0) return false;
    while (const siglane_result* result = client_.Next()) {
      std::string& summary =
          summaries_.at(reinterpret_cast<size_t>(result->tag));
      if (!summary.empty()) throw std::logic_error("an item has two results");
      summary = Summary(*result);
      --missing_;
    }
    return true;
  }

  // Of the items since it was last called, in the order of their submission.
  std::vector<std::string> Finish() {
    while (missing_ > 0) {
      if (!Turn(20'000)) throw std::runtime_error("a result never came");
    }
    std::vector<std::string> all;
    all.swap(summaries_);
    return all;
  }

 private:
  Client client_;
  int descriptor_;
  std::vector<std::string> summaries_;
  size_t missing_ = 0;
};

}  // namespace siglane::test
