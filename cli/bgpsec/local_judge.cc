#include <istream>
#include <map>

#include "absl/strings/str_cat.h"
#include "base/unpacked_file.h"
#include "bgpsec/router_keys/key_files.h"
#include "cli/bgpsec/judge.h"
#include "cli/command.h"
#include "precompute/tables/verifier.h"

namespace siglane::cli {
namespace {

constexpr size_t kKeyCacheBytes = size_t{128} << 20;

class LocalJudge : public Judge {
 public:
  LocalJudge(std::shared_ptr<const bgpsec::RouterKeySet> keys,
             std::unique_ptr<KeyCache> cache)
      : keys_(std::move(keys)), cache_(std::move(cache)) {}

  absl::StatusOr<std::vector<bgpsec::PathResult>> Validate(
      absl::Span<const ReceivedRoute> routes) override {
    // The validator takes one session at a time.
    std::map<std::pair<uint32_t, std::optional<uint32_t>>, std::vector<size_t>>
        sessions;
    for (size_t i = 0; i < routes.size(); ++i) {
      sessions[{routes[i].session.local_as, routes[i].session.peer_as}]
          .push_back(i);
    }
    std::vector<bgpsec::PathResult> results(routes.size());
    for (const auto& [ases, indexes] : sessions) {
      std::vector<bgpsec::Route> alike;
      alike.reserve(indexes.size());
      for (const size_t index : indexes) alike.push_back(routes[index].route);
      std::vector<bgpsec::PathResult> judged(alike.size());
      validator_.Validate(routes[indexes[0]].session, *keys_, alike,
                          absl::MakeSpan(judged));
      for (size_t i = 0; i < judged.size(); ++i)
        results[indexes[i]] = judged[i];
    }
    return results;
  }

  absl::StatusOr<bgpsec::Explanation> Explain(
      const bgpsec::ValidationOptions& options,
      const bgpsec::Route& route) override {
    return bgpsec::Explain(verifier_, options, *keys_, route);
  }

 private:
  std::shared_ptr<const bgpsec::RouterKeySet> keys_;
  std::unique_ptr<KeyCache> cache_;
  Verifier verifier_{*cache_};
  bgpsec::PathValidator validator_{verifier_};
};

template <class Content>
absl::StatusOr<Content> Load(const std::string& name,
                             absl::StatusOr<Content> (*read)(std::istream&)) {
  UnpackedFile file(name);
  std::istream in(&file);
  absl::StatusOr<Content> content = read(in);
  const absl::Status fault =
      file.status().ok() ? content.status() : file.status();
  if (fault.ok()) return content;
  return InFile(name, fault);
}

void WarnOfSkipped(const std::string& name,
                   const bgpsec::SkippedRecords& skipped) {
  for (const std::string& example : skipped.examples) {
    PrintError(absl::StrCat(name, ": skipped ", example));
  }
  if (const size_t more = skipped.count - skipped.examples.size(); more > 0) {
    PrintError(absl::StrCat(name, ": skipped ", more, " more"));
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<Judge>> MakeLocalJudge(
    const std::string& router_keys_file, const std::string& slurm_file) {
  const auto list = Load(router_keys_file, bgpsec::ReadRouterKeys);
  if (!list.ok()) return list.status();
  const auto slurm = slurm_file.empty() ? bgpsec::Slurm()
                                        : Load(slurm_file, bgpsec::ReadSlurm);
  if (!slurm.ok()) return slurm.status();
  WarnOfSkipped(router_keys_file, list->skipped);
  WarnOfSkipped(slurm_file, slurm->assertions.skipped);

  auto keys = bgpsec::MergeRouterKeys({&*list}, *slurm);
  if (!keys.ok()) return InFile(router_keys_file, keys.status());
  if ((*keys)->size() == 0) {
    PrintError("there are no router keys, so no route can be valid");
  }

  const absl::StatusOr<const Backend*> backend = Backend::Select();
  if (!backend.ok()) return absl::InternalError(backend.status().message());
  auto cache = KeyCache::Create(**backend, kKeyCacheBytes);
  if (!cache.ok()) return absl::InternalError(cache.status().message());
  return std::make_unique<LocalJudge>(*std::move(keys), *std::move(cache));
}

}  // namespace siglane::cli
