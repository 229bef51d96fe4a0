// The service through the C++ client, over a real connection.

#include <thread>

#include "client/client.h"
#include "client/load.h"
#include "server/grpc_server.h"
#include "server/messages.h"
#include "server/model_store.h"
#include "tests/support.h"

namespace kgserve {
namespace {

using absl::StatusCode;

v1::PredictRequest Request(const std::string& model, const std::string& head, int k = 0) {
  v1::PredictRequest request;
  request.set_model(model);
  request.set_head(head);
  request.set_relation("r0");
  request.set_k(k);
  return request;
}

std::vector<std::string> LabelsOf(const v1::PredictResponse& response) {
  std::vector<std::string> labels;
  for (const v1::Prediction& prediction : response.predictions())
    labels.push_back(prediction.label());
  return labels;
}

class Serving : public testing::Test {
 protected:
  void SetUp() override {
    version_ = *SaveModel(RandomModel(SmallSpec("complex", true), ClubGraph(200, 2, 5)),
                          scratch_.Path("a.kge"));
    ASSERT_OK(SaveModel(RandomModel(SmallSpec("transr", false), ClubGraph(100, 1, 5)),
                        scratch_.Path("b.kge")));
    scratch_.Write("notes.txt", "not a model");
    ASSERT_OK(store_.Refresh());
    service_.Open();
    server_ = *GrpcServer::Start(*Endpoint::Resolve("127.0.0.1:0"), service_);
    client_.emplace(server_->address());
  }

