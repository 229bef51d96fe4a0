// libFuzzer's entry to the readers of users' files. KGSERVE_READER chooses one; see `./run fuzz`.

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <string>

#include "core/base/status.h"
#include "core/base/text.h"
#include "core/graph/triple_reader.h"
#include "core/predict/predictor.h"
#include "core/store/npy.h"

namespace kgserve {
namespace {

void Require(bool holds) {
  if (!holds) std::abort();
}

// A model that loads must also answer.
void FuzzModel(const std::string& path) {
  static ThreadPool pool(1);
  const auto predictor = Predictor::Load(path, pool);
  if (!predictor.ok()) return;
  const Labels& labels = (*predictor)->file().labels;
  const std::string_view entity = labels.entities[0];
  (*predictor)
      ->Predict({{{.pattern = {entity, labels.relations[0], ""}, .search = Search::kApproximate},
                  {.pattern = {entity, "", entity}}}});
  (*predictor)->directory().Lookup(Kind::kEntity, "", 3);
}

// A label that is read must be one that can be written on a line, and sent as a proto string.
void FuzzTriples(const std::string& path) {
  for (const ReadOptions& options : {ReadOptions{}, ReadOptions{.encoding = "shift_jis",
                                                    .columns = {"head", "3", "2"},
                                                    .name_columns = {"4", "1"}}}) {
    const absl::StatusOr<Graph> graph = ReadGraph(path, options);
    if (!graph.ok()) continue;
    for (const Vocabulary* labels : {&graph->labels.entities, &graph->labels.relations}) {
      for (int id = 0; id < labels->size(); ++id) {
        const std::string_view label = (*labels)[id];
        Require(!label.empty() && IsUtf8(label) && label.find_first_of("\t\r\n") == label.npos);
      }
    }
  }
}

}  // namespace
}  // namespace kgserve

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const int kFile = memfd_create("input", 0);
  static const std::string kPath = fmt::format("/proc/self/fd/{}", kFile);
  static const char* const kChoice = std::getenv("KGSERVE_READER");
  kgserve::Require(kChoice != nullptr && ftruncate(kFile, 0) == 0 &&
                   pwrite(kFile, data, size, 0) == static_cast<ssize_t>(size));
  const std::string_view reader = kChoice;
  if (reader == "model") kgserve::FuzzModel(kPath);
  if (reader == "npy") kgserve::ReadNpy(kPath).IgnoreError();
  if (reader == "triples") kgserve::FuzzTriples(kPath);
  return 0;
}
