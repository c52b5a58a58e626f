#include "bgpsec/router_keys/router_keys.h"

#include <algorithm>
#include <boost/iterator/function_output_iterator.hpp>
#include <set>

#include "absl/strings/str_cat.h"
#include "base/escape.h"
#include "bgpsec/wire.h"
#include "crypto/hash.h"

namespace siglane::bgpsec {
namespace {

bool Precedes(const RouterKey& a, const RouterKey& b) {
  if (const auto order = a.id <=> b.id; order != 0) return order < 0;
  return a.key != b.key && a.key.Point() < b.key.Point();
}

// Replicas compare these across releases, so the hashed form is fixed.
uint64_t HashKeys(absl::Span<const RouterKey> sorted) {
  Hasher hasher(Hash::kSha256);
  for (const RouterKey& key : sorted) {
    uint8_t asn[4];
    Store32(key.id.asn, asn);
    hasher.Update(asn).Update(key.id.ski).Update(key.key.Point());
  }
  uint8_t digest[DigestSize(Hash::kSha256)];
  hasher.Finish(digest);
  return uint64_t{Load32(digest)} << 32 | Load32(digest + 4);
}

}  // namespace

std::string RouterKeyId::ToText() const {
  return absl::StrCat("AS", asn, " SKI ", UpperHex(AsChars(ski)));
}

ScreenedKey::ScreenedKey(const Ski& ski, ByteView spki) {
  if (spki.size() == PublicKey::SpkiSize(kP256))
    key = PublicKey::Parse(kP256, spki);
  if (!key) {
    fault = kNoSpki;
  } else if (key->ComputeSki() != ski) {
    key.reset();
    fault = kWrongSki;
  }
}

void SkippedRecords::Add(std::string_view record, std::string_view fault) {
  ++count;
  if (examples.size() < kMaxExamples) {
    examples.emplace_back(record).append(": ").append(fault);
  }
}

void RouterKeyList::Add(const RouterKeyId& id, const ScreenedKey& screened) {
  if (screened.key) {
    keys.push_back({id, *screened.key});
  } else {
    skipped.Add(id.ToText(), screened.fault);
  }
}

absl::StatusOr<std::shared_ptr<const RouterKeySet>> RouterKeySet::Create(
    std::vector<RouterKey> keys) {
  std::sort(keys.begin(), keys.end(), Precedes);
  keys.erase(std::unique(keys.begin(), keys.end()), keys.end());
  if (keys.size() > kMaxRouterKeys) {
    return absl::ResourceExhaustedError(
        absl::StrCat("there are ", keys.size(), " router keys; the limit is ",
                     kMaxRouterKeys));
  }
  keys.shrink_to_fit();

  std::shared_ptr<RouterKeySet> set(new RouterKeySet);
  set->index_.reserve(keys.size());
  for (uint32_t i = 0; i < keys.size(); ++i) {
    Range& range =
        set->index_.try_emplace(keys[i].id, Range{i, 0}).first->second;
    if (++range.count > kMaxKeysPerId) {
      return absl::ResourceExhaustedError(absl::StrCat(
          keys[i].id.ToText(), " has more than ", kMaxKeysPerId, " keys"));
    }
  }
  set->id_ = HashKeys(keys);
  set->keys_ = std::move(keys);
  return std::shared_ptr<const RouterKeySet>(std::move(set));
}

std::optional<std::vector<RouterKeyId>> ChangedIds(const RouterKeySet& before,
                                                   const RouterKeySet& after,
                                                   size_t limit) {
  std::vector<RouterKeyId> changed;
  const auto note = [&](const RouterKey& key) {
    if (!changed.empty() && changed.back() == key.id) return;
    if (changed.size() <= limit) changed.push_back(key.id);
  };
  std::set_symmetric_difference(
      before.keys().begin(), before.keys().end(), after.keys().begin(),
      after.keys().end(), boost::make_function_output_iterator(note), Precedes);
  if (changed.size() > limit) return std::nullopt;
  return changed;
}

absl::StatusOr<std::shared_ptr<const RouterKeySet>> MergeRouterKeys(
    absl::Span<const RouterKeyList* const> sources, const Slurm& slurm) {
  std::set<std::pair<std::optional<uint32_t>, std::optional<Ski>>> filters;
  for (const Slurm::Filter& filter : slurm.filters) {
    filters.emplace(filter.asn, filter.ski);
  }
  std::vector<RouterKey> keys = slurm.assertions.keys;
  for (const RouterKeyList* source : sources) {
    for (const RouterKey& key : source->keys) {
      if (!filters.contains({key.id.asn, std::nullopt}) &&
          !filters.contains({std::nullopt, key.id.ski}) &&
          !filters.contains({key.id.asn, key.id.ski})) {
        keys.push_back(key);
      }
    }
  }
  return RouterKeySet::Create(std::move(keys));
}

}  // namespace siglane::bgpsec
