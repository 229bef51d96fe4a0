#include <sys/stat.h>

#include <filesystem>

#include "tests/service/folder.h"

namespace kgserve {
namespace {

namespace fs = std::filesystem;
using absl::StatusCode;
using Reloading = ServedFolder;

constexpr auto kPoll = ModelStore::Cause::kPoll;

TEST_F(Reloading, FollowsFilesThatComeChangeAndGo) {
  folder_.Write("a.kge", old_.bytes);
  for (const char* name : {".hidden.kge", "a.kge.previous", "notes.txt"}) folder_.Write(name, "no");
  ASSERT_OK(store_.Refresh());
  ASSERT_OK(store_.Refresh());
  EXPECT_EQ(std::tuple(Served(""), Served("b"), store_.current()->loads),
            std::tuple(old_.name, "", 1));

  folder_.Write("a.kge", new_.bytes);
  folder_.Write("b.kge", old_.bytes);
  ASSERT_OK(store_.Refresh());
  EXPECT_EQ(std::tuple(Served("a"), Served("b"), Served("")), std::tuple(new_.name, old_.name, ""));

  fs::remove(folder_.Path("a.kge"));
  ASSERT_OK(store_.Refresh(kPoll));
  EXPECT_EQ(Served("a"), new_.name);
  ASSERT_OK(store_.Refresh(kPoll));
  EXPECT_TRUE(FailsWith(store_.current()->Find("a"), StatusCode::kNotFound, "unknown model 'a'"));
}

TEST_F(Reloading, AVersionLivesAsLongAsACallHoldsIt) {
  folder_.Write("a.kge", old_.bytes);
  ASSERT_OK(store_.Refresh());
  std::shared_ptr<const ModelSet> held = store_.current();
  const std::weak_ptr<const Predictor> first = *held->Find("a");
  folder_.Write("a.kge", new_.bytes);
  ASSERT_OK(store_.Refresh());
  EXPECT_EQ((*held->Find("a"))->file().version, old_.name);
  held = nullptr;
  EXPECT_FALSE(first.expired());  // Freeing it is not the call's work.
  store_.Sweep();
  EXPECT_TRUE(first.expired());
}

TEST_F(Reloading, ABadFileLeavesTheOldVersionAndIsCountedOnce) {
  const std::string path = folder_.Write("a.kge", old_.bytes);
  ASSERT_OK(store_.Refresh());
  std::string altered = new_.bytes;
  altered.back() ^= 1;
  int failures = 0;
  const auto check = [&](std::string_view cause) {
    for (int poll = 0; poll < 2; ++poll)
      EXPECT_THAT(std::string(store_.Refresh(kPoll).message()),
                  testing::HasSubstr(std::string(cause)));
    EXPECT_EQ(Served("a"), old_.name);
    EXPECT_EQ(store_.current()->failures.at(0).model, "a");
    EXPECT_EQ(store_.current()->failed_loads, ++failures);
    fs::remove(path);
  };
  folder_.Write("a.kge", new_.bytes.substr(0, new_.bytes.size() / 2));
  check("truncated");
  fs::create_symlink("nowhere", path);
  check("cannot open");
  mkfifo(path.c_str(), 0600);
  check("not a regular file");
  folder_.Write("a.kge", altered);
  check("checksum");

  // The same size and, within one tick of the clock, the same times.
  folder_.Write("a.kge", altered);
  EXPECT_FALSE(store_.Refresh(kPoll).ok());
  folder_.Write("a.kge", new_.bytes);
  ASSERT_OK(store_.Refresh(kPoll));
  EXPECT_EQ(Served("a"), new_.name);
}

TEST_F(Reloading, AFolderWithNothingToServeUnloadsNothing) {
  folder_.Write("a.kge", old_.bytes);
  ASSERT_OK(store_.Refresh());
  fs::remove(folder_.Path("a.kge"));
  EXPECT_TRUE(FailsWith(store_.Refresh(), StatusCode::kNotFound, "no .kge files"));
  folder_.Write("b.kge", "half");
  EXPECT_TRUE(FailsWith(store_.Refresh(), StatusCode::kDataLoss, "b.kge"));
  fs::remove_all(folder_.folder());
  EXPECT_TRUE(FailsWith(store_.Refresh(), StatusCode::kNotFound, "cannot open"));
  EXPECT_EQ(Served("a"), old_.name);

  fs::create_directory(folder_.folder());
  folder_.Write("b.kge", new_.bytes);
  ASSERT_OK(store_.Refresh());
  EXPECT_EQ(std::pair(Served("a"), Served("b")), std::pair(std::string(), new_.name));
}

TEST_F(Reloading, SeesBehindTheLinksOfAKubernetesVolume) {
  fs::create_symlink("..data/a.kge", folder_.Path("a.kge"));
  for (const Version& version : {old_, new_, old_}) {
    const std::string name = fmt::format("..{}", store_.current()->loads);
    fs::create_directory(folder_.Path(name));
    folder_.Write(name + "/a.kge", version.bytes);
    fs::create_symlink(name, folder_.Path("..data_tmp"));
    fs::rename(folder_.Path("..data_tmp"), folder_.Path("..data"));
    ASSERT_OK(store_.Refresh(kPoll));
    EXPECT_EQ(Served("a"), version.name);
  }
}

TEST_F(Reloading, AVersionThatWouldNotFitWaits) {
  ModelStore tight({folder_.Write("a.kge", old_.bytes)}, pool_, 1);
  ASSERT_OK(tight.Refresh());
  folder_.Write("a.kge", new_.bytes);
  EXPECT_TRUE(FailsWith(tight.Refresh(), StatusCode::kResourceExhausted, "would not fit"));
  EXPECT_EQ((*tight.current()->Find("a"))->file().version, old_.name);
}

TEST_F(Reloading, ANameStaysWithItsFile) {
  ModelStore both({folder_.folder(), elsewhere_.folder()}, pool_);
  folder_.Write("a.kge", old_.bytes);
  ASSERT_OK(both.Refresh());
  folder_.Write("transr.kge", old_.bytes);
  EXPECT_TRUE(
      FailsWith(both.Refresh(), StatusCode::kInvalidArgument, "already served as 'transr'"));
  EXPECT_EQ((*both.current()->Find("transr"))->file().version, new_.name);
  fs::rename(elsewhere_.folder(), folder_.Path("away"));
  both.Refresh().IgnoreError();
  EXPECT_EQ((*both.current()->Find("transr"))->file().version, new_.name);
  fs::rename(folder_.Path("away"), elsewhere_.folder());
  fs::remove(elsewhere_.Path("transr.kge"));
  both.Refresh().IgnoreError();  // It frees the name.
  ASSERT_OK(both.Refresh());
  EXPECT_EQ((*both.current()->Find("transr"))->file().version, old_.name);
}

}  // namespace
}  // namespace kgserve
