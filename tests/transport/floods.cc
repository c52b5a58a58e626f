#include "tests/transport/floods.h"

#include <zlib.h>

#include <algorithm>
#include <csignal>
#include <future>
#include <random>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "proto/limits.h"
#include "tests/end_to_end/signature_client.h"

namespace siglane::test {
namespace {

using namespace std::chrono_literals;
using FloodClock = std::chrono::steady_clock;

constexpr char kSignPath[] = "/siglane.v1.SignatureService/SignBatch";
constexpr char kVerifyPath[] = "/siglane.v1.SignatureService/VerifyBatch";

double SecondsSince(FloodClock::time_point start) {
  return std::chrono::duration<double>(FloodClock::now() - start).count();
}

const OpenSslKey& FloodKey() {
  static const OpenSslKey kKey;
  return kKey;
}

std::string Repeated(const std::string& part, size_t times) {
  std::string whole;
  whole.reserve(part.size() * times);
  while (times-- > 0) whole += part;
  return whole;
}

// Of valid items, which fill `bytes` as nearly as they can.
CrowdPlan Verifying(size_t items, size_t bytes = 0) {
  v1::VerifyBatchRequest request = VerifyRequest(FloodKey(), 1);
  if (bytes != 0) {
    const std::string message((bytes - 128) / items - 90, 'm');
    request.mutable_items(0)->set_message(message);
    request.mutable_items(0)->set_signature(
        FloodKey().SignDigest(OpenSslHash("SHA256", message)));
  }
  CrowdPlan plan{.path = kVerifyPath, .request = request.SerializeAsString()};
  request.clear_public_keys();
  plan.request += Repeated(request.SerializeAsString(), items - 1);
  v1::VerifyBatchResponse response;
  for (size_t i = 0; i < items; ++i) response.add_verdicts(v1::VERDICT_VALID);
  plan.response = response.SerializeAsString();
  return plan;
}

// Each response is over a megabyte.
CrowdPlan Signing() {
  return {.path = kSignPath,
          .request = SignRequest(kMaxBatchItems).SerializeAsString()};
}

CrowdPlan From(size_t connections, size_t calls, CrowdPlan plan) {
  plan.connections = connections;
  plan.calls = calls;
  return plan;
}

CrowdPlan Misbehaving(Habit habit, const FloodScale& scale, CrowdPlan plan) {
  plan.habit = habit;
  plan.stay = scale.duration;
  return From(scale.callers / 8, scale.callers, std::move(plan));
}

std::string GzippedZeros(size_t mib) {
  z_stream stream{};
  deflateInit2(&stream, 1, Z_DEFLATED, 16 + MAX_WBITS, 8, Z_RLE);
  std::string zeros(size_t{1} << 20, '\0');
  std::string out(mib << 13, '\0');
  stream.next_out = reinterpret_cast<Bytef*>(out.data());
  stream.avail_out = out.size();
  while (mib-- > 0) {
    stream.next_in = reinterpret_cast<Bytef*>(zeros.data());
    stream.avail_in = zeros.size();
    deflate(&stream, mib == 0 ? Z_FINISH : Z_NO_FLUSH);
  }
  out.resize(stream.total_out);
  deflateEnd(&stream);
  return out;
}

// Ten times the calls that the server completes when it is kept just busy.
CrowdPlan TenfoldLoad(size_t items, const FloodScale& scale,
                      const std::string& address) {
  CrowdPlan plan = From(4, 8, Verifying(items));
  double seconds = 0;
  for (; seconds < 0.25; plan.calls *= 2) {
    const auto start = FloodClock::now();
    RunCrowd(address, plan);
    seconds = SecondsSince(start);
  }
  plan.calls_per_second = 10 * (static_cast<double>(plan.calls) / 2) / seconds;
  plan.deadline = 1s;
  const std::chrono::duration<double> duration = scale.duration;
  const auto calls =
      static_cast<size_t>(plan.calls_per_second * duration.count());
  return From(scale.callers / 4, calls, std::move(plan));
}

// Retries as docs/api.md says. Its batches have one forged item each.
class WellBehavedClient {
 public:
  WellBehavedClient(const RunningServer& server, const FloodScale& scale,
                    FloodReport& report)
      : client_(server), patience_(scale.patience), report_(report) {}

  void Verify(size_t items) {
    v1::VerifyBatchRequest request = VerifyRequest(FloodKey(), items);
    request.mutable_items(0)->set_digest(NumberedDigest(1));
    std::vector<int> want(items, v1::VERDICT_VALID);
    want[0] = v1::VERDICT_INVALID;

    const auto start = FloodClock::now();
    v1::VerifyBatchResponse response;
    grpc::Status status = Attempt(request, response);
    while (Retryable(status) && SecondsSince(start) < 60) {
      ++report_.retries;
      std::this_thread::sleep_for(
          std::chrono::milliseconds(10 + random_() % 40));
      status = Attempt(request, response);
    }
    report_.longest_wait = std::max(report_.longest_wait, SecondsSince(start));
    if (status.ok() && std::ranges::equal(response.verdicts(), want)) {
      ++report_.served;
    } else {
      report_.faults.push_back(
          "the well-behaved client got " +
          (status.ok() ? "wrong verdicts" : status.error_message()));
    }
  }

 private:
  static bool Retryable(const grpc::Status& status) {
    return status.error_code() == grpc::UNAVAILABLE ||
           status.error_code() == grpc::RESOURCE_EXHAUSTED ||
           status.error_code() == grpc::DEADLINE_EXCEEDED;
  }

  grpc::Status Attempt(const v1::VerifyBatchRequest& request,
                       v1::VerifyBatchResponse& response) const {
    grpc::ClientContext context;
    context.set_deadline(std::chrono::system_clock::now() + patience_);
    context.set_wait_for_ready(true);
    return client_.stub().VerifyBatch(&context, request, &response);
  }

