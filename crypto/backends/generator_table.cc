#include "crypto/backends/generator_table.h"

#include "crypto/curves/p256.h"

namespace siglane::p256 {

using Block = ec::TableBlock<Int256>;

GeneratorTable::GeneratorTable(int width,
                               decltype(Kernels::build_tables_vartime) build)
    : memory_(HugePages::Require(Table::Blocks(width) * sizeof(Block))),
      blocks_(Table::Blocks(width)),
      table_{width, blocks_.data()} {
  for (size_t i = 0; i < blocks_.size(); ++i) {
    blocks_[i] = reinterpret_cast<Block*>(memory_.bytes().data()) + i;
  }
  const HugePages scratch = HugePages::Require(kPublicArenaBytes);
  const TableJob job = {&kGeneratorX, &kGeneratorY, table_};
  build({&job, 1}, ec::Arena(scratch.bytes()));
}

GeneratorTable::~GeneratorTable() = default;

}  // namespace siglane::p256
