#include "server/services/health.h"

#include <utility>

#include "base/errors.h"
#include "base/status_macros.h"
#include "grpc/health/v1/health.pb.h"
#include "server/monitoring/log.h"

namespace siglane::server {
namespace {

using Response = grpc::health::v1::HealthCheckResponse;

absl::StatusOr<std::string> ServiceNamedIn(std::string_view bytes) {
  constexpr size_t kLongest = 1024;
  grpc::health::v1::HealthCheckRequest request;
  if (bytes.size() > kLongest ||
      !request.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
    return Invalid("the request is not a HealthCheckRequest of at most ",
                   kLongest, " bytes");
  }
  return request.service();
}

std::string Report(std::optional<bool> serving) {
  Response response;
  response.set_status(Response::SERVICE_UNKNOWN);
  if (serving) {
    response.set_status(*serving ? Response::SERVING : Response::NOT_SERVING);
  }
  return response.SerializeAsString();
}

absl::StatusOr<Plan> Check(const Health& health, const Caller&,
                           std::string_view request) {
  ASSIGN_OR_RETURN(const std::string service, ServiceNamedIn(request));
  const std::optional<bool> serving = health.IsServing(service);
  if (!serving) return absl::NotFoundError("no service " + Quoted(service));
  return Plan{.head = Report(serving)};
}

absl::StatusOr<Feed> Watch(const Health& health, const Caller&,
                           std::string_view request) {
  ASSIGN_OR_RETURN(const std::string service, ServiceNamedIn(request));
  return Feed([&health, name = service,
               sent = std::string()]() mutable -> SharedMessage {
    std::string report = Report(health.IsServing(name));
    if (report == sent) return nullptr;
    sent = report;
    return std::make_shared<const std::string>(std::move(report));
  });
}

}  // namespace

void Health::Set(const std::string& service, bool serving) {
  {
    const std::lock_guard lock(mutex_);
    serving_[service] = serving;
  }
  on_change_();
}

void Health::Shutdown() {
  {
    const std::lock_guard lock(mutex_);
    shut_down_ = true;
  }
  on_change_();
}

std::optional<bool> Health::IsServing(const std::string& service) const {
  const std::lock_guard lock(mutex_);
  const auto found = serving_.find(service);
  if (found == serving_.end()) return std::nullopt;
  return found->second && !shut_down_;
}

Service Health::AsService() const {
  return {"grpc.health.v1.Health",
          {{.name = "Check",
            .handler = std::bind_front(Check, std::cref(*this)),
            .answers_while_draining = true},
           {"Watch", std::bind_front(Watch, std::cref(*this))}}};
}

}  // namespace siglane::server
