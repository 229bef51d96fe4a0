#include "server/logging.h"

#include <google/protobuf/stubs/logging.h>
#include <grpc/support/log.h>
#include <spdlog/pattern_formatter.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <nlohmann/json.hpp>

#include "core/base/text.h"

namespace kgserve {
namespace {

class SafeText : public spdlog::custom_flag_formatter {
 public:
  explicit SafeText(bool json) : json_(json) {}

  void format(const spdlog::details::log_msg& event, const std::tm& /*time*/,
              spdlog::memory_buf_t& line) override {
    const std::string text = Printable({event.payload.data(), event.payload.size()});
    line.append(json_ ? nlohmann::json(text).dump() : text);
  }
  std::unique_ptr<custom_flag_formatter> clone() const override {
    return std::make_unique<SafeText>(json_);
  }

 private:
  bool json_;
};

}  // namespace

void StartLogging(bool json) {
  auto formatter = std::make_unique<spdlog::pattern_formatter>(spdlog::pattern_time_type::utc);
  formatter->add_flag<SafeText>('*', json).set_pattern(
      json ? R"({"time":"%Y-%m-%dT%T.%eZ","level":"%l","message":%*})" : "%Y-%m-%dT%T.%eZ %l: %*");
  spdlog::set_default_logger(spdlog::stderr_logger_mt("kgserve"));
  spdlog::set_formatter(std::move(formatter));
  gpr_set_log_function([](gpr_log_func_args* event) { spdlog::warn("gRPC: {}", event->message); });
  // Protobuf speaks only of malformed requests, whose callers are told.
  google::protobuf::SetLogHandler(nullptr);
}

}  // namespace kgserve
