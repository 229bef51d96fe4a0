#include "core/graph/rdf_reader.h"

#include <serd/serd.h>

#include <algorithm>
#include <cstdio>

#include "core/base/status.h"
#include "core/base/text.h"

namespace kgserve {
namespace {

// serd recurses once for each level of brackets, with no limit of its own.
constexpr ptrdiff_t kMaxStackBytes = 1 << 20;

std::string_view TextOf(const SerdNode& node) {
  return {reinterpret_cast<const char*>(node.buf), node.n_bytes};
}

class RdfReader {
 public:
  RdfReader(LineReader& lines, RowVisitor visit, FileLayout& layout)
      : lines_(lines), visit_(visit), layout_(layout) {}

  absl::Status Read(const std::string& blank_prefix) {
    const std::unique_ptr<SerdReader, decltype(&serd_reader_free)> reader(
        serd_reader_new(layout_.format->name == "turtle" ? SERD_TURTLE : SERD_NTRIPLES, this,
                        nullptr, OnBase, OnPrefix, OnStatement, nullptr),
        serd_reader_free);
    serd_reader_set_strict(reader.get(), true);  // Otherwise it would skip what it cannot parse.
    serd_reader_set_error_sink(reader.get(), OnError, this);
    serd_reader_add_blank_prefix(reader.get(),
                                 reinterpret_cast<const uint8_t*>(blank_prefix.c_str()));
    // A byte at a time, so that the reader's line is the statement's.
    const SerdStatus result = serd_reader_read_source(
        reader.get(), NextByte, [](void*) { return 0; }, this, nullptr, 1);
    KG_RETURN_IF_ERROR(lines_.status());
    if (result > SERD_FAILURE || !rest_.empty())
      Fail(InvalidArgument("this is not {}", layout_.format->description));
    return status_;
  }

 private:
  static RdfReader& Self(void* handle) { return *static_cast<RdfReader*>(handle); }

  static size_t NextByte(void* out, size_t /*size*/, size_t /*count*/, void* handle) {
    RdfReader& self = Self(handle);
    if (std::abs(static_cast<char*>(__builtin_frame_address(0)) - self.stack_) > kMaxStackBytes)
      self.Fail(InvalidArgument("the brackets are nested too deeply"));
    if (!self.status_.ok()) return 0;
    if (self.rest_.empty()) {
      if (std::exchange(self.owes_break_, false)) {
        self.rest_ = "\n";
      } else if (self.lines_.Next(self.rest_)) {
        self.owes_break_ = !self.rest_.empty();
        if (self.rest_.empty()) self.rest_ = "\n";
      } else {
        return 0;
      }
    }
    *static_cast<char*>(out) = self.rest_.front();
    self.rest_.remove_prefix(1);
    return 1;
  }

  static SerdStatus OnBase(void* handle, const SerdNode* uri) {
    return serd_env_set_base_uri(Self(handle).names_.get(), uri);
  }
  static SerdStatus OnPrefix(void* handle, const SerdNode* name, const SerdNode* uri) {
    return serd_env_set_prefix(Self(handle).names_.get(), name, uri);
  }
  static SerdStatus OnError(void* handle, const SerdError* error) {
    std::array<char, 200> text = {};
    std::vsnprintf(text.data(), text.size(), error->fmt, *error->args);
    std::string_view message = text.data();
    if (message.ends_with('\n')) message.remove_suffix(1);
    return Self(handle).Fail(InvalidArgument(
        "this is not {}: {}", Self(handle).layout_.format->description, Printable(message)));
  }
  static SerdStatus OnStatement(void* handle, SerdStatementFlags /*flags*/,
                                const SerdNode* /*graph*/, const SerdNode* subject,
                                const SerdNode* predicate, const SerdNode* object,
                                const SerdNode* /*datatype*/, const SerdNode* /*language*/) {
    return Self(handle).Fail(Self(handle).Take({subject, predicate, object}));
  }

  absl::Status Take(const std::array<const SerdNode*, 3>& nodes) {
    if (nodes[2]->type == SERD_LITERAL) {
      ++layout_.literals;
      return absl::OkStatus();
    }
    for (int role = 0; role < 3; ++role) {
      std::string& label = labels_[role];
      label.assign(nodes[role]->type == SERD_BLANK ? "_:" : "").append(TextOf(*nodes[role]));
      if (nodes[role]->type == SERD_CURIE ||
          (nodes[role]->type == SERD_URI && !serd_uri_string_has_scheme(nodes[role]->buf))) {
        SerdNode whole = serd_env_expand_node(names_.get(), nodes[role]);
        if (whole.buf == nullptr)
          return InvalidArgument("the prefix of {} is not declared", Quoted(label));
        label = TextOf(whole);
        serd_node_free(&whole);
      }
      // An escape can spell what a label may not hold.
      if (!IsUtf8(label) || std::ranges::any_of(label, [](uint8_t c) { return c < ' '; }))
        return InvalidArgument("{} is not an IRI", Quoted(label));
    }
    return visit_({{labels_[0], labels_[1], labels_[2]}});
  }

  SerdStatus Fail(const absl::Status& error) {
    status_.Update(lines_.At(lines_.number(), error));
    return status_.ok() ? SERD_SUCCESS : SERD_ERR_BAD_SYNTAX;
  }

  LineReader& lines_;
  RowVisitor visit_;
  FileLayout& layout_;
  std::unique_ptr<SerdEnv, decltype(&serd_env_free)> names_ = {serd_env_new(nullptr),
                                                               serd_env_free};
  char* stack_ = static_cast<char*>(__builtin_frame_address(0));
  std::string_view rest_;  // Of the line.
  bool owes_break_ = false;
  std::array<std::string, 3> labels_;
  absl::Status status_;
};

}  // namespace

absl::Status ReadRdf(LineReader& lines, const std::string& blank_prefix, RowVisitor visit,
                     FileLayout& layout) {
  return RdfReader(lines, visit, layout).Read(blank_prefix);
}

}  // namespace kgserve
