// Reading the page /status.

#pragma once

#include <cmath>
#include <nlohmann/json.hpp>
#include <string>

#include "absl/strings/str_format.h"
#include "base/escape.h"

namespace siglane::cli::status {

using nlohmann::json;

// None if the server does not have that metric.
inline const json& SeriesOf(const json& page, const std::string& name) {
  static const json none = json::array();
  return page.contains(name) ? page[name] : none;
}

inline double ValueOf(const json& series) {
  const json& value = series.at("value");
  return value.is_null() ? std::nan("") : value.get<double>();
}

// Safe to print.
inline std::string LabelOf(const json& series, const char* name) {
  return EscapeControls(series.value(name, "?"));
}

inline std::string Info(const json& page, const char* metric,
                        const char* label) {
  const json& found = SeriesOf(page, metric);
  return found.empty() ? "?" : LabelOf(found.front(), label);
}

inline std::string Count(double value) {
  std::string text = absl::StrFormat("%.0f", value);
  for (size_t end = text.size(); end > 3; end -= 3)
    text.insert(end - 3, 1, ',');
  return text;
}

inline std::string Time(double seconds) {
  if (std::isnan(seconds)) return "-";
  if (seconds < 1e-3) return absl::StrFormat("%.0f us", seconds * 1e6);
  if (seconds < 1) return absl::StrFormat("%.1f ms", seconds * 1e3);
  if (seconds < 120) return absl::StrFormat("%.1f s", seconds);
  if (seconds < 7200) return absl::StrFormat("%.0f min", seconds / 60);
  if (seconds < 172800) return absl::StrFormat("%.0f hours", seconds / 3600);
  return absl::StrFormat("%.0f days", seconds / 86400);
}

}  // namespace siglane::cli::status
