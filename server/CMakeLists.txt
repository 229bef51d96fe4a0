add_library(kgserve_server discover.cc handlers.cc messages.cc model_set.cc server.cc)
target_link_libraries(kgserve_server
  PUBLIC kgserve_core kgserve_proto
  PRIVATE gRPC::grpc++_reflection)

add_executable(kgserve main.cc)
target_link_libraries(kgserve PRIVATE kgserve_server CLI11::CLI11 spdlog::spdlog)
