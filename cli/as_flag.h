#pragma once

#include <CLI/CLI.hpp>
#include <cstdint>
#include <string>

#include "bgpsec/asn.h"

namespace siglane::cli {

// A flag that takes an AS number. `number` must outlive the parsing.
template <class Number>
CLI::Option* DeclareAs(CLI::App& app, const char* flag, Number& number,
                       const char* help) {
  const auto parse = [flag, &number](const std::string& text) {
    const uint32_t asn = bgpsec::ParseAsn(text).value_or(0);
    if (asn == 0) {
      throw CLI::ValidationError(flag, "expected an AS from 1 to 4294967295");
    }
    number = asn;
  };
  return app.add_option_function<std::string>(flag, parse, help)
      ->type_name("ASN");
}

}  // namespace siglane::cli
