add_library(kgserve_client client.cc load.cc)
target_link_libraries(kgserve_client PUBLIC kgserve_proto absl::statusor)
target_compile_features(kgserve_client PUBLIC cxx_std_20)

# For --local, kgctl holds the service too.
add_executable(kgctl commands.cc kgctl.cc output.cc table.cc)
target_link_libraries(kgctl PRIVATE kgserve_client kgserve_grpc kgserve_json CLI11::CLI11)
