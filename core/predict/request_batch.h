#ifndef KGSERVE_CORE_PREDICT_REQUEST_BATCH_H_
#define KGSERVE_CORE_PREDICT_REQUEST_BATCH_H_

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "core/predict/newcomer.h"
#include "core/predict/predictor.h"

namespace kgserve {

// A predictor's requests whose searches are run together.
class RequestBatch {
 public:
  using Request = Predictor::Request;
  using Answer = Predictor::Answer;
  using Answers = Predictor::Answers;

  RequestBatch(const Predictor& predictor, ThreadPool& pool, Directory::Resolver& resolver);

  bool full() const;
  // `answers` is filled in now or by Run. Both must last until then.
  absl::Status Add(const Request& request, Answers& answers);
  void Run();

 private:
  struct Job {
    const Request* request;
    Answers* answers;
    std::unique_ptr<Newcomer> newcomer = nullptr;
    std::vector<float> row = {};  // The newcomer's.
    // Among the tasks: what was asked for, and the best unknown answers with no other filter.
    size_t list = 0;
    std::optional<size_t> field = {};
  };

  absl::StatusOr<Question> Describe(const Request& request, Job& job);
  std::span<const int> Keep(std::vector<int> list);
  absl::StatusOr<std::vector<int>> Candidates(const Request& request, Kind kind);
  absl::Status Restrict(const Job& job, Scorer::TopKTask& task);
  absl::Status AnswerRelation(const Request& request, Answers& answers);

  const Matrix& WeightsFor(const Job& job, Side side) const;
  Answer AnswerFor(const Triple& triple, Kind kind, int id, float score,
                   std::vector<Link> links) const;
  void Finish(const Job& job, std::span<const Ranking> rankings) const;

  const Predictor& predictor_;
  ThreadPool& pool_;
  const FactIndex& known_;
  const Calibration& calibration_;
  Directory::Resolver& resolver_;
  std::vector<Scorer::TopKTask> tasks_;
  std::vector<Job> jobs_;
  std::vector<std::vector<int>> lists_;  // That the tasks' filters borrow.
  size_t listed_ = 0;
  bool laborious_ = false;  // Whether some job is worth a thread of its own.
};

}  // namespace kgserve

#endif  // KGSERVE_CORE_PREDICT_REQUEST_BATCH_H_
