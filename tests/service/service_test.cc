// The service with no transport.

#include "server/service.h"

#include <future>
#include <latch>

#include "kgserve/wire/shard.pb.h"
#include "server/messages.h"
#include "server/watcher.h"
#include "tests/service/folder.h"

namespace kgserve {
namespace {

using absl::StatusCode;
using Outcome = std::future<absl::StatusOr<Reply>>;

// Leaves after it has been asked `patience` times.
class TestCaller : public Caller {
 public:
  explicit TestCaller(int patience) : patience_(patience) {}

  absl::Status Interest() const override {
    return patience_-- > 0 ? absl::OkStatus() : absl::CancelledError("left");
  }
  void Send(Reply /*reply*/, std::function<void()> sent) override { sent(); }
  void End(absl::StatusOr<Reply> result) override { outcome.set_value(std::move(result)); }

  std::promise<absl::StatusOr<Reply>> outcome;

 private:
  mutable int patience_;
};

v1::BatchPredictRequest Batch(int size) {
  v1::BatchPredictRequest batch;
  for (int i = 0; i < size; ++i) {
    v1::PredictRequest& request = *batch.add_requests();
    request.set_head(fmt::format("e{}", i % 100));
    request.set_relation(fmt::format("r{}", i % 2));
  }
  return batch;
}

class Calls : public ServedFolder {
 protected:
  Calls() {
    folder_.Write("a.kge", old_.bytes);
    EXPECT_TRUE(store_.Refresh().ok());
  }

  Outcome Start(std::string_view method, const std::string& request, int patience = INT_MAX) {
    auto caller = std::make_unique<TestCaller>(patience);
    Outcome outcome = caller->outcome.get_future();
    service_.Start(*FindMethod(method), request, std::move(caller));
    return outcome;
  }

  void HoldWorkers() {
    for (int worker = 0; worker < pool_.threads(); ++worker)
      pool_.Schedule([release = release_] { release->wait(); });
  }

