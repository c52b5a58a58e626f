#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace siglane::test {

// A file of the public test data, which is kept outside the project. A test
// reports itself skipped if this gives nothing.
std::optional<std::filesystem::path> PublicDataFile(std::string_view name);

std::string ReadFile(const std::filesystem::path& path);
void WriteFile(const std::filesystem::path& path, std::string_view content);

// A new folder of mode 0700, removed with the object.
class TempFolder {
 public:
  TempFolder();
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;
  ~TempFolder();

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(std::string_view name) const {
    return path_ / name;
  }

 private:
  std::filesystem::path path_;
};

}  // namespace siglane::test
