// What `siglane status --json` says of a server.

#include "cli/status/status_report.h"

namespace siglane::cli::status {
namespace {

using nlohmann::ordered_json;

ordered_json WholeSum(const json& page, const std::string& name) {
  return std::llround(Sum(page, name));
}

// `pool` is how its metrics' names begin.
ordered_json PoolAsJson(const Window& window, const std::string& pool) {
  if (Sum(window.now(), pool + "_capacity") == 0) return nullptr;
  return {{"ready", WholeSum(window.now(), pool + "_depth")},
          {"capacity", WholeSum(window.now(), pool + "_capacity")},
          {"shortfall_per_second", window.Rate(pool + "_shortfall_total")}};
}

ordered_json RouterKeysAsJson(const json& now) {
  if (SeriesOf(now, "siglane_router_keys_available").empty()) return nullptr;
  ordered_json ages = ordered_json::object();
  for (const json& age : SeriesOf(now, "siglane_router_keys_age_seconds")) {
    ages[LabelOf(age, "source")] = ValueOf(age);
  }
  return {{"available", Sum(now, "siglane_router_keys_available") != 0},
          {"keys", WholeSum(now, "siglane_router_keys")},
          {"age_seconds", ages}};
}

}  // namespace

ordered_json ServerAsJson(const Window& window) {
  const json& now = window.now();
  ordered_json guards = ordered_json::object();
  for (const json& guard : SeriesOf(now, "siglane_nonce_guard_active")) {
    guards[LabelOf(guard, "guard")] = ValueOf(guard) != 0;
  }
  ordered_json methods = ordered_json::object();
  for (const std::string& method : window.Methods()) {
    const Traffic traffic = window.TrafficOf(method);
    methods[method] = {{"calls", std::llround(traffic.calls)},
                       {"calls_per_second", traffic.call_rate},
                       {"items_per_second", traffic.item_rate},
                       {"errors_per_second", traffic.error_rate},
                       {"p50_seconds", traffic.p50_seconds},
                       {"p99_seconds", traffic.p99_seconds}};
  }
  return {
      {"version", Info(now, "siglane_build_info", "version")},
      {"uptime_seconds", Sum(now, "siglane_uptime_seconds")},
      {"interval_seconds", window.seconds()},
      {"backend", Info(now, "siglane_backend_info", "backend")},
      {"workers", WholeSum(now, "siglane_workers")},
      {"busy_workers", window.Rate("siglane_worker_busy_seconds_total")},
      {"calls_in_flight", WholeSum(now, "siglane_calls_in_flight")},
      {"memory_bytes", WholeSum(now, "siglane_resident_memory_bytes")},
      {"signing_keys", WholeSum(now, "siglane_signing_keys")},
      {"agreement_keys", WholeSum(now, "siglane_agreement_keys")},
      {"nonce_pool", PoolAsJson(window, "siglane_nonce_pool")},
      {"ephemeral_pool", PoolAsJson(window, "siglane_ephemeral_pool")},
      {"guards", guards},
      {"key_cache",
       {{"bytes", WholeSum(now, "siglane_key_cache_bytes")},
        {"capacity_bytes", WholeSum(now, "siglane_key_cache_capacity_bytes")},
        {"keys", WholeSum(now, "siglane_key_cache_keys")},
        {"hits_per_second", window.Rate("siglane_key_cache_hits_total")},
        {"misses_per_second", window.Rate("siglane_key_cache_misses_total")}}},
      {"router_keys", RouterKeysAsJson(now)},
      {"methods", methods}};
}

}  // namespace siglane::cli::status
