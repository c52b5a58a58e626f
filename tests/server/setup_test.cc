// What the server works out before it serves: CPUs and addresses.

#include <gmock/gmock.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "server/process/cpus.h"
#include "server/transport/listener.h"
#include "tests/server/error_of.h"
#include "tests/support/files.h"

namespace siglane::server {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;

class FolderTest : public testing::Test {
 protected:
  void Write(const std::string& name, const std::string& content) const {
    fs::create_directories((folder_ / name).parent_path());
    test::WriteFile(folder_ / name, content);
  }

  test::TempFolder folder_;
};

using CpusTest = FolderTest;

TEST_F(CpusTest, ListsAreRead) {
  EXPECT_THAT(ParseCpuList("9,0,4-6").value(), ElementsAre(9, 0, 4, 5, 6));
  for (const char* bad :
       {"", "1,", "-1", "3-1", "1-2-3", "a", "1,0-2", "0-99999999"}) {
    EXPECT_FALSE(ParseCpuList(bad).ok()) << bad;
  }
}

TEST_F(CpusTest, TheTightestV2QuotaAboveUsCounts) {
  Write("proc/self/mountinfo",
        "30 23 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n");
  Write("proc/self/cgroup", "0::/pods/pod:1/app\n");
  Write("sys/fs/cgroup/pods/pod:1/app/cpu.max", "max 100000\n");
  Write("sys/fs/cgroup/other/cpu.max", "1000 100000\n");
  EXPECT_EQ(ReadCpuQuota(folder_.path()), std::nullopt);
  Write("sys/fs/cgroup/pods/pod:1/app/cpu.max", "400000 100000\n");
  Write("sys/fs/cgroup/pods/cpu.max", "125000 50000\n");
  EXPECT_EQ(ReadCpuQuota(folder_.path()), 2.5);
  // In a cgroup namespace, the container's group is the root.
  Write("proc/self/cgroup", "0::/\n");
  Write("sys/fs/cgroup/cpu.max", "50000 100000\n");
  EXPECT_EQ(ReadCpuQuota(folder_.path()), 0.5);
}

TEST_F(CpusTest, AV1QuotaIsFoundInAContainer) {
  Write("proc/self/mountinfo",
        "1 0 0:1 /docker/c /cg/cpuset ro - cgroup cgroup rw,cpuset\n"
        "2 0 0:2 /docker/c /cg/c\\040pu ro - cgroup cgroup rw,cpu,cpuacct\n");
  Write("proc/self/cgroup", "3:cpuset:/elsewhere\n2:cpu,cpuacct:/docker/c\n");
  Write("cg/c pu/cpu.cfs_period_us", "100000\n");
  Write("cg/c pu/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(ReadCpuQuota(folder_.path()), std::nullopt);
  Write("cg/c pu/cpu.cfs_quota_us", "150000\n");
  EXPECT_EQ(ReadCpuQuota(folder_.path()), 1.5);
}

TEST_F(CpusTest, SecondThreadsOfACoreComeLast) {
  for (const int cpu : {0, 1, 2, 3}) {
    Write("sys/devices/system/cpu/cpu" + std::to_string(cpu) +
              "/topology/thread_siblings_list",
          cpu < 2 ? "0-1\n" : "2-3\n");
  }
  EXPECT_THAT(SpreadOverCores({0, 1, 2, 3, 4}, folder_.path()),
              ElementsAre(0, 2, 4, 1, 3));
}

TEST_F(CpusTest, WorkersFollowTheMaskTheQuotaAndTheFlags) {
  const auto choose = [](std::optional<size_t> workers, const char* cpus,
                         std::optional<double> quota) {
    const auto placement =
        Placement::Choose(workers, cpus, {{2, 4, 6, 8}, quota});
    return placement.ok() ? placement->Describe() : ErrorOf(placement);
  };
  EXPECT_EQ(choose({}, "", {}), "4 workers, pinned to CPU 2,4,6,8");
  EXPECT_EQ(choose({}, "", 4), "4 workers, pinned to CPU 2,4,6,8");
  EXPECT_EQ(choose(1, "", {}), "1 worker, pinned to CPU 2");
  EXPECT_EQ(choose({}, "8,2", 1), "2 workers, pinned to CPU 8,2");
  EXPECT_THAT(choose({}, "", 1.5), HasSubstr("2 workers, unpinned (the cgr"));
  EXPECT_THAT(choose({}, "", 0.1), HasSubstr("1 worker, unpinned"));
  EXPECT_THAT(choose({}, "none", {}), HasSubstr("4 workers, unpinned"));
  EXPECT_THAT(choose(5, "", {}), HasSubstr("5 workers, unpinned"));
  EXPECT_THAT(choose(3, "2,4", {}), HasSubstr("--cpus lists 2"));
  EXPECT_THAT(choose({}, "3", {}), HasSubstr("may not run on CPU 3"));
}

using ListenerTest = FolderTest;

TEST_F(ListenerTest, PlainTcpIsForVerifyingOnLoopback) {
  for (const char* host : {"127.0.0.1", "127.9.8.7", "::1"}) {
    EXPECT_TRUE(CheckPlainTransport({.host = host}, false).ok()) << host;
    EXPECT_FALSE(CheckPlainTransport({.host = host}, true).ok()) << host;
  }
  // This only reads the text: no socket is opened.
  for (const char* host : {"0.0.0.0", "::", "192.0.2.127", "2001:db8::1"}) {
    EXPECT_FALSE(CheckPlainTransport({.host = host}, false).ok()) << host;
  }
  EXPECT_TRUE(CheckPlainTransport({.path = "s"}, true).ok());
}

TEST_F(ListenerTest, AClaimHoldsBeforeTheSocketExistsAndLeavesNoFiles) {
  const Address address = {.path = folder_ / "s"};
  {
    const auto first = Listener::Claim(address).value();
    EXPECT_THAT(ErrorOf(Listener::Claim(address)), HasSubstr("another server"));
    EXPECT_TRUE(first->Listen().ok());
  }
  EXPECT_TRUE(fs::is_empty(folder_.path()));
}

TEST_F(ListenerTest, OnlyADeadSocketIsRemoved) {
  Write("file", "precious");
  EXPECT_THAT(ErrorOf(Listener::Claim({.path = folder_ / "file"})),
              HasSubstr("not a socket"));
  EXPECT_EQ(test::ReadFile(folder_ / "file"), "precious");

  // Another program's socket, without our lock file.
  const Address address = {.path = folder_ / "s"};
  sockaddr_un name{.sun_family = AF_UNIX};
  address.path.copy(name.sun_path, sizeof(name.sun_path) - 1);
  const int other = socket(AF_UNIX, SOCK_STREAM, 0);
  ASSERT_EQ(bind(other, reinterpret_cast<sockaddr*>(&name), sizeof(name)), 0);
  ASSERT_EQ(listen(other, 1), 0);
  EXPECT_THAT(ErrorOf(Listener::Claim(address)), HasSubstr("another server"));
  EXPECT_TRUE(fs::is_socket(address.path));
  close(other);
  EXPECT_TRUE(Listener::Claim(address).value()->Listen().ok());
}

}  // namespace
}  // namespace siglane::server
