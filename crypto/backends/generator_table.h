#pragma once

#include <memory>
#include <vector>

#include "crypto/backends/kernels.h"

namespace siglane {

class HugePages;

// The generator's multiples, made when a back end is first used, by the kernel
// that makes every key's table. That takes milliseconds, and saves keeping
// megabytes of constants in each back end's form. Its blocks are adjacent.
class GeneratorTable {
 public:
  GeneratorTable(const Curve& curve, int width,
                 decltype(Kernels::build_tables_vartime) build);
  ~GeneratorTable();

  const ec::Table& table() const { return table_; }

 private:
  std::vector<ec::TableBlock*> blocks_;
  std::unique_ptr<HugePages> memory_;
  ec::Table table_;
};

}  // namespace siglane
