#include <atomic>
#include <latch>
#include <stdexcept>

#include "core/base/resources.h"
#include "core/base/text.h"
#include "core/base/thread_pool.h"
#include "tests/support.h"

namespace kgserve {
namespace {

TEST(ThreadPool, NestedLoopsVisitEachIndexOnce) {
  for (const int threads : {1, 2, 5}) {
    ThreadPool pool(threads);
    std::vector<int> visits(1000);
    pool.ParallelRanges(1000, 37, [&](int first, int count) {
      pool.ParallelFor(count, [&](int i) { ++visits[first + i]; });
    });
    EXPECT_THAT(visits, testing::Each(1));
  }
}

TEST(ThreadPool, IdleWorkersHelpATask) {
  ThreadPool pool(3, ThreadPool::Driver::kTasks);
  std::latch all_inside(3);
  std::latch done(1);
  std::atomic<int> passed = 0;
  pool.Schedule([&] {
    pool.ParallelFor(3, [&](int) {
      all_inside.arrive_and_wait();
      ++passed;
    });
    done.count_down();
  });
  done.wait();
  EXPECT_EQ(passed, 3);
}

TEST(ThreadPool, RunsQueuedTasksBeforeItEnds) {
  std::atomic<int> ran = 0;
  {
    ThreadPool pool(2, ThreadPool::Driver::kTasks);
    for (int i = 0; i < 100; ++i) pool.Schedule([&] { ++ran; });
  }
  EXPECT_EQ(ran, 100);
}

TEST(ThreadPool, RethrowsToTheCaller) {
  ThreadPool pool(2);
  EXPECT_THROW(pool.ParallelFor(8, [](int) { throw std::bad_alloc(); }), std::bad_alloc);
}

TEST(Text, ControlCharactersAreSpeltOut) {
  EXPECT_EQ(Printable("Zürich \x1b[2J\n"), "Zürich \\x1b[2J\\x0a");
  EXPECT_EQ(Printable("\xc2\x9b \xff"), "\\xc2\\x9b \\xff");
  EXPECT_EQ(Quoted(std::string(300, 'a')), "'" + std::string(200, 'a') + "...'");
}

TEST(Text, Commas) {
  EXPECT_EQ(WithCommas(999), "999");
  EXPECT_EQ(WithCommas(1'002'030), "1,002,030");
}

TEST(Quota, IsTheLeastOfAGroupAndThoseAboveIt) {
  const Scratch root;
  const auto write = [&](const std::string& name, std::string_view content) {
    std::filesystem::create_directories(std::filesystem::path(root.Path(name)).parent_path());
    root.Write(name, content);
  };
  const auto quota = [&] {
    return std::pair(ReadQuota(root.folder()).cpus, ReadQuota(root.folder()).memory);
  };
  write("proc/self/cgroup", "0::/slice/unit\n");
  write("sys/fs/cgroup/slice/unit/cpu.max", "max 100000\n");
  write("sys/fs/cgroup/slice/memory.max", "max\n");
  EXPECT_EQ(quota(), std::pair(INT64_MAX, INT64_MAX));
  write("sys/fs/cgroup/slice/cpu.max", "250000 100000\n");
  write("sys/fs/cgroup/slice/unit/memory.max", "4096\n");
  EXPECT_EQ(quota(), std::pair(3L, 4096L));

  // Version 1, in a container, where the group's own files are at the top.
  write("proc/self/cgroup", "5:memory:/pod/a\n4:cpu,cpuacct:/pod/a\n");
  write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "50000\n");
  write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", "8192\n");
  EXPECT_EQ(quota(), std::pair(1L, 8192L));
}

}  // namespace
}  // namespace kgserve
