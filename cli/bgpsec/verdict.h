// A route's verdict, in words and in JSON.

#pragma once

#include <string>
#include <string_view>

#include "bgpsec/path/route.h"

namespace siglane::cli {

// What an UPDATE's fault makes of each of its routes.
inline constexpr bgpsec::PathResult kFaultyUpdate{
    bgpsec::PathState::kMalformed, bgpsec::PathReason::kBadAttribute};

// A prefix that is not one of IPv4 or IPv6 is given by its numbers.
std::string PrefixText(const bgpsec::Route& route);

// Such as "not valid: the signature of hop 2 (AS64496) does not verify".
// `update_fault` is that of the route's UPDATE, or empty.
std::string VerdictText(const bgpsec::Route& route,
                        const bgpsec::PathResult& result,
                        std::string_view update_fault);

// Members that follow another: the state, and what there is of reason, hop, asn
// and detail.
std::string VerdictJson(const bgpsec::Route& route,
                        const bgpsec::PathResult& result,
                        std::string_view update_fault);

}  // namespace siglane::cli
