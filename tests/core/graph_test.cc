#include <zlib.h>

#include <set>

#include "core/graph/fact_index.h"
#include "core/graph/line_reader.h"
#include "core/graph/triple_reader.h"
#include "tests/support.h"

namespace kgserve {
namespace {

using absl::StatusCode;
using testing::ElementsAre;

absl::StatusOr<Graph> Read(std::string_view content) {
  return ReadGraph(Scratch().Write("graph.tsv", content));
}

// The triples, as "head|relation|tail", or the error.
std::vector<std::string> Facts(std::string_view content) {
  const absl::StatusOr<Graph> graph = Read(content);
  if (!graph.ok()) return {graph.status().ToString()};
  std::vector<std::string> facts;
  const auto& [entities, relations] = graph->labels;
  for (const auto [head, relation, tail] : graph->triples) {
    facts.push_back(fmt::format("{}|{}|{}", entities[head], relations[relation], entities[tail]));
  }
  return facts;
}

std::string Gzipped(std::string_view content) {
  const Scratch scratch;
  gzFile file = gzopen(scratch.Path("z").c_str(), "wb");
  gzwrite(file, content.data(), content.size());
  gzclose(file);
  return ReadFile(scratch.Path("z"));
}

TEST(TripleReader, FilesAsPeopleSaveThemReadAlike) {
  const std::string clean = "São Paulo\tin\tBrazil\nLima\tin\tPeru\n";
  for (const std::string& content : std::vector<std::string>{
           clean,
           Gzipped(clean),
           "\xef\xbb\xbf" + clean,
           clean + clean,
           "São Paulo\tin\tBrazil\r\nLima\tin\tPeru\r\n",
           "São Paulo\tin\tBrazil\rLima\tin\tPeru",
           "\n\t\t\n  \n" + clean + "\n\n",
           "# cities\t\t\n" + clean,
           Gzipped(clean.substr(0, 9)) + Gzipped(clean.substr(9)),
           "?s\t?p\t?o\n" + clean,
           std::string(":START_ID\t:END_ID\t:TYPE\nSão Paulo\tBrazil\tin\n") +
               "Head\tRelation\tTail\nLima\tin\tPeru\n",
           "São Paulo\tin\tBrazil\nhead\ttail\trelation\nLima\tPeru\tin\n",
           " São Paulo \t in\tBrazil\xc2\xa0\nLima\tin\tPeru\t\t\n",
           "\"São Paulo\"\t\"in\"\t\"Brazil\"\nLima\tin\t\"Peru\"\n",
           "head\trelation\ttail\n" + clean + "head\trelation\ttail\n",
           "# Subject ID\tPREDICATE\tobject_id\n" + clean,
           "source\ttarget\trelation\nSão Paulo\tBrazil\tin\nLima\tPeru\tin\n",
       }) {
    EXPECT_THAT(Facts(content), ElementsAre("São Paulo|in|Brazil", "Lima|in|Peru")) << content;
  }
}

TEST(TripleReader, LabelsAreOpaque) {
  EXPECT_THAT(Facts("007\tNA\t7\nnan\t1e5\t#tag\n#tag\t\"a\"@en\t\"5\"\" disk\"\n"),
              ElementsAre("007|NA|7", "nan|1e5|#tag", "#tag|\"a\"@en|5\" disk"));
}

TEST(TripleReader, LinesMayStraddleReads) {
  std::string content;
  for (int i = 0; i < 200'000; ++i) content += fmt::format("h{}\tr\tt\r\n", i);
  EXPECT_EQ(Facts(content).size(), 200'000);
  EXPECT_TRUE(FailsWith(Read(content + "x\r\n"), StatusCode::kInvalidArgument, ":200001:"));
}

TEST(TripleReader, ErrorsNameTheLineAndTheCause) {
  using namespace std::string_literals;
  for (const auto& [content, message] : std::vector<std::pair<std::string, std::string>>{
           {"a\tb\tc\na\tb\n",
            "graph.tsv:2: want 3 fields separated by tabs (head, relation, tail), got 2"},
           {"a\tb\tc\t0.9\n", "got 4"},
           {"a,b,c\n", "got 1 in 'a,b,c'"},
           {"a\t\tc\n", ":1: the relation is empty"},
           {"\tb\tc\n", ":1: the head is empty"},
           {"#metoo\tused_by\tBob\t0.9\n", "got 4"},
           {"a\tb\tc\r\n\r\nZ\xfcrich\tb\tc\n", ":3: this is not UTF-8"},
           {"\xff\xfe"s + "a\0\t\0b\0"s, ":1: this is not UTF-8"},
           {std::string(3 * kMaxLineBytes, 'a'), ":1: the line is longer"},
           {"drug\trelation\tdisease\na\tb\tc\n",
            "('drug', 'relation', 'disease') may be a header"},
           {"", "no triples"},
           {"head\trelation\ttail\n", "no triples"},
       }) {
    EXPECT_TRUE(FailsWith(Read(content), StatusCode::kInvalidArgument, message));
  }
  EXPECT_TRUE(FailsWith(ReadGraph("/no/such.tsv"), StatusCode::kNotFound, "/no/such.tsv"));
  EXPECT_TRUE(FailsWith(ReadGraph("/"), StatusCode::kFailedPrecondition, "Is a directory"));
}

TEST(TripleReader, DamagedGzipIsRefused) {
  std::string zipped = Gzipped("a\tb\tc\nd\te\tf\n");
  EXPECT_TRUE(
      FailsWith(Read(zipped.substr(0, zipped.size() - 3)), StatusCode::kDataLoss, "cut short"));
  EXPECT_TRUE(
      FailsWith(Read(zipped + "g\th\ti\n"), StatusCode::kDataLoss, "followed by something else"));
  zipped[zipped.size() - 6] ^= 1;
  EXPECT_TRUE(FailsWith(Read(zipped), StatusCode::kDataLoss, "damaged"));
}

TEST(TripleReader, UnknownLabelsKeepTheirTriples) {
  const Graph graph = *Read("a\tr\tb\n");
  const auto triples =
      ReadTriples(Scratch().Write("t", "b\tr\ta\nx\tr\ta\ny\tr\ta\n"), graph.labels);
  EXPECT_TRUE(*triples == (std::vector<Triple>{{1, 0, 0}, {kUnknown, 0, 0}, {kUnknown, 0, 0}}));
}

TEST(FactIndex, AgreesWithASet) {
  Rng rng(3);
  const auto below = [&](int n) { return static_cast<int>(rng.Below(n)); };
  std::vector<Triple> triples(400);
  for (Triple& triple : triples) triple = {below(12), below(3), below(12)};
  const std::set<Triple> facts(triples.begin(), triples.end());
  const std::vector<Triple> more = {triples[0], {kUnknown, 0, 1}};
  ThreadPool pool(2);
  const FactIndex index(13, 4, {triples, more}, pool);

  EXPECT_EQ(index.size(), facts.size());
  EXPECT_TRUE(index.HasSelfLoops(0));
  EXPECT_FALSE(index.HasSelfLoops(3));
  for (int i = 0; i < 13 * 4; ++i) {
    std::vector<int> heads;
    for (int head = 0; head < 13; ++head) {
      const Triple triple = {head, i % 4, i / 4};
      EXPECT_EQ(index.Contains(triple), facts.contains(triple));
      if (facts.contains(triple)) heads.push_back(head);
    }
    EXPECT_TRUE(std::ranges::equal(index.Answers({i / 4, i % 4, Side::kHead}), heads));
  }
}

}  // namespace
}  // namespace kgserve
