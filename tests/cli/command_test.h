// Runs the commands through a shell, as a user does.

#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "tests/support/server_process.h"

namespace siglane::test {

// One member of each line; empty where it is absent.
inline std::vector<std::string> Column(const std::string& lines,
                                       const char* name) {
  std::vector<std::string> column;
  for (const auto line : absl::StrSplit(lines, '\n', absl::SkipEmpty())) {
    const nlohmann::json value = nlohmann::json::parse(std::string(line))
                                     .value(name, nlohmann::json(""));
    column.push_back(value.is_string() ? value.get<std::string>()
                                       : value.dump());
  }
  return column;
}

inline std::string Line(const nlohmann::json& object) {
  return object.dump() + "\n";
}

inline void ExpectFailure(const Outcome& outcome, int exit_code,
                          const std::string& cause) {
  EXPECT_EQ(outcome.exit_code, exit_code) << outcome.err;
  EXPECT_THAT(outcome.out + outcome.err, testing::HasSubstr(cause));
}

class CommandTest : public testing::Test {
 protected:
  // In the test's folder, where the default socket is that of server_.
  std::vector<std::string> Shell(const std::string& command) {
    const TempFolder& runtime = server_ ? server_->folder() : folder_;
    return {"env",
            "-u",
            "SIGLANE_SERVER",
            "XDG_RUNTIME_DIR=" + runtime.path().string(),
            "sh",
            "-c",
            R"(cd "$1" || exit; siglane() { "$0" "$@"; }; )" + command,
            SiglaneBinary(),
            folder_.path()};
  }
  Outcome Run(const std::string& command, const std::string& input = "") {
    return RunProgram(Shell(command), {.input = input});
  }
  std::string Succeed(const std::string& command,
                      const std::string& input = "") {
    const Outcome outcome = Run(command, input);
    EXPECT_EQ(outcome.exit_code, 0) << command << "\n"
                                    << outcome.out << outcome.err;
    return outcome.out;
  }

  const TempFolder folder_;
  std::optional<StartedServer> server_;
};

class ServedCommandTest : public CommandTest {
 protected:
  ServedCommandTest() {
    server_.emplace(SmallServer({{"main", key_}}));
    WriteFile(folder_ / "key.pem", key_.PrivatePem());
    WriteFile(folder_ / "data", std::string(300'000, 'x') + "end");
  }

  const OpenSslKey key_;
};

}  // namespace siglane::test
