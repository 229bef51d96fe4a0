// What a shard answers a router: ListParts, ReadFile and Ask.

#include "core/base/status.h"
#include "core/base/text.h"
#include "server/handlers.h"
#include "server/messages.h"
#include "server/model_source.h"
#include "shard/answer.h"

namespace kgserve {
namespace {

// In the Planner's unit: some tens of microseconds.
constexpr double kTrivialWork = 5e6;
constexpr int kMaxReadBytes = 64 << 20;
constexpr int64_t kMaxAnswerBytes = int64_t{1} << 30;

}  // namespace

absl::StatusOr<Demand> Weigh(const ModelSet& /*models*/,
                             const wire::ListPartsRequest& /*request*/) {
  return Demand();
}

absl::StatusOr<Demand> Weigh(const ModelSet& /*models*/, const wire::ReadFileRequest& request) {
  KG_ASSIGN_OR_RETURN(const int size, CountOf("size", request.size(), 0, kMaxReadBytes));
  return Demand{INFINITY, 2 * int64_t{size}};
}

absl::StatusOr<Demand> Weigh(const ModelSet& models, const wire::AskRequest& request) {
  KG_ASSIGN_OR_RETURN(const ModelSet::Served* held, models.FindHeld(request.version()));
  KG_RETURN_IF_ERROR(CheckAsk(held->part->scorer(), request));
  const bool fetches = request.operation() == wire::AskRequest::FETCH;
  const int64_t width = fetches ? held->file().weights.entities.cols() : 1;
  const bool searches = !fetches && request.operation() != wire::AskRequest::SCORE;
  Demand demand = {0, 0};
  for (const wire::AskRequest::Task& task : request.tasks()) {
    KG_RETURN_IF_ERROR(CheckLimit("k", task.k(), kMaxK));
    const int answers = searches ? task.k() : request.lists(task.only()).entities_size();
    demand.queries += (searches ? 1 : 0) + answers / kAnswersInAQuery;
    demand.bytes += 4 * int64_t{sizeof(float)} * width * answers;
  }
  KG_RETURN_IF_ERROR(CheckLimit("the memory of the answer", demand.bytes, kMaxAnswerBytes));
  // Any other work on a projected model, or on similarity, may have to prepare the whole table.
  const bool prepared = held->file().model->projection() == nullptr &&
                        request.operation() != wire::AskRequest::NEAREST;
  demand.trivial =
      fetches || (prepared && demand.queries * held->part->scorer().ExactWork() < kTrivialWork);
  return demand;
}

Work Begin(Models models, const wire::ListPartsRequest& request,
           wire::ListPartsResponse& response) {
  return [models = std::move(models), &request, &response] {
    models->FindHeld(request.in_use()).IgnoreError();
    response.set_index(models->shard->index);
    response.set_count(models->shard->count);
    const auto add = [&](const std::string& name, const ModelSet::Served& served, bool retired) {
      wire::ListPartsResponse::Held& held = *response.add_held();
      held.set_name(name);
      held.set_version(served.file().version);
      held.set_retired(retired);
      held.set_file_bytes(served.source->size());
      held.set_written_at(served.written_at);
      held.set_seconds_since_load(SecondsSince1970() - served.loaded_at);
    };
    for (const auto& [name, served] : models->models) add(name, served, false);
    for (const auto& [name, served] : models->retired) add(name, served, true);
    for (const auto& [name, status] : models->failures) {
      wire::ListPartsResponse::Failure& failure = *response.add_failures();
      failure.set_name(IsUtf8(name) ? name : Printable(name));
      failure.set_message(Printable(MessageOf(status)));
    }
    return Next::kEnd;
  };
}

Work Begin(Models models, const wire::ReadFileRequest& request, wire::ReadFileResponse& response) {
  return [models = std::move(models), &request, &response]() -> absl::StatusOr<Next> {
    KG_ASSIGN_OR_RETURN(const ModelSet::Served* held, models->FindHeld(request.version()));
    std::string& content = *response.mutable_content();
    content.resize(request.size());
    KG_RETURN_IF_ERROR(
        held->source->ReadAt(request.offset(), std::as_writable_bytes(std::span(content))));
    return Next::kEnd;
  };
}

// A router sizes its own steps, so each of these is short.
Work Begin(Models models, const wire::AskRequest& request, wire::AskResponse& response) {
  return [models = std::move(models), &request, &response]() -> absl::StatusOr<Next> {
    KG_ASSIGN_OR_RETURN(const ModelSet::Served* held, models->FindHeld(request.version()));
    Answer(held->part->scorer(), request, response);
    return Next::kEnd;
  };
}

}  // namespace kgserve
