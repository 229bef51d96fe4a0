#ifndef KGSERVE_TESTS_SERVICE_FOLDER_H_
#define KGSERVE_TESTS_SERVICE_FOLDER_H_

#include <spdlog/spdlog.h>

#include "server/model_store.h"
#include "tests/support.h"

namespace kgserve {

// A store of one folder, and the bytes of two models of one graph to put in it.
class ServedFolder : public testing::Test {
 protected:
  struct Version {
    std::string bytes;
    std::string name;
  };

  ServedFolder() { spdlog::set_level(spdlog::level::off); }

  Version Make(const std::string& model) const {
    const std::string path = elsewhere_.Path(model + ".kge");
    const std::string version =
        *SaveModel(RandomModel(SmallSpec(model, true), ClubGraph(200, 2, 5)), path);
    return {ReadFile(path), version};
  }

  // Empty if it is not served.
  std::string Served(const std::string& name) const {
    const auto found = store_.current()->Find(name);
    return found.ok() ? (*found)->file().version : "";
  }

  Scratch folder_;
  Scratch elsewhere_;
  const Version old_ = Make("complex");
  const Version new_ = Make("transr");
  ThreadPool pool_{2, ThreadPool::Driver::kTasks};
  ModelStore store_{{folder_.folder()}, pool_};
};

}  // namespace kgserve

#endif  // KGSERVE_TESTS_SERVICE_FOLDER_H_
