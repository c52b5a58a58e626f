#include "server/router_keys/router_key_sources.h"

#include <cmath>
#include <functional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "bgpsec/router_keys/key_files.h"
#include "server/monitoring/log.h"

namespace siglane::server {
namespace {

using bgpsec::RouterKeyList;
using bgpsec::Slurm;

void LogSkipped(const char* flag, const bgpsec::SkippedRecords& skipped) {
  for (const std::string& example : skipped.examples) {
    LogWarning(flag, ": skipped ", example);
  }
  if (skipped.count > skipped.examples.size()) {
    LogWarning(flag, ": skipped ", skipped.count, " in all");
  }
}

}  // namespace

RouterKeySources::Inputs RouterKeySources::inputs() const {
  const std::lock_guard lock(mutex_);
  return inputs_;
}

template <class Contents>
void RouterKeySources::Set(std::shared_ptr<const Contents> Inputs::* source,
                           std::shared_ptr<const Contents> contents) {
  const std::lock_guard lock(mutex_);
  (inputs_.*source).swap(contents);
  if (merger_) merger_->Request();
}

absl::StatusOr<WatchedFile::Commit> RouterKeySources::ParseKeyFile(
    std::istream& in) {
  ASSIGN_OR_RETURN(RouterKeyList read, bgpsec::ReadRouterKeys(in));
  return [this, list = std::make_shared<const RouterKeyList>(std::move(read))] {
    LogInfo("--router-keys: read ", list->keys.size(), " keys");
    LogSkipped("--router-keys", list->skipped);
    Set(&Inputs::file, list);
  };
}

absl::StatusOr<WatchedFile::Commit> RouterKeySources::ParseSlurm(
    std::istream& in) {
  ASSIGN_OR_RETURN(Slurm read, bgpsec::ReadSlurm(in));
  return [this, slurm = std::make_shared<const Slurm>(std::move(read))] {
    LogInfo("--slurm: read ", slurm->filters.size(), " filters and ",
            slurm->assertions.keys.size(), " keys");
    LogSkipped("--slurm", slurm->assertions.skipped);
    Set(&Inputs::slurm, slurm);
  };
}

absl::Status RouterKeySources::ReadFiles(const Options& options) {
  if (!options.slurm.empty()) {
    slurm_file_.emplace("--slurm", options.slurm,
                        std::bind_front(&RouterKeySources::ParseSlurm, this));
    RETURN_IF_ERROR(slurm_file_->Load());
  }
  if (!options.router_keys.empty()) {
    key_file_.emplace("--router-keys", options.router_keys,
                      std::bind_front(&RouterKeySources::ParseKeyFile, this));
    RETURN_IF_ERROR(key_file_->Load());
  }
  return absl::OkStatus();
}

absl::Status RouterKeySources::Connect(const Options& options,
                                       boost::asio::io_context& io) {
  if (!options.rtr.empty()) {
    const auto set = [this](auto keys) { Set(&Inputs::rtr, std::move(keys)); };
    ASSIGN_OR_RETURN(caches_, RtrCaches::Create(io, options.rtr, set));
    has_caches_ = true;
  }
  return configured() ? Merge() : absl::OkStatus();
}

void RouterKeySources::Follow() {
  if (!configured()) return;
  merger_.emplace("router-keys", [this](const std::stop_token&) {
    const absl::Status status = Merge();
    if (status.ok()) return;
    LogError("an update of the router keys is refused: ", status.message());
    ++refused_sets_;
  });
  if (key_file_) key_file_->Watch();
  if (slurm_file_) slurm_file_->Watch();
}

absl::Status RouterKeySources::Merge() {
  const Inputs now = inputs();
  // The files' keys alone would make the caches' routes look Not Valid.
  if (has_caches_ && !now.rtr) {
    const char* cause =
        was_available_
            ? "the router keys expired or were dropped, and no RTR cache has "
              "synchronised since"
            : "no RTR cache has synchronised yet";
    if (store_.Publish(absl::UnavailableError(cause))) {
      LogAt(was_available_ ? LogLevel::kWarning : LogLevel::kInfo,
            absl::StrCat("paths cannot be validated: ", cause));
    }
    return absl::OkStatus();
  }

  std::vector<const RouterKeyList*> lists;
  if (now.rtr) lists.push_back(now.rtr.get());
  if (now.file) lists.push_back(now.file.get());
  const absl::StatusOr<SharedKeySet> set =
      now.slurm ? bgpsec::MergeRouterKeys(lists, *now.slurm)
                : bgpsec::MergeRouterKeys(lists);
  if (!set.ok()) return Invalid(set.status().message());
  was_available_ = true;
  if (store_.Publish(set)) {
    LogInfo("router keys in force: ", (*set)->size(), ", key_set_id ",
            (*set)->id());
  }
  return absl::OkStatus();
}

void RouterKeySources::Export(Metrics& metrics) const {
  if (!configured()) return;
  metrics.AddGauge("siglane_router_keys_available",
                   "Whether there is a set of router keys to validate with.",
                   [this] { return store_.Current().ok(); });
  metrics.AddGauge("siglane_router_keys", "Router keys in force.", [this] {
    const absl::StatusOr<SharedKeySet> set = store_.Current();
    return set.ok() ? (*set)->size() : 0;
  });
  metrics.AddGauge(
      "siglane_router_key_set_id",
      "The first 48 bits of key_set_id, which a sample holds exactly.", [this] {
        const absl::StatusOr<SharedKeySet> set = store_.Current();
        return set.ok() ? static_cast<double>((*set)->id() >> 16)
                        : std::nan("");
      });

  const auto failures = [&](const char* source, Metrics::Reading read) {
    metrics.AddCounter("siglane_router_key_reload_failures_total",
                       "Changed files, and merged sets, that were refused.",
                       std::move(read), {{"source", source}});
  };
  const auto contents = [&](const char* source, Metrics::Reading age,
                            Metrics::Reading skipped) {
    metrics.AddGauge("siglane_router_keys_age_seconds",
                     "Since the cache confirmed its keys, or the file in force "
                     "was written.",
                     std::move(age), {{"source", source}});
    metrics.AddGauge("siglane_router_keys_skipped",
                     "Unusable records in the source's contents in force.",
                     std::move(skipped), {{"source", source}});
  };
  failures("merged", [this] { return refused_sets_.load(); });
  if (caches_) {
    caches_->Export(metrics);
    contents(
        "rtr", [this] { return caches_->AgeSeconds(); },
        [this] {
          const auto list = inputs().rtr;
          return list ? list->skipped.count : 0;
        });
  }
  if (key_file_) {
    failures("file", [this] { return key_file_->failures(); });
    contents(
        "file", [this] { return key_file_->AgeSeconds(); },
        [this] { return inputs().file->skipped.count; });
  }
  if (slurm_file_) {
    failures("slurm", [this] { return slurm_file_->failures(); });
    contents(
        "slurm", [this] { return slurm_file_->AgeSeconds(); },
        [this] { return inputs().slurm->assertions.skipped.count; });
  }
}

}  // namespace siglane::server
