#include "crypto/backends/generator_table.h"

#include "crypto/huge_pages.h"

namespace siglane {

GeneratorTable::GeneratorTable(const Curve& curve, int width,
                               decltype(Kernels::build_tables_vartime) build)
    : blocks_(ec::Table::Blocks(curve, width)),
      memory_(std::make_unique<HugePages>(
          HugePages::Require(blocks_.size() * sizeof(ec::TableBlock)))),
      table_{width, blocks_.data()} {
  for (size_t i = 0; i < blocks_.size(); ++i) {
    blocks_[i] = reinterpret_cast<ec::TableBlock*>(memory_->bytes().data()) + i;
  }
  uint64_t point[2 * Number::kWords];
  curve.gx.ToWords({point, curve.words()});
  curve.gy.ToWords({point + curve.words(), curve.words()});
  const HugePages scratch = HugePages::Require(PublicArenaBytes(curve));
  build({{point, table_}}, ec::Arena(scratch.bytes()));
}

GeneratorTable::~GeneratorTable() = default;

}  // namespace siglane
