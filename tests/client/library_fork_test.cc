// The client library in its caller's process: threads, descriptors and fork.

#include <fcntl.h>
#include <sys/resource.h>

#include <atomic>
#include <filesystem>
#include <optional>
#include <thread>

#include "tests/client/library_test.h"

namespace siglane::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

ptrdiff_t EntriesIn(const char* folder) {
  return std::distance(std::filesystem::directory_iterator(folder), {});
}

TEST_F(LibraryTest, StartsNoThreadAndLeavesNoDescriptor) {
  const ptrdiff_t threads = EntriesIn("/proc/self/task");
  const ptrdiff_t descriptors = EntriesIn("/proc/self/fd");
  {
    EventLoop loop(Options());
    EXPECT_TRUE(Signs(loop.client()));
    for (int i = 0; i < 3000; ++i) loop.Submit(Genuine());
    EXPECT_EQ(EntriesIn("/proc/self/task"), threads);
  }
  EXPECT_EQ(EntriesIn("/proc/self/fd"), descriptors);
}

TEST_F(LibraryTest, RecoversFromAShortageOfDescriptors) {
  // A sanitizer needs a pipe when it first checks each class.
  ASSERT_EQ(Client(Options()).CheckHealth(), SIGLANE_OK);
  rlimit usual{};
  getrlimit(RLIMIT_NOFILE, &usual);
  const int lowest_free = dup(STDERR_FILENO);
  close(lowest_free);
  // It needs a set, a timer and a socket.
  for (rlim_t room = 0; room < 3; ++room) {
    Client client(Options());
    const rlimit few = {lowest_free + room, usual.rlim_max};
    setrlimit(RLIMIT_NOFILE, &few);
    const Client::Result result = client.Call(Genuine());
    setrlimit(RLIMIT_NOFILE, &usual);
    EXPECT_THAT(Summary(*result), testing::AnyOf(StartsWith("NO_RESOURCES"),
                                                 HasSubstr("Too many open")));
    EXPECT_EQ(Verify(client), "valid");
  }
}

TEST_F(LibraryTest, AfterForkPendingItemsAreTheParentsAndBothGoOn) {
  EventLoop loop(Options());
  // The first has its answer before the fork, and the last has not been sent.
  loop.Submit(Genuine());
  ASSERT_EQ(Verify(loop.client()), "valid");
  loop.Submit(Forged());
  loop.Submit(Genuine());
  const auto goes_on = [&] {
    for (int i = 0; i < 50; ++i) {
      loop.Submit(Forged());
      if (!Signs(loop.client()) || loop.Finish().at(0) != "invalid") {
        return false;
      }
    }
    return true;
  };
  EXPECT_TRUE(BothHold(
      [&] {
        const auto forked = StartsWith("FORKED");
        return testing::Value(loop.Finish(),
                              ElementsAre(forked, forked, forked)) &&
               goes_on() && BothHold(goes_on, [] {});
      },
      [&] {
        EXPECT_THAT(loop.Finish(), ElementsAre("valid", "invalid", "valid"));
        EXPECT_TRUE(goes_on());
      }));
}

TEST_F(LibraryTest, AChildMayCloseEveryDescriptor) {
  std::optional<Client> client(std::in_place, Options());
  ASSERT_TRUE(Signs(*client));
  EXPECT_TRUE(BothHold(
      [&] {
        closefrom(3);
        for (int i = 0; i < 20; ++i) open("/dev/null", O_RDONLY);
        const ptrdiff_t own = EntriesIn("/proc/self/fd");
        const bool signs = Signs(*client);
        client.reset();
        return signs && EntriesIn("/proc/self/fd") == own;
      },
      [] {}));
  EXPECT_TRUE(Signs(*client));
}

TEST_F(LibraryTest, ForksWhileOtherThreadsAreInCalls) {
  Client client(Options());
  std::atomic<int> wrong = 0;
  std::vector<std::jthread> threads(4);
  for (auto& thread : threads) {
    thread = std::jthread([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) wrong += Verify(client) != "valid";
    });
  }
  for (int i = 0; i < 20; ++i) {
    EXPECT_TRUE(BothHold(
        [&] { return Summary(*client.Call(Forged())) == "invalid"; }, [] {}));
  }
  threads.clear();
  EXPECT_EQ(wrong, 0);
}

}  // namespace
}  // namespace siglane::test
