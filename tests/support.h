// Fixtures that several tests share.

#ifndef KGSERVE_TESTS_SUPPORT_H_
#define KGSERVE_TESTS_SUPPORT_H_

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/matrix.h"
#include "core/base/random.h"
#include "core/base/status.h"
#include "core/graph/triple_reader.h"
#include "core/store/model_file.h"

namespace kgserve {

inline const absl::Status& StatusOf(const absl::Status& status) { return status; }
template <typename T>
const absl::Status& StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

#define ASSERT_OK(result) ASSERT_EQ(StatusOf(result), absl::OkStatus())

// Whether `result` failed with `code`, and with `text` in its message.
testing::AssertionResult FailsWith(const absl::Status& status, absl::StatusCode code,
                                   std::string_view text);
template <typename T>
testing::AssertionResult FailsWith(const absl::StatusOr<T>& result, absl::StatusCode code,
                                   std::string_view text) {
  return FailsWith(result.status(), code, text);
}

testing::AssertionResult AllNear(ConstRow got, ConstRow want, double tolerance);

// A new folder, removed with its content at the end of the scope.
class Scratch {
 public:
  Scratch();
  ~Scratch();

  const std::string& folder() const { return folder_; }
  std::string Path(std::string_view name) const { return folder_ + "/" + std::string(name); }
  // Returns the file's path.
  std::string Write(std::string_view name, std::string_view content) const;

 private:
  std::string folder_;
};

std::string ReadFile(const std::string& path);

// Runs a test once for each SIMD target that this CPU has.
class EveryTarget : public testing::TestWithParam<int64_t> {
 public:
  static std::vector<int64_t> Targets();
  static std::string Name(const testing::TestParamInfo<int64_t>& info);

 protected:
  void SetUp() override;
  void TearDown() override;
};

#define RUN_ON_EVERY_TARGET(suite)                                                 \
  INSTANTIATE_TEST_SUITE_P(Simd, suite, testing::ValuesIn(EveryTarget::Targets()), \
                           EveryTarget::Name)

// Runs a test once for each registered model, and each of its distances, as "name" or
// "name/distance".
class EveryModel : public testing::TestWithParam<std::string> {
 public:
  static std::vector<std::string> Names();
  static std::string Name(const testing::TestParamInfo<std::string>& info);
};

#define RUN_ON_EVERY_MODEL(suite) \
  INSTANTIATE_TEST_SUITE_P(Models, suite, testing::ValuesIn(EveryModel::Names()), EveryModel::Name)

Matrix RandomMatrix(int rows, int cols, Rng& rng);

// Entities "e0", "e1", ... and relations "r0", "r1", ... Entity i is in club i % `clubs`. Each
// relation leads from each entity in the first half to about four in the second half of its club.
Graph ClubGraph(int entities, int relations, int clubs);

// A small spec for one of EveryModel::Names(), with sizes that no vector length divides.
ModelSpec SmallSpec(const std::string& variant, bool reciprocal);

// A model of `graph` with random weights.
ModelFile RandomModel(const ModelSpec& spec, Graph graph);

}  // namespace kgserve

#endif  // KGSERVE_TESTS_SUPPORT_H_
