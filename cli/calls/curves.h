// Curves, as the commands name them to the server.

#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "client/call_options.h"
#include "crypto/key_file.h"

namespace siglane::cli {

// "P-384", or a binary curve's own name.
std::string CurveName(const Client::Key& key);

// A generic curve is defined here by the parameters in the server's key.
absl::StatusOr<const Curve*> CurveOf(const Client::Key& key);

// With the members that say what the key is, and no id.
Client::Key AsListed(const PublicKey& key);

// The value of --curve: a name, or NAME=FILE to define a generic curve. Given
// a client, a name may also be that of the curve of one of the server's keys.
absl::StatusOr<const Curve*> ChooseCurve(const std::string& text,
                                         Client* client = nullptr);

// Defines the generic curves of the server's keys, the first time only.
OnUndefinedCurve AskTheServerOnce(Client& client);

// What a siglane_context points to.
struct Context {
  auto operator<=>(const Context&) const = default;

  uint32_t curve = 0;
  std::string binary_curve;
  std::string key_ski;
};

// Items for the library, each with a context of its own.
template <class LibraryItem>
class MixedCall {
 public:
  void Add(const LibraryItem& item, const Context& context) {
    Group& group = groups_[context];
    group.items.push_back(item);
    group.places.push_back(size_++);
  }

  // The results come in the order of the items.
  std::vector<Client::Result> Run(Client& client) const {
    std::vector<Client::Result> results(size_);
    for (const auto& [context, group] : groups_) {
      std::vector<Client::Result> own = client.Call(
          group.items, {.curve = context.curve,
                        .binary_curve = context.binary_curve.c_str(),
                        .key_ski = BytesOf(context.key_ski)});
      for (size_t i = 0; i < own.size(); ++i) {
        results[group.places[i]] = std::move(own[i]);
      }
    }
    return results;
  }

 private:
  struct Group {
    std::vector<LibraryItem> items;
    std::vector<size_t> places;
  };

  std::map<Context, Group> groups_;
  size_t size_ = 0;
};

// Whether the server would not take the curve, which may be one item's own.
inline bool RefusesTheCurve(const siglane_result& result, uint32_t curve) {
  return curve != SIGLANE_P256 && curve != SIGLANE_X25519 &&
         (result.status == SIGLANE_REFUSED ||
          result.status == SIGLANE_BAD_INPUT);
}

}  // namespace siglane::cli
