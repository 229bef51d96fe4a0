#include <sys/resource.h>

#include <csignal>
#include <filesystem>
#include <utility>

#include "core/store/atomic_file.h"
#include "core/store/model_file.h"
#include "core/store/tensor_file.h"
#include "tests/support.h"

namespace kgserve {
namespace {

namespace fs = std::filesystem;
using absl::StatusCode;

class SavedModel : public EveryModel {};
RUN_ON_EVERY_MODEL(SavedModel);

TEST_P(SavedModel, LoadsWhole) {
  ModelFile file = RandomModel(SmallSpec(GetParam(), false), ClubGraph(40, 3, 4));
  file.valid = {{1, 2, 3}};
  file.settings = R"({"z":1,"a":"b"})";
  for (const char* name : {"first", "", "third"}) file.labels.relation_names.Append(name);
  file.labels.typings = {{3, file.labels.types.Add("city")}};
  Rng rng(1);
  file.calibration.head = RandomMatrix(3, kAnswerFeatures, rng);
  const Scratch scratch;
  const absl::StatusOr<std::string> version = SaveModel(file, scratch.Path("m.kge"));
  ASSERT_OK(version);

  ThreadPool pool(2);
  const absl::StatusOr<ModelFile> loaded = LoadModel(scratch.Path("m.kge"), pool);
  ASSERT_OK(loaded);
  EXPECT_EQ(loaded->version, *version);
  EXPECT_EQ(loaded->spec.name, file.spec.name);
  EXPECT_EQ(loaded->model->layout().metric, file.model->layout().metric);
  EXPECT_EQ(loaded->settings, file.settings);
  EXPECT_TRUE(loaded->weights == file.weights);
  EXPECT_TRUE(loaded->train == file.train && loaded->valid == file.valid);
  EXPECT_EQ(loaded->labels.entities.Find("e39"), 39);
  EXPECT_EQ(loaded->labels.relations[2], "r2");
  EXPECT_EQ(loaded->labels.relation_names[2], "third");
  EXPECT_TRUE(loaded->labels.typings == file.labels.typings &&
              loaded->calibration == file.calibration);

  file.weights.entities[5][0] += 1;
  EXPECT_NE(*SaveModel(file, scratch.Path("m.kge")), *version);
}

class Store : public testing::Test {
 protected:
  absl::Status SaveAndLoad() {
    KG_RETURN_IF_ERROR(SaveModel(file_, path_).status());
    return LoadModel(path_, pool_).status();
  }
  absl::Status Load(std::string_view bytes) {
    return LoadModel(scratch_.Write("bad.kge", bytes), pool_).status();
  }

  ThreadPool pool_{2};
  Scratch scratch_;
  std::string path_ = scratch_.Path("m.kge");
  ModelFile file_ = RandomModel({.name = "complex", .dim = 2}, ClubGraph(6, 1, 2));
};

TEST_F(Store, AnyAlteredByteIsRefused) {
  ASSERT_OK(SaveAndLoad());
  const std::string good = ReadFile(path_);
  for (size_t i = 0; i < good.size(); ++i) {
    std::string bad = good;
    bad[i] = static_cast<char>(bad[i] ^ 1 << i % 8);
    ASSERT_TRUE(FailsWith(Load(bad), StatusCode::kDataLoss, "bad.kge: ")) << "byte " << i;
  }
}

TEST_F(Store, AnyOtherLengthIsRefused) {
  ASSERT_OK(SaveAndLoad());
  const std::string good = ReadFile(path_);
  for (size_t size = 0; size < good.size(); ++size) {
    ASSERT_TRUE(FailsWith(Load(good.substr(0, size)), StatusCode::kDataLoss, "truncated")) << size;
  }
  EXPECT_TRUE(FailsWith(Load(good + '\0'), StatusCode::kDataLoss, "too long"));
}

TEST_F(Store, DamageIsTracedToItsTensorAndBlock) {
  file_ = RandomModel({.name = "complex", .dim = 4096}, ClubGraph(80, 1, 2));
  ASSERT_OK(SaveAndLoad());
  std::string bad = ReadFile(path_);
  bad[3 << 19] ^= 1;
  EXPECT_TRUE(FailsWith(Load(bad), StatusCode::kDataLoss,
                        "'entities' is damaged: the checksum of block 1"));
}

TEST_F(Store, OtherFilesAreRefused) {
  EXPECT_TRUE(
      FailsWith(Load("Lyon\tcity_in\tFrance\n"), StatusCode::kDataLoss, "not a model file"));
  ASSERT_OK(WriteTensorFile(path_, {}, {}));
  EXPECT_TRUE(FailsWith(LoadModel(path_, pool_), StatusCode::kDataLoss, "not a model file"));
  ASSERT_OK(WriteTensorFile(path_, {{"format", "kgserve-model"}, {"format_version", "99"}}, {}));
  EXPECT_TRUE(FailsWith(LoadModel(path_, pool_), StatusCode::kFailedPrecondition, "version '99'"));
}

TEST_F(Store, SoundChecksumsDoNotExcuseNonsense) {
  file_.weights.entities[0][0] = NAN;
  EXPECT_TRUE(FailsWith(SaveAndLoad(), StatusCode::kDataLoss, "NaN"));
  const int dim = std::exchange(file_.spec.dim, 3);
  EXPECT_TRUE(FailsWith(SaveAndLoad(), StatusCode::kDataLoss, "'entities' is not 6 x 6"));
  file_.spec.dim = dim;
  file_.weights.entities[0][0] = 0;
  file_.train[0].tail = 6;
  EXPECT_TRUE(FailsWith(SaveAndLoad(), StatusCode::kDataLoss, "a fact without a label"));
}

TEST_F(Store, AFailedWriteLeavesTheOldFileAndNothingElse) {
  scratch_.Write("m.kge", "old");
  rlimit before = {};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit full_disk = {100, before.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &full_disk);
  const absl::Status status = SaveModel(file_, path_).status();
  setrlimit(RLIMIT_FSIZE, &before);

  EXPECT_THAT(status.ToString(), testing::HasSubstr("cannot write " + path_));
  EXPECT_EQ(ReadFile(path_), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(scratch_.folder()), {}), 1);
}

TEST_F(Store, APrivateFileStaysPrivate) {
  fs::permissions(scratch_.Write("m.kge", "old"), fs::perms::owner_read | fs::perms::owner_write);
  ASSERT_OK(SaveAndLoad());
  EXPECT_EQ(fs::status(path_).permissions(), fs::perms::owner_read | fs::perms::owner_write);
}

TEST_F(Store, ChecksWhereItCanWrite) {
  ASSERT_OK(CheckWritable(path_));
  EXPECT_TRUE(fs::is_empty(scratch_.folder()));
  EXPECT_TRUE(
      FailsWith(CheckWritable(scratch_.Path("no/m.kge")), StatusCode::kNotFound, "no/m.kge"));
  EXPECT_TRUE(FailsWith(CheckWritable(scratch_.folder()), StatusCode::kInvalidArgument,
                        "not a regular file"));
}

}  // namespace
}  // namespace kgserve
