#include "loadtest/table/as_paths.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "absl/algorithm/container.h"
#include "absl/container/inlined_vector.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/errors.h"
#include "base/escape.h"
#include "base/line_splitter.h"
#include "base/status_macros.h"
#include "base/unpacked_file.h"
#include "bgpsec/path/attribute.h"
#include "bgpsec/router_keys/router_keys.h"

namespace siglane::loadtest {
namespace {

// The model's peer. Its other ASes follow, busiest first, all for private use.
constexpr uint32_t kModelPeer = 4'200'000'000;

// Of a hundred routes, how many have 0, 1, 2... hops before the peer's.
constexpr double kLengthShares[] = {0, 8, 35, 35, 16, 4, 1, 1};
constexpr unsigned kPrependPercent = 9;

// An AS of rank r signs in proportion to (r + kOffset)^-kExponent. Plain Zipf
// cannot fit both ends of a real table once the peer has its hop of each route.
constexpr double kOffset = 20;
constexpr double kExponent = 1.35;

// The AS of each of `hops`, in random order. Each of `ases` has at least one.
std::vector<uint32_t> DealHops(size_t ases, size_t hops,
                               std::mt19937_64& random) {
  const auto weight = [](size_t rank) {
    return std::pow(rank + kOffset, -kExponent);
  };
  double total = 0;
  for (size_t rank = 1; rank <= ases; ++rank) total += weight(rank);

  std::vector<uint32_t> deck;
  deck.reserve(hops);
  for (size_t rank = ases; rank > 1; --rank) {
    const size_t share = std::lround(hops * weight(rank) / total);
    const size_t room = hops - deck.size() - (rank - 1);
    deck.insert(deck.end(), std::clamp<size_t>(share, 1, room),
                kModelPeer + rank);
  }
  deck.resize(hops, kModelPeer + 1);
  std::shuffle(deck.begin(), deck.end(), random);
  return deck;
}

}  // namespace

absl::StatusOr<AsPaths> AsPaths::Model(uint32_t local_as, size_t routes,
                                       size_t ases) {
  if (ases < 2 || ases > routes) {
    return Invalid("the model needs at least two ASes, and a route for each");
  }
  std::mt19937_64 random(routes);
  std::discrete_distribution<uint32_t> draw_length(std::begin(kLengthShares),
                                                   std::end(kLengthShares));
  std::vector<uint32_t> lengths(routes);
  for (uint32_t& length : lengths) length = draw_length(random);
  const std::vector<uint32_t> deck =
      DealHops(ases - 1, std::reduce(lengths.begin(), lengths.end()), random);

  AsPaths paths(local_as, routes);
  std::vector<uint32_t> path;
  auto next = deck.begin();
  for (const uint32_t length : lengths) {
    path.assign(1, kModelPeer);
    path.insert(path.end(), next, next + length);
    next += length;
    // The busier an AS, the further from the origin. One that was dealt twice
    // becomes a prepend.
    std::ranges::sort(path);
    if (random() % 100 < kPrependPercent) {
      path.resize(path.size() + 1 + random() % 3, uint32_t{path.back()});
    }
    RETURN_IF_ERROR(paths.Add(path, 1));
  }
  return std::move(paths).Finish();
}

absl::StatusOr<AsPaths> AsPaths::Read(const std::string& file,
                                      uint32_t local_as, size_t max_routes) {
  constexpr size_t kMaxLineBytes = size_t{64} << 10;
  constexpr size_t kMaxTextBytes = size_t{1} << 30;
  const auto fault = [&](const auto&... cause) {
    return Invalid(EscapeControls(file), ": ", cause...);
  };
  AsPaths paths(local_as, max_routes);
  UnpackedFile in(file);
  LineSplitter splitter(kMaxLineBytes);
  for (size_t bytes = 0; bytes <= kMaxTextBytes;) {
    const std::string_view piece = in.Read();
    if (!in.status().ok()) return fault(in.status().message());
    for (const LineSplitter::Line& line : splitter.Add(piece)) {
      const absl::Status status = line.too_long
                                      ? Invalid("the line is over 64 KiB")
                                      : paths.AddLine(line.text);
      if (!status.ok()) {
        return fault("line ", line.number, ": ", status.message());
      }
    }
    if (piece.empty()) return std::move(paths).Finish();
    bytes += piece.size();
  }
  return fault("the text is over 1 GiB");
}

absl::Status AsPaths::AddLine(absl::string_view line) {
  line = absl::StripLeadingAsciiWhitespace(line);
  if (line.empty() || line.front() == '#') return absl::OkStatus();
  const size_t tab = line.find('\t');
  uint32_t routes = 0;
  if (tab == line.npos || !absl::SimpleAtoi(line.substr(0, tab), &routes)) {
    return Invalid("expected a count of routes, a tab and an AS path");
  }
  if (routes == 0) return absl::OkStatus();
  line.remove_prefix(tab + 1);
  // How bgpdump writes AS sets, and a confederation's sequences and sets.
  if (line.find_first_of("{([") != line.npos) {
    facts_.left_out["as_set"] += routes;
    return absl::OkStatus();
  }
  std::vector<uint32_t> path;
  for (const absl::string_view word :
       absl::StrSplit(line, absl::ByAnyChar(" \t"), absl::SkipEmpty())) {
    if (!absl::SimpleAtoi(word, &path.emplace_back())) {
      return Invalid("an AS is not a 32-bit number");
    }
  }
  return Add(path, routes);
}

const char* AsPaths::Objection(absl::Span<const uint32_t> path,
                               size_t hops) const {
  if (path.empty()) return "empty_path";
  if (absl::c_linear_search(path, 0U)) return "as_zero";
  if (absl::c_linear_search(path, local_as_)) return "local_as";
  if (peer_as_ != 0 && path.front() != peer_as_) return "other_peer";
  // Signing onward adds one.
  if (hops >= bgpsec::kMaxHops) return "too_long";
  return nullptr;
}

absl::Status AsPaths::Add(absl::Span<const uint32_t> path, size_t routes) {
  absl::InlinedVector<bgpsec::PathSegment, 16> segments;
  for (auto asn = path.rbegin(); asn != path.rend(); ++asn) {
    if (segments.empty() || segments.back().asn != *asn ||
        segments.back().pcount == UINT8_MAX) {
      segments.push_back({.asn = *asn});
    }
    ++segments.back().pcount;
  }
  if (const char* reason = Objection(path, segments.size())) {
    facts_.left_out[reason] += routes;
    return absl::OkStatus();
  }
  const size_t kept = std::min(routes, max_routes_ - routes_.size());
  if (kept < routes) facts_.left_out["over_limit"] += routes - kept;
  if (kept == 0) return absl::OkStatus();

  peer_as_ = path.front();
  routes_.insert(routes_.end(), kept,
                 {static_cast<uint32_t>(hops_.size()),
                  static_cast<uint32_t>(segments.size())});
  bool looped = false;
  for (size_t i = 0; i < segments.size(); ++i) {
    const uint32_t asn = segments[i].asn;
    const auto [place, added] = index_of_asn_.try_emplace(asn, asns_.size());
    if (added) asns_.push_back(asn);
    hops_.push_back({place->second, segments[i].pcount});
    for (size_t j = 0; j < i && segments[i - 1].asn != asn; ++j) {
      looped |= segments[j].asn == asn;
    }
  }
  if (looped) facts_.looped_routes += kept;
  facts_.hops += kept * segments.size();
  if (facts_.hops > kMaxTableHops || asns_.size() > bgpsec::kMaxRouterKeys) {
    return Invalid("the table has over ", kMaxTableHops, " hops or ",
                   bgpsec::kMaxRouterKeys, " ASes");
  }
  return absl::OkStatus();
}

absl::StatusOr<AsPaths> AsPaths::Finish() && {
  if (routes_.empty()) {
    return Invalid("the table has no route that can be used");
  }
  facts_.routes = routes_.size();
  facts_.ases = asns_.size();
  std::shuffle(routes_.begin(), routes_.end(), std::mt19937_64(facts_.hops));
  return std::move(*this);
}

}  // namespace siglane::loadtest
