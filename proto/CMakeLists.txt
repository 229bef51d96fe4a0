# Makes NAME_messages, and NAME_proto, which adds gRPC's stubs.
function(add_proto name path)
  set(stem ${CMAKE_CURRENT_BINARY_DIR}/${path})
  add_custom_command(
    OUTPUT ${stem}.pb.cc ${stem}.pb.h ${stem}.grpc.pb.cc ${stem}.grpc.pb.h
    COMMAND protobuf::protoc --proto_path=${CMAKE_CURRENT_SOURCE_DIR} --cpp_out=. --grpc_out=.
            --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin> ${path}.proto
    DEPENDS ${path}.proto)

  add_library(${name}_messages ${stem}.pb.cc)
  target_include_directories(${name}_messages SYSTEM PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_BINARY_DIR}>)
  target_link_libraries(${name}_messages PUBLIC protobuf::libprotobuf)

  add_library(${name}_proto ${stem}.grpc.pb.cc)
  target_link_libraries(${name}_proto PUBLIC ${name}_messages gRPC::grpc++)
endfunction()

add_proto(kgserve kgserve/v1/link_prediction)
add_proto(kgserve_wire kgserve/wire/shard)

add_library(kgserve_json json.cc)
target_link_libraries(kgserve_json PUBLIC kgserve_messages absl::statusor PRIVATE nlohmann_json::nlohmann_json)
