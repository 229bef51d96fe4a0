set(source kgserve/v1/link_prediction.proto)
set(stem ${CMAKE_CURRENT_BINARY_DIR}/kgserve/v1/link_prediction)
add_custom_command(
  OUTPUT ${stem}.pb.cc ${stem}.pb.h ${stem}.grpc.pb.cc ${stem}.grpc.pb.h
  COMMAND protobuf::protoc --proto_path=${CMAKE_CURRENT_SOURCE_DIR} --cpp_out=. --grpc_out=.
          --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin> ${source}
  DEPENDS ${source})

add_library(kgserve_messages ${stem}.pb.cc)
target_include_directories(kgserve_messages SYSTEM PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_BINARY_DIR}>)
target_link_libraries(kgserve_messages PUBLIC protobuf::libprotobuf)

add_library(kgserve_proto ${stem}.grpc.pb.cc)
target_link_libraries(kgserve_proto PUBLIC kgserve_messages gRPC::grpc++)

add_library(kgserve_json json.cc)
target_link_libraries(kgserve_json PUBLIC kgserve_messages absl::statusor PRIVATE nlohmann_json::nlohmann_json)
