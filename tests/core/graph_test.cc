#include <zlib.h>

#include <set>

#include "core/graph/descriptions.h"
#include "core/graph/fact_index.h"
#include "core/graph/line_reader.h"
#include "core/graph/triple_reader.h"
#include "tests/support.h"

namespace kgserve {
namespace {

using absl::StatusCode;
using testing::ElementsAre;

absl::StatusOr<Graph> Read(std::string_view content, const ReadOptions& options = {}) {
  return ReadGraph(Scratch().Write("graph.tsv", content), options);
}

// The triples, as "head|relation|tail", or the error.
std::vector<std::string> Facts(std::string_view content, const ReadOptions& options = {}) {
  const absl::StatusOr<Graph> graph = Read(content, options);
  if (!graph.ok()) return {graph.status().ToString()};
  std::vector<std::string> facts;
  const Vocabulary& entities = graph->labels.entities;
  const Vocabulary& relations = graph->labels.relations;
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

std::string Utf16(std::u16string_view text) {
  return {reinterpret_cast<const char*>(text.data()), 2 * text.size()};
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
           "São Paulo\tin\tBrazil\nhead\trelation\ttail\nLima\tin\tPeru\n",
           "|head|relation|tail|\n|---|---|---|\n| São Paulo | in | Brazil |\n|Lima|in|Peru|\n",
           " São Paulo \t in\tBrazil\xc2\xa0\nLima\tin\tPeru\t\t\n",
           "\"São Paulo\"\t\"in\"\t\"Brazil\"\nLima\tin\t\"Peru\"\n",
           "head\trelation\ttail\n" + clean + "head\trelation\ttail\n",
           "# Subject ID\tPREDICATE\tobject_id\n" + clean,
           "São Paulo,in,Brazil\r\nLima,in,Peru\r\n",
           "sep=;\nSão Paulo;in;Brazil\n;;\nLima;in;Peru;;\n",
           "Cities, by country, 2024\n\nHead,Relation,Tail\nSão Paulo,in,Brazil\nLima,in,Peru\n",
           "Cities\t\t\nhead\trelation\ttail\n" + clean,
           ",subject,predicate,object\n,São Paulo,in,Brazil\n,Lima,in,Peru\n",
           "# a \"b, c, d\n\"São Paulo\" , in,\"Brazil\"\n# e, f, g\nLima,in,Peru\n",
           "São Paulo|in|Brazil\nLima|in|Peru\n",
           "\"head\" \"relation\" \"tail\"\n\"São Paulo\" in \"Brazil\"\nLima  \"in\" Peru\n",
           "\xff\xfe" + Utf16(u"São Paulo\tin\tBrazil\r\nLima\tin\tPeru\r\n"),
           "source\ttarget\trelation\nSão Paulo\tBrazil\tin\nLima\tPeru\tin\n",
       }) {
    EXPECT_THAT(Facts(content), ElementsAre("São Paulo|in|Brazil", "Lima|in|Peru")) << content;
  }
}

TEST(TripleReader, LabelsAreOpaque) {
  EXPECT_THAT(Facts("007\tNA\t7\nnan\t1e5\t#tag\n#tag\t\"a\"@en\t\"5\"\" disk\"\n"),
              ElementsAre("007|NA|7", "nan|1e5|#tag", "#tag|\"a\"@en|5\" disk"));
}

TEST(TripleReader, EveryCommentIsCounted) {
  EXPECT_EQ(Read("# a\na,r,b\n# \"Weird\" Al,r,b\nb,r,a\n")->sources[0].comments, 2);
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
           {"a\tb\tc\t0.9\n", "there are 4 columns"},
           {"id,source,target,type\n1,a,b,r\n", "--columns source,type,target"},
           {"a,b,c\nd,e,f\nWashington, D.C.,in,USA\n", ":3: want 3 fields separated by commas"},
           {"a,b,c\n\"d,e,f\ng,h,i\n", ":2: a quote is not closed"},
           {"a,b,c\n\"d\ne\",f,g\n", ":2: 'd\\x0ae' has a tab or a line break"},
           {"a,b;c,d;e\n", "--format csv or --format semicolon"},
           {"<a:a> <a:b> <a:c> .\n<a:a> <a:b> .\n", ":2: this is not Turtle"},
           {"@prefix : <a:> .\n:a x:b :c .\n", ":2: the prefix of 'x:b' is not declared"},
           {"@prefix : <a:> .\n:a :b " + std::string(200'000, '('), "nested too deeply"},
           {"drug,effect,disease\na,r,b\nb,r,c\nc,r,d\nd,r,e\n", "pass --no-header"},
           {"a\t\tc\n", ":1: the relation is empty"},
           {"\tb\tc\n", ":1: the head is empty"},
           {"#metoo\tused_by\tBob\t0.9\n", "4 columns"},
           {"a\tb\tc\r\n\r\nZ\xfcrich\tb\tc\n", ":3: this is not UTF-8"},
           {"a\0\t\0b\0"s, ":1: this is not UTF-8"},
           {"\xff\xfe" + Utf16(u"a\tb\tc\n") + "\0\xdc"s, ":2: this is not UTF-16"},
           {std::string(3 * kMaxLineBytes, 'a'), ":1: the line is longer"},
           {"drug\trelation\tdisease\na\tb\tc\n",
            "('drug', 'relation', 'disease') may be a header"},
           {"a\tr\tb\nObject\ttype\tSubject\nc\tr\td\n",
            ":2: 'Object, type, Subject' may be a fact"},
           {"x,y,z\na,r,b\nb,r,c\nx,y,z\nc,r,d\n", "('x', 'y', 'z') may be a header"},
           {"a,r,b\nb,r,c\nc,r,d\nd,r,e\nBy Bob, March 3, 2024\n", "may be a footer"},
           {"source,type,relation,target\na,b,c,d\n", "--columns HEAD,RELATION,TAIL"},
           {"", "no triples"},
           {"head\trelation\ttail\n", "no triples"},
       }) {
    EXPECT_TRUE(FailsWith(Read(content), StatusCode::kInvalidArgument, message));
  }
  EXPECT_TRUE(FailsWith(ReadGraph("/no/such.tsv"), StatusCode::kNotFound, "/no/such.tsv"));
  EXPECT_TRUE(FailsWith(ReadGraph("/"), StatusCode::kFailedPrecondition, "Is a directory"));
}

TEST(TripleReader, FlagsSettleWhatIsAmbiguous) {
  const std::string wide =
      "Drug,note,Disease,effect\naspirin,\"two\nlines, \"\"here\"\"\",pain,treats\n";
  EXPECT_THAT(Facts(wide, {.columns = {"drug", "effect", "disease"}}),
              ElementsAre("aspirin|treats|pain"));
  EXPECT_THAT(Facts(wide, {.header = true, .columns = {"1", "4", "3"}}),
              ElementsAre("aspirin|treats|pain"));
  EXPECT_THAT(Facts("#,a,b,c\n1,x,y,z\n", {.header = true, .columns = {"2", "3", "4"}}),
              ElementsAre("x|y|z"));
  EXPECT_THAT(Facts("head relation tail\n1 x y z\n", {.columns = {"2", "3", "4"}}),
              ElementsAre("x|y|z"));
  EXPECT_THAT(Facts("\"# of staff\",r,b\n# c,r,d\n"), ElementsAre("# of staff|r|b"));
  EXPECT_THAT(Facts("s p o\n", {.header = false}), ElementsAre("s|p|o"));
  EXPECT_THAT(Facts("a,b;c,d;e\n", {.format = "semicolon"}), ElementsAre("a,b|c,d|e"));
  EXPECT_THAT(Facts("a,_b   c d\ne f g\n"), ElementsAre("a,_b|c|d", "e|f|g"));
  EXPECT_THAT(Facts("Z\xfcrich\tin\t\x80\n", {.encoding = "windows-1252"}),
              ElementsAre("Zürich|in|€"));
  EXPECT_TRUE(FailsWith(Read(wide, {.columns = {"drug", "verb", "disease"}}),
                        StatusCode::kInvalidArgument, "no header has the columns"));
  EXPECT_TRUE(FailsWith(Read(wide, {.encoding = "klingon"}), StatusCode::kInvalidArgument,
                        "no --encoding 'klingon'"));

  std::string swapped;
  for (int i = 0; i < 20; ++i) swapped += fmt::format("drug{}\tdisease{}\ttreats\n", i / 2, i % 10);
  EXPECT_TRUE(FailsWith(Read(swapped), StatusCode::kInvalidArgument, "--columns 1,3,2"));
  EXPECT_EQ(Facts(swapped, {.columns = {"1", "3", "2"}})[0], "drug0|treats|disease0");
  EXPECT_EQ(Facts(swapped, {.columns = {"1", "2", "3"}})[0], "drug0|disease0|treats");
}

TEST(TripleReader, TurtleAndNTriplesGiveTheSameFacts) {
  const std::string turtle =
      "# cities\nPREFIX : <http://x/>\n@base <http://x/> .\n:Lima :in <Peru> ;\n  :name "
      "\"\"\"Li\nma\"\"\"@es, 7 .\n";
  const std::string plain =
      "<http://x/Lima>\t<http://x/in>\t<http://x/Peru> .\n<http://x/Lima> <http://x/name> \"Lima\" "
      ".\n";
  for (const std::string& content : {turtle, plain, Gzipped(plain)})
    EXPECT_THAT(Facts(content), ElementsAre("http://x/Lima|http://x/in|http://x/Peru"));
  EXPECT_THAT(Read(turtle)->Describe(), testing::HasSubstr("Turtle, 2 literals skipped"));

  const Scratch scratch;
  const std::string blank = "_:x <a:r> <a:b> .\n";
  const std::array paths = {scratch.Write("a.nt", blank), scratch.Write("b.nt", blank)};
  EXPECT_EQ(ReadGraph(paths)->triples.size(), 2) << "blank nodes belong to their file";
}

TEST(TripleReader, NamesAndTypesComeFromColumnsOrFiles) {
  const std::string wide =
      "relation,x_id,x_type,x_name,y_id,y_type,y_name\ntreats,7,drug,Aspirin,9,disease,Pain\n";
  const ReadOptions options = {.columns = {"x_id", "relation", "y_id"},
                               .name_columns = {"x_name", "y_name"},
                               .type_columns = {"x_type", "y_type"}};
  EXPECT_TRUE(FailsWith(Read(wide + "binds,7,gene,TP53,8,gene,MDM2\n", options),
                        StatusCode::kInvalidArgument,
                        ":3: '7' is named both 'Aspirin' and 'TP53'"));
  Labels labels = Read(wide, options)->labels;
  const Scratch scratch;
  ASSERT_OK(ReadDescriptions(
      {.relation_names = scratch.Write("r.csv", "id,name\ntreats,\"may treat, in adults\"\n"),
       .entity_types = scratch.Write("t.tsv", "9\tsymptom\n9\tdisease\n5\tother\n")},
      "", labels));
  EXPECT_EQ(labels.entity_names[1], "Pain");
  EXPECT_EQ(labels.relation_names[0], "may treat, in adults");
  EXPECT_TRUE(labels.typings == (std::vector<Typing>{{0, 0}, {1, 1}, {1, 2}}));
  EXPECT_TRUE(
      FailsWith(ReadDescriptions({.entity_names = scratch.Write("n", "Pain\t9\n")}, "", labels),
                StatusCode::kInvalidArgument, "no line has a label of the graph"));

  Labels later = Read("9\tr\tnew\n")->labels;
  InheritDescriptions(labels, later);
  EXPECT_EQ(std::pair(later.entity_names[0], later.entity_names[1]),
            std::pair(std::string_view("Pain"), std::string_view()));
  EXPECT_EQ(later.typings.size(), 2);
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

TEST(TripleReader, FlagsMeantForTheTrainingFileDoNotSpoilTheOthers) {
  const Graph graph = *Read("a\tr\tb\n");
  for (const auto& [content, options] : std::vector<std::pair<std::string, ReadOptions>>{
           {"b,r,a\n", {.header = true}},
           {"x,y,z\nb,r,a\n", {.header = true}},
           {"b,r,a\n", {.columns = {"head", "relation", "tail"}}},
           {"tail,relation,head\na,r,b\n", {.columns = {"x", "y", "z"}}}}) {
    EXPECT_TRUE(
        ReadTriples(Scratch().Write("t", content), graph.labels, options).value_or(graph.triples) ==
        (std::vector<Triple>{{1, 0, 0}}))
        << content;
  }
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
