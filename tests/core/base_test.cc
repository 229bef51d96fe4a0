#include <atomic>
#include <latch>
#include <stdexcept>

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

}  // namespace
}  // namespace kgserve
