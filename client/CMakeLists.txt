add_library(kgserve_client client.cc load.cc)
target_link_libraries(kgserve_client PUBLIC kgserve_proto absl::statusor)

add_executable(kgctl kgctl.cc output.cc)
target_link_libraries(kgctl PRIVATE kgserve_client kgserve_core CLI11::CLI11)
