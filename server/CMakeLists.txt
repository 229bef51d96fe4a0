# All that has no transport.
add_library(kgserve_service
  browse.cc discover.cc guard.cc messages.cc methods.cc model_set.cc model_source.cc
  model_store.cc monitor.cc predict.cc service.cc shard_calls.cc watcher.cc)
target_link_libraries(kgserve_service
  PUBLIC kgserve_shard kgserve_messages prometheus-cpp::core spdlog::spdlog
  PRIVATE Boost::headers OpenSSL::SSL)

add_library(kgserve_grpc endpoint.cc grpc_server.cc)
target_link_libraries(kgserve_grpc
  PUBLIC kgserve_service kgserve_proto
  PRIVATE kgserve_wire_proto Boost::headers gRPC::grpc++_reflection)

add_executable(kgserve daemon.cc http_api.cc http_server.cc logging.cc main.cc router.cc shard_links.cc)
target_link_libraries(kgserve PRIVATE
  kgserve_grpc kgserve_json kgserve_wire_proto absl::strings Boost::headers CLI11::CLI11
  nlohmann_json::nlohmann_json OpenSSL::SSL)
embed_text(kgserve PageFiles server/page_files.h page/index.html page/page.css page/page.js)
