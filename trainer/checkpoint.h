#ifndef KGSERVE_TRAINER_CHECKPOINT_H_
#define KGSERVE_TRAINER_CHECKPOINT_H_

#include <cstddef>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "core/base/matrix.h"
#include "core/base/thread_pool.h"
#include "trainer/cohort.h"

namespace kgserve {

// What a run is, to tell whether a checkpoint belongs to it.
struct RunIdentity {
  std::string input;     // A hash of all that was read.
  std::string settings;  // JSON.
};

// What to do with a checkpoint that is there at the start.
enum class Resume {
  kNever,
  kAlways,  // Another run's is an error.
  kIfOurs,
};

// The whole state of a run, in a checksummed file that no reader takes for a model.
//
// In a cohort that file is the first rank's. Each other rank has two names for its own, and uses
// them in turn. The first rank writes last, and says which: whenever a rank is lost, the files of
// one whole save remain.
class Checkpoint {
 public:
  // `counters` is plain data, which only the same release can read back.
  struct Content {
    std::span<Matrix* const> matrices;
    std::span<std::byte> counters;
  };

  explicit Checkpoint(std::string path, Cohort& cohort = Cohort::Alone())
      : path_(std::move(path)), cohort_(cohort) {}

  // Comes before Save and Load.
  void Identify(RunIdentity identity) { identity_ = std::move(identity); }

  const std::string& path() const { return path_; }
  bool Exists() const;

  // Replaces the file atomically.
  absl::Status Save(const Content& content, ThreadPool& pool);
  // Fills matrices that already have their shapes. FAILED_PRECONDITION, saying what differs, if the
  // file is another run's.
  absl::Status Load(const Content& content, ThreadPool& pool);
  // Removes the file if this run wrote or read it, and what a killed writer left beside it.
  void Remove() const;
  // Lets Remove take the file, whichever run wrote it.
  void Adopt() { ours_ = true; }

 private:
  // A save's name is its turn, 'a' or 'b', and then what tells it from every other.
  std::string NameOnDisk(ThreadPool& pool) const;
  std::string OwnPath(char turn) const;
  absl::Status Write(const Content& content, const std::string& save) const;
  absl::Status Read(const std::string& save, const Content& content, ThreadPool& pool) const;

  std::string path_;
  Cohort& cohort_;
  RunIdentity identity_;
  std::string last_save_;  // That this run wrote or read.
  bool ours_ = false;
};

}  // namespace kgserve

#endif  // KGSERVE_TRAINER_CHECKPOINT_H_
