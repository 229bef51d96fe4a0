add_executable(kgbench kgbench.cc)
target_link_libraries(kgbench PRIVATE kgserve_trainer kgserve_client)
