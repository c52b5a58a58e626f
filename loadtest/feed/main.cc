// siglane_table FOLDER LOCAL_AS [ROUTES]
//
// Writes the modelled table as a neighbour would send it, to table.bgp, and its
// router keys to table-keys.json. It prints what it wrote, in JSON.

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <string>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "gateway/messages/message.h"
#include "gateway/messages/update.h"
#include "loadtest/table/key_handover.h"
#include "loadtest/table/signed_table.h"
#include "proto/wire.h"

namespace siglane::loadtest {
namespace {

constexpr uint8_t kOriginIgp[] = {0x40, 1, 1, 0};
constexpr uint8_t kNextHop4[] = {192, 0, 2, 2};
constexpr uint8_t kNextHop6[16] = {0x20, 0x01, 0x0d, 0xb8, 1};

// `route` is a Route of bgpsec.proto.
void AppendUpdate(std::string_view route, std::string& out) {
  uint64_t afi = 0;
  std::string_view nlri;
  std::string_view path;
  wire::Reader reader(route);
  for (wire::Field field; reader.Next(field);) {
    field.Get(1, afi);
    field.Get(3, nlri);
    field.Get(4, path);
  }
  const ByteView next_hop =
      afi == bgpsec::kAfiIpv4 ? ByteView(kNextHop4) : ByteView(kNextHop6);
  gateway::Announce({{static_cast<uint16_t>(afi)},
                     {next_hop, AsBytes(path), {}, kOriginIgp},
                     true},
                    AsBytes(nlri), gateway::kPlainLimit, out);
}

absl::Status WriteTable(const std::filesystem::path& folder, uint32_t local_as,
                        size_t routes) {
  const size_t ases =
      std::max<size_t>(2, routes * kFullTableAses / kFullTableRoutes);
  ASSIGN_OR_RETURN(const AsPaths paths, AsPaths::Model(local_as, routes, ases));
  ASSIGN_OR_RETURN(const TableKeys keys, TableKeys::Make(paths.asns()));
  RETURN_IF_ERROR(
      WriteRouterKeyFile(folder / "table-keys.json", keys.router_keys));
  ASSIGN_OR_RETURN(const auto batches, SignTable(paths, keys, 1024));

  std::ofstream file(folder / "table.bgp", std::ios::binary);
  size_t forged = 0;
  for (const RouteBatch& batch : batches) {
    std::string updates;
    wire::Reader reader(batch.message);
    for (wire::Field field; reader.Next(field);) {
      if (field.tag == wire::BytesTag(1)) AppendUpdate(field.bytes, updates);
    }
    file << updates;
    forged += batch.forgeries.size();
  }
  if (!file.flush()) return Invalid("table.bgp: ", SystemMessage());
  absl::PrintF(R"({"routes":%d,"forged":%d,"peer_as":%d})"
               "\n",
               paths.facts().routes, forged, paths.peer_as());
  return absl::OkStatus();
}

}  // namespace
}  // namespace siglane::loadtest

int main(int argc, char** argv) {
  uint32_t local_as = 0;
  size_t routes = siglane::loadtest::kFullTableRoutes;
  absl::Status status =
      siglane::Invalid("usage: siglane_table FOLDER LOCAL_AS [ROUTES]");
  if ((argc == 3 || (argc == 4 && absl::SimpleAtoi(argv[3], &routes))) &&
      absl::SimpleAtoi(argv[2], &local_as)) {
    status = siglane::loadtest::WriteTable(argv[1], local_as, routes);
  }
  if (!status.ok()) absl::FPrintF(stderr, "%s\n", status.message());
  return status.ok() ? 0 : 2;
}