  const std::string one_ = Batch(1).requests(0).SerializeAsString();
  const std::string many_ = Batch(300).SerializeAsString();
  const std::shared_ptr<std::latch> release_ = std::make_shared<std::latch>(1);
  Guard guard_;
  Service service_{store_, guard_, pool_, {.calls = 8, .bulk_bytes = 10 << 20}};
};

TEST_F(Calls, EveryMethodOfTheProtoIsServed) {
  const auto* api = v1::PredictRequest::descriptor()->file()->service(0);
  const auto* shard = wire::AskRequest::descriptor()->file()->service(0);
  ASSERT_EQ(std::ssize(Methods()), api->method_count() + shard->method_count());
  for (const Method& method : Methods()) {
    const auto* service = method.trait == Method::Trait::kOfShard ? shard : api;
    const auto* described = service->FindMethodByName(std::string(method.name));
    EXPECT_EQ(described->input_type(), method.request.GetDescriptor());
    EXPECT_EQ(described->output_type(), method.response.GetDescriptor());
    EXPECT_EQ(described->server_streaming(), method.streams());
  }
}

TEST_F(Calls, AFullQueueRefusesAtOnceAndBulkCallsLeaveRoomForLightOnes) {
  HoldWorkers();
  std::vector<Outcome> waiting;
  for (int i = 0; i < 2; ++i) waiting.push_back(Start("BatchPredict", many_));
  EXPECT_TRUE(
      FailsWith(Start("BatchPredict", many_).get(), StatusCode::kUnavailable, "bulk calls"));
  for (int i = 0; i < 8; ++i) waiting.push_back(Start("Predict", one_));
  EXPECT_TRUE(FailsWith(Start("Predict", one_).get(), StatusCode::kUnavailable, "overloaded"));
  release_->count_down();

  // A response that has not been sent still holds its place.
  service_.AwaitIdle();
  EXPECT_FALSE(Start("Predict", one_).get().ok());
  for (Outcome& outcome : waiting) ASSERT_OK(outcome.get());
  ASSERT_OK(Start("Predict", one_).get());
}

TEST_F(Calls, TheMemoryOfBulkCallsIsBounded) {
  v1::PredictRequest huge = Batch(1).requests(0);
  huge.set_k(kMaxK);
  const absl::StatusOr<Reply> unsent = Start("Predict", huge.SerializeAsString()).get();
  ASSERT_OK(unsent);
  EXPECT_TRUE(FailsWith(Start("BatchPredict", many_).get(), StatusCode::kUnavailable, "memory"));
  ASSERT_OK(Start("Predict", one_).get());
}

TEST_F(Calls, AbandonedCallsGetNoMoreWork) {
  EXPECT_TRUE(FailsWith(Start("Predict", one_, 0).get(), StatusCode::kCancelled, "left"));
  EXPECT_THAT(service_.MetricsText(), testing::HasSubstr("kgserve_batch_size_count 0"));
  EXPECT_TRUE(FailsWith(Start("BatchPredict", many_, 1).get(), StatusCode::kCancelled, "left"));
  EXPECT_TRUE(FailsWith(Start("Discover", "", 1).get(), StatusCode::kCancelled, "left"));
}

TEST_F(Calls, ADrainAnswersUntilItsDeadline) {
  EXPECT_TRUE(FailsWith(service_.Screen(Methods()[0], {}), StatusCode::kUnavailable, "not loaded"));
  service_.Open();
  service_.Drain(Service::Clock::time_point::max());
  EXPECT_FALSE(service_.ready());
  ASSERT_OK(service_.Screen(Methods()[0], {}));
  ASSERT_OK(Start("Predict", one_).get());
  HoldWorkers();
  Outcome unfinished = Start("Discover", "");
  service_.Drain(Service::Clock::now());
  release_->count_down();
  EXPECT_TRUE(FailsWith(unfinished.get(), StatusCode::kUnavailable, "stopping"));
}

TEST_F(Calls, TooManyPartsAreRefusedBeforeTheyAreParsed) {
  std::string empty_requests;
  for (int i = 0; i <= kMaxBatchItems; ++i) empty_requests.append("\x0a\x00", 2);
  EXPECT_TRUE(FailsWith(Start("BatchPredict", empty_requests).get(), StatusCode::kInvalidArgument,
                        "the number of requests is 100,001, and the limit is 100,000"));
  EXPECT_TRUE(
      FailsWith(Start("Predict", "\x12\x01\xff").get(), StatusCode::kInvalidArgument, "UTF-8"));
  for (int i = 0; i < 4; ++i) empty_requests += empty_requests;
  EXPECT_TRUE(FailsWith(Start("ListModels", empty_requests).get(), StatusCode::kInvalidArgument,
                        "unknown fields"));
  Rng rng(1);
  std::string noise(2 * kMaxBatchItems, '\x0a');
  for (int trial = 0; trial < 10; ++trial) {
    for (int i = 0; i < 50; ++i) noise[rng.Below(100)] = static_cast<char>(rng.Below(256));
    EXPECT_TRUE(absl::IsInvalidArgument(Start("BatchPredict", noise).get().status()));
  }
}

TEST_F(Calls, NoResponseMixesVersionsWhileFilesChange) {
  const auto answer = [&] {
    v1::BatchPredictResponse response;
    EXPECT_TRUE(response.ParseFromString(Start("BatchPredict", many_).get().value().bytes));
    std::string firsts;
    for (const auto& result : response.results())
      firsts += result.response().model_version() + result.response().predictions(0).label();
    return firsts;
  };
  std::set<std::string> whole = {answer()};
  folder_.Write("a.kge", new_.bytes);
  ASSERT_OK(store_.Refresh());
  whole.insert(answer());

  Watcher watcher(store_, {0.001});
  std::vector<std::jthread> callers;
  for (int caller = 0; caller < 2; ++caller) {
    callers.emplace_back([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        EXPECT_TRUE(whole.contains(answer()));
        EXPECT_TRUE(Start("Predict", one_).get().ok());
        EXPECT_FALSE(service_.MetricsText().empty());
      }
    });
  }
  for (int reload = 0; reload < 10; ++reload) {
    const Version& version = reload % 2 == 0 ? old_ : new_;
    folder_.Write("a.kge", version.bytes.substr(0, 1000));
    watcher.RequestRefresh();
    folder_.Write("a.kge", version.bytes);
    while (Served("a") != version.name) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

}  // namespace
}  // namespace kgserve
