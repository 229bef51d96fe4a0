#include "server/scheduler.h"

#include <latch>
#include <thread>

#include "server/capacity.h"
#include "server/work.h"
#include "tests/support.h"

namespace kgserve {
namespace {

using Batches = std::vector<std::vector<int>>;

// The turns that one worker takes, if all that `add` queues is waiting. A job of 100 or more is
// slow.
Batches TurnsAfter(const std::function<void(Scheduler<int>&)>& add) {
  Batches batches;
  std::latch release(1);
  ThreadPool pool(1, ThreadPool::Driver::kTasks);
  Scheduler<int> scheduler(pool, 3, [&](Queue, std::span<int> jobs) {
    batches.emplace_back(jobs.begin(), jobs.end());
    if (jobs[0] >= 100) std::this_thread::sleep_for(std::chrono::milliseconds(200));
  });
  pool.Schedule([&] { release.wait(); });
  add(scheduler);
  release.count_down();
  scheduler.AwaitIdle();
  return batches;
}

TEST(Scheduler, AFreeWorkerTakesWhatIsWaiting) {
  const auto add = [](Scheduler<int>& scheduler) {
    for (int job = 0; job < 7; ++job) scheduler.Add(Queue::kShared, job);
  };
  EXPECT_EQ(TurnsAfter(add), (Batches{{0, 1, 2}, {3, 4, 5}, {6}}));
}

TEST(Scheduler, NoQueueStarvesAnother) {
  for (const auto& [slow, quick] :
       {std::pair(Queue::kBulk, Queue::kLight), {Queue::kLight, Queue::kBulk}}) {
    Batches turns = TurnsAfter([slow = slow, quick = quick](Scheduler<int>& scheduler) {
      for (const int job : {100, 101, 102}) scheduler.Add(slow, job);
      for (const int job : {0, 1, 2, 3}) scheduler.Add(quick, job);
    });
    turns.erase(turns.begin(), turns.end() - 2);
    EXPECT_EQ(turns, (Batches{{101}, {102}}));
  }
}

TEST(Scheduler, RunsEachJobOnceUnderContention) {
  constexpr int kEach = 2000;
  std::vector<int> runs(3 * kEach);
  ThreadPool pool(3, ThreadPool::Driver::kTasks);
  Scheduler<int> scheduler(pool, 7, [&](Queue, std::span<int> jobs) {
    for (const int job : jobs) ++runs[job];
  });
  {
    std::vector<std::jthread> callers;
    for (int caller = 0; caller < 3; ++caller) {
      callers.emplace_back([&, caller] {
        for (int i = 0; i < kEach; ++i)
          scheduler.Add(static_cast<Queue>(i % 3), caller * kEach + i);
      });
    }
  }
  scheduler.AwaitIdle();
  EXPECT_THAT(runs, testing::Each(1));
}

TEST(Capacity, RefusesUntilSomethingIsGivenBack) {
  Capacity capacity(10, "full");
  absl::StatusOr<Capacity::Share> alone = capacity.Take(11);
  ASSERT_OK(alone);
  EXPECT_TRUE(FailsWith(capacity.Take(1), absl::StatusCode::kUnavailable, "full"));
  *alone = {};
  const auto first = capacity.Take(6);
  EXPECT_FALSE(capacity.Take(5).ok());
  EXPECT_TRUE(capacity.Take(4).ok());
  EXPECT_EQ(capacity.used(), 6);
}

TEST(StepSize, SettlesOnShortStepsThatStillShareAPass) {
  const auto settled = [](double pass_seconds, double query_seconds) {
    StepSize size;
    for (int step = 0; step < 20; ++step)
      size.Took(size.queries(), pass_seconds + size.queries() * query_seconds);
    return size.queries();
  };
  EXPECT_NEAR(settled(0, 1e-5), 500, 1);
  EXPECT_EQ(settled(4e-3, 3e-4), 128);
  EXPECT_EQ(settled(0, 1), 1);
}

}  // namespace
}  // namespace kgserve
