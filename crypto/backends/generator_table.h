#pragma once

#include <vector>

#include "crypto/backends/kernels.h"
#include "crypto/huge_pages.h"

namespace siglane::p256 {

// The generator's multiples, made when a back end is first used, by the kernel
// that makes every key's table. That takes milliseconds, and saves keeping
// megabytes of constants in each back end's form.
class GeneratorTable {
 public:
  // 20 terms from 5 MiB. Each further bit saves one term and doubles the size.
  static constexpr int kVerifyingWidth = 13;

  GeneratorTable(int width, decltype(Kernels::build_tables_vartime) build);
  ~GeneratorTable();

  const Table& table() const { return table_; }

 private:
  HugePages memory_;
  std::vector<ec::TableBlock<Int256>*> blocks_;
  Table table_;
};

}  // namespace siglane::p256