  Scratch scratch_;
  ThreadPool pool_{2, ThreadPool::Driver::kTasks};
  ModelStore store_{{scratch_.folder()}, pool_};
  Guard guard_;
  Service service_{store_, guard_, pool_};
  std::unique_ptr<GrpcServer> server_;
  std::optional<Client> client_;
  std::string version_;
};

TEST_F(Serving, PredictsAndScoresAlike) {
  const auto response = client_->Predict(Request("a", "e1"));
  ASSERT_OK(response);
  ASSERT_EQ(response->predictions_size(), kDefaultK);
  EXPECT_TRUE(response->exact());
  EXPECT_EQ(response->model_version(), version_);

  v1::ScoreRequest request;
  request.set_model("a");
  for (const std::string& tail : {std::string("Atlantis"), response->predictions(0).label()}) {
    v1::Triple& triple = *request.add_triples();
    triple.set_head("e1");
    triple.set_relation("r0");
    triple.set_tail(tail);
  }
  const auto scores = client_->Score(request);
  ASSERT_OK(scores);
  EXPECT_TRUE(FailsWith(ToStatus(scores->results(0).error()), StatusCode::kNotFound, "'Atlantis'"));
  EXPECT_FALSE(scores->results(1).has_error());
  EXPECT_EQ(scores->results(1).score(), response->predictions(0).score());
}

TEST_F(Serving, ABatchKeepsItsOrderAndItsFailuresApart) {
  v1::BatchPredictRequest batch;
  for (const auto& request :
       {Request("b", "e2", 3), Request("a", "Atlantis"), Request("a", "e2", 1000),
        Request("c", "e2"), Request("a", "e2", kMaxK + 1), Request("", "e2")}) {
    *batch.add_requests() = request;
  }
  const auto response = client_->BatchPredict(batch);
  ASSERT_OK(response);
  ASSERT_EQ(response->results_size(), 6);
  for (int i = 0; i < 6; ++i) {
    const auto alone = client_->Predict(batch.requests(i));
    EXPECT_EQ(ToStatus(response->results(i).error()), alone.status());
    if (!alone.ok()) continue;
    EXPECT_EQ(LabelsOf(response->results(i).response()), LabelsOf(*alone));
  }
  const auto error = [&](int i) { return ToStatus(response->results(i).error()); };
  EXPECT_TRUE(FailsWith(error(1), StatusCode::kNotFound, "unknown head 'Atlantis'"));
  EXPECT_TRUE(FailsWith(error(3), StatusCode::kNotFound, "unknown model 'c'"));
  EXPECT_TRUE(FailsWith(error(4), StatusCode::kInvalidArgument, "the limit is 100,000"));
  EXPECT_TRUE(FailsWith(error(5), StatusCode::kInvalidArgument, "name one"));
}

TEST_F(Serving, ABatchBeyondTheLimitIsRefused) {
  v1::BatchPredictRequest batch;
  for (int i = 0; i < 11; ++i) *batch.add_requests() = Request("a", "e1", kMaxK);
  EXPECT_TRUE(
      FailsWith(client_->BatchPredict(batch), StatusCode::kInvalidArgument, "the sum of k"));
}

TEST_F(Serving, AHugeLabelIsStillNotFound) {
  EXPECT_TRUE(FailsWith(client_->Predict(Request("a", std::string(1 << 20, 'x'))),
                        StatusCode::kNotFound, "xxx..."));
}

TEST_F(Serving, ConcurrentCallersGetTheirOwnAnswers) {
  std::vector<std::jthread> callers;
  for (int caller = 0; caller < 12; ++caller) {
    const v1::PredictRequest request =
        Request(caller % 2 == 0 ? "a" : "b", fmt::format("e{}", caller), 1 + caller);
    callers.emplace_back([&, request, want = LabelsOf(*client_->Predict(request))] {
      for (int i = 0; i < 50; ++i) EXPECT_EQ(LabelsOf(*client_->Predict(request)), want);
    });
  }
}

TEST_F(Serving, DiscoveryStreamsInOrderAndCanBeCancelled) {
  v1::DiscoverRequest request;
  request.set_model("a");
  request.set_limit(1500);
  std::vector<int> sizes;
  const auto count = [&](const v1::DiscoverResponse& response) {
    sizes.push_back(response.facts_size());
    return absl::OkStatus();
  };
  ASSERT_EQ(client_->Discover(request, count), absl::OkStatus());
  EXPECT_THAT(sizes, testing::ElementsAre(1000, 500));
  const auto refuse = [](const v1::DiscoverResponse&) { return absl::AbortedError("enough"); };
  EXPECT_TRUE(FailsWith(client_->Discover(request, refuse), StatusCode::kAborted, "enough"));
  request.set_min_confidence(0.5F);
  EXPECT_TRUE(
      FailsWith(client_->Discover(request, count), StatusCode::kFailedPrecondition, "calibrated"));
  request.set_limit(kMaxBatchAnswers + 1);
  EXPECT_TRUE(
      FailsWith(client_->Discover(request, count), StatusCode::kInvalidArgument, "the limit is"));
}

TEST_F(Serving, LoadIsBoundedAndCounted) {
  const std::vector requests = {Request("a", "e1"), Request("a", "Atlantis")};
  const LoadReport paced =
      GenerateLoad(*client_, requests, {.seconds = 0.1, .rate = 200, .in_flight = 20});
  EXPECT_EQ(std::tuple(paced.answered, paced.exact, paced.failed, paced.dropped),
            std::tuple(10, 10, 10, 0));
  EXPECT_TRUE(FailsWith(paced.first_failure, StatusCode::kNotFound, "Atlantis"));
  EXPECT_TRUE(paced.p50 > 0 && paced.p50 <= paced.p99);
  const LoadReport flood =
      GenerateLoad(*client_, requests, {.seconds = 0.01, .rate = 1e6, .in_flight = 1});
  EXPECT_GT(flood.dropped, 0);
  EXPECT_EQ(flood.answered + flood.failed + flood.dropped, 10'000);
}

TEST_F(Serving, ListsModels) {
  const auto response = client_->ListModels();
  ASSERT_OK(response);
  ASSERT_EQ(response->models_size(), 2);
  EXPECT_EQ(response->models(0).version(), version_);
  EXPECT_EQ(response->models(1).name(), "b");
  EXPECT_EQ(response->models(1).model(), "transr");
  EXPECT_EQ(response->models(1).entities(), 100);
}

TEST_F(Serving, RefusesAddressesThatItCannotOwn) {
  Endpoint taken = *Endpoint::Resolve(server_->address());
  EXPECT_TRUE(FailsWith(GrpcServer::Start(taken, service_), StatusCode::kUnavailable, "taken"));
  // The name has an IPv6 address too, which is free.
  taken = *Endpoint::Resolve(fmt::format("localhost:{}", taken.port));
  EXPECT_TRUE(FailsWith(GrpcServer::Start(taken, service_), StatusCode::kUnavailable, "taken"));
  for (const char* address : {"127.0.0.1", "127.0.0.1:", "127.0.0.1:70000", "50051", ":50051"})
    EXPECT_TRUE(FailsWith(Endpoint::Resolve(address), StatusCode::kInvalidArgument, "HOST:PORT"));
}

TEST(Endpoint, KnowsLoopback) {
  for (const char* address : {"localhost:1", "127.0.0.2:1", "[::1]:1"})
    EXPECT_TRUE(Endpoint::Resolve(address)->loopback) << address;
  for (const char* address : {"0.0.0.0:1", "[::]:1", "0:1"})
    EXPECT_FALSE(Endpoint::Resolve(address)->loopback) << address;
}

TEST(Client, KeepsATokenOffAClearNetwork) {
  for (const char* address : {"127.0.0.1.invalid:1", "ipv4:127.0.0.1:1,192.0.2.1:1"}) {
    EXPECT_TRUE(FailsWith(Client(address, {.token = "secret"}).ListModels(),
                          StatusCode::kFailedPrecondition, "in the clear"));
  }
}

}  // namespace
}  // namespace kgserve