  const SignatureClient client_;
  const std::chrono::milliseconds patience_;
  FloodReport& report_;
  std::minstd_rand random_;
};

double PeakMib(pid_t process) {
  const std::string status =
      ReadFile(absl::StrCat("/proc/", process, "/status"));
  return std::stod(status.substr(status.find("VmHWM:") + 6)) / 1024;
}

}  // namespace

const std::vector<Flood>& AllFloods() {
  using Scale = const FloodScale&;
  using Text = const std::string&;
  const std::set<std::string> served_or_refused = {"OK", "UNAVAILABLE",
                                                   "RESOURCE_EXHAUSTED"};
  const std::set<std::string> cut_off = {kLeftOpen, "UNAVAILABLE",
                                         "RESOURCE_EXHAUSTED"};
  const auto tenfold = [](size_t items) {
    return Flood{absl::StrCat("TenfoldLoadOf", items),
                 std::bind_front(TenfoldLoad, items),
                 {"OK", "UNAVAILABLE", "DEADLINE_EXCEEDED", kNotSent}};
  };
  static const std::vector<Flood> kFloods = {
      {"LargestRequests",
       [](Scale scale, Text) {
         return From(scale.callers, scale.callers,
                     Verifying(kMaxBatchItems, kMaxRequestBytes));
       },
       served_or_refused},
      {"LargestRequestsSharingConnections",
       [](Scale scale, Text) {
         return From(scale.callers / 16 + 1, scale.callers,
                     Verifying(64, kMaxRequestBytes));
       },
       served_or_refused},
      {"MillionsOfEmptyItems",
       [](Scale scale, Text) {
         return From(4, scale.callers / 8,
                     {.path = kVerifyPath,
                      .request = Repeated({'\x12', '\0'}, 2'000'000)});
       },
       {"INVALID_ARGUMENT", "UNAVAILABLE"}},
      {"OversizedRequests",
       [](Scale scale, Text) {
         return From(
             2, 2,
             {.path = kVerifyPath,
              .request = std::string(scale.callers * (size_t{3} << 20), 'x')});
       },
       {"RESOURCE_EXHAUSTED", "UNAVAILABLE"}},
      {"CompressedRequests",
       [](Scale scale, Text) {
         return From(4, scale.callers / 8,
                     {.path = kVerifyPath,
                      .request = GzippedZeros(scale.callers * 3),
                      .gzipped = true});
       },
       {"UNIMPLEMENTED"}},
      {"ClientsThatNeverRead",
       [](Scale scale, Text) {
         return Misbehaving(Habit::kNeverReads, scale, Signing());
       },
       cut_off},
      {"ClientsThatGrantNoWindow",
       [](Scale scale, Text) {
         return Misbehaving(Habit::kGrantsNoWindow, scale, Signing());
       },
       cut_off},
      {"ClientsThatStopSending",
       [](Scale scale, Text) {
         return Misbehaving(Habit::kStopsSending, scale,
                            Verifying(64, kMaxRequestBytes));
       },
       cut_off},
      {"ClientsThatVanish",
       [](Scale scale, Text) {
         CrowdPlan plan =
             From(scale.callers, scale.callers, Verifying(kMaxBatchItems));
         plan.habit = Habit::kVanishes;
         return plan;
       },
       {"OK", kLeftOpen, "UNAVAILABLE", "RESOURCE_EXHAUSTED"}},
      {"IdleConnections",
       [](Scale scale, Text) {
         CrowdPlan plan =
             From(scale.callers * 12, scale.callers * 12, Verifying(1));
         plan.habit = Habit::kStopsSending;
         plan.stay = scale.duration;
         return plan;
       },
       cut_off},
      tenfold(1),
      tenfold(64),
      tenfold(1024),
  };
  return kFloods;
}

FloodReport RunFlood(const Flood& flood, const FloodScale& scale) {
  RunningServer server(
      {.keys = {{"a", FloodKey()}},
       .flags = {"--listen", "127.0.0.1:0", "--insecure", "--key-cache-mib",
                 std::to_string(kFloodCacheMib), "--nonces", "hedged",
                 "--workers", std::to_string(scale.workers), "--cpus",
                 "none"}});
  const CrowdPlan plan = flood.plan(scale, server.listening_on());

  FloodReport report;
  {
    WellBehavedClient client(server, scale, report);
    const auto start = FloodClock::now();
    auto crowd = std::async(std::launch::async, [&] {
      report.endings = RunCrowd(server.listening_on(), plan);
      report.seconds = SecondsSince(start);
    });
    do {
      client.Verify(1);
      client.Verify(1024);
    } while (crowd.wait_for(20ms) != std::future_status::ready);
    crowd.get();
  }
  for (const auto& [ending, calls] : report.endings) {
    if (!flood.endings.contains(ending)) {
      report.faults.push_back(absl::StrCat(calls, " calls ended: ", ending));
    }
  }

  const auto end = FloodClock::now();
  if (!Eventually([&] {
        return server.Metric("siglane_calls_in_flight") == 0 &&
               server.Metric("siglane_connections") == 0;
      })) {
    report.faults.emplace_back("the server still holds calls or connections");
  }
  report.recovery = SecondsSince(end);
  if (RunCrowd(server.listening_on(), Verifying(64, kMaxRequestBytes)) !=
      Endings{{"OK", 1}}) {
    report.faults.emplace_back("a request of the largest size now fails");
  }

  report.peak_mib = PeakMib(server.process().pid());
  server.process().Signal(SIGTERM);
  if (server.process().Wait() != 0) {
    report.faults.push_back("the server ended badly:\n" + server.log());
  }
  return report;
}

}  // namespace siglane::test
