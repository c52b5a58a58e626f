#pragma once

#include <vector>

#include "crypto/backends/kernels.h"
#include "crypto/huge_pages.h"

namespace siglane {

// The generator's multiples, made when a back end is first used, by the kernel
// that makes every key's table. That takes milliseconds, and saves keeping
// megabytes of constants in each back end's form.
class GeneratorTable {
 public:
  GeneratorTable(const Curve& curve, int width,
                 decltype(Kernels::build_tables_vartime) build);
  ~GeneratorTable();

  const ec::Table& table() const { return table_; }

 private:
  std::vector<ec::TableBlock*> blocks_;
  HugePages memory_;
  ec::Table table_;
};

}  // namespace siglane
