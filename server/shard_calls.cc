// What a shard answers a router: ListParts, ReadFile and Ask.

#include "core/base/status.h"
#include "server/handlers.h"
#include "server/messages.h"
#include "shard/answer.h"

namespace kgserve {
namespace {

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
  KG_ASSIGN_OR_RETURN(const auto part, models.FindPart(request.version()));
  KG_RETURN_IF_ERROR(CheckAsk(part->scorer(), request));
  const bool fetches = request.operation() == wire::AskRequest::FETCH;
  const int64_t width = fetches ? part->file().weights.entities.cols() : 1;
  const bool searches = !fetches && request.operation() != wire::AskRequest::SCORE;
  Demand demand = {0, 0};
  for (const wire::AskRequest::Task& task : request.tasks()) {
    KG_RETURN_IF_ERROR(CheckLimit("k", task.k(), kMaxK));
    const int answers = searches ? task.k() : request.lists(task.only()).entities_size();
    demand.queries += (searches ? 1 : 0) + answers / kAnswersInAQuery;
    demand.bytes += 4 * int64_t{sizeof(float)} * width * answers;
  }
  KG_RETURN_IF_ERROR(CheckLimit("the memory of the answer", demand.bytes, kMaxAnswerBytes));
  return demand;
}

Work Begin(Models models, const wire::ListPartsRequest& request,
           wire::ListPartsResponse& response) {
  return [models = std::move(models), &request, &response] {
    models->FindPart(request.in_use()).IgnoreError();
    response.set_index(models->shard->index);
    response.set_count(models->shard->count);
    const auto add = [&](const std::string& name, const ModelSet::Served& served, bool retired) {
      wire::ListPartsResponse::Held& held = *response.add_held();
      held.set_name(name);
      held.set_version(served.file().version);
      held.set_retired(retired);
      held.set_file_bytes(served.part->source().size());
      held.set_written_at(served.written_at);
    };
    for (const auto& [name, served] : models->models) add(name, served, false);
    for (const auto& [name, served] : models->retired) add(name, served, true);
    return Next::kEnd;
  };
}

Work Begin(Models models, const wire::ReadFileRequest& request, wire::ReadFileResponse& response) {
  return [models = std::move(models), &request, &response]() -> absl::StatusOr<Next> {
    KG_ASSIGN_OR_RETURN(const auto part, models->FindPart(request.version()));
    std::string& content = *response.mutable_content();
    content.resize(request.size());
    KG_RETURN_IF_ERROR(
        part->source().ReadAt(request.offset(), std::as_writable_bytes(std::span(content))));
    return Next::kEnd;
  };
}

// A router sizes its own steps, so each of these is short.
Work Begin(Models models, const wire::AskRequest& request, wire::AskResponse& response) {
  return [models = std::move(models), &request, &response]() -> absl::StatusOr<Next> {
    KG_ASSIGN_OR_RETURN(const auto part, models->FindPart(request.version()));
    Answer(part->scorer(), request, response);
    return Next::kEnd;
  };
}

}  // namespace kgserve
