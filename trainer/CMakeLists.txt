file(GLOB sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX "/main.cc$")
add_library(kgserve_trainer ${sources})
target_link_libraries(kgserve_trainer PUBLIC kgserve_core 
  PRIVATE Eigen3::Eigen faiss OpenMP::OpenMP_CXX nlohmann_json::nlohmann_json PkgConfig::xxhash tomlplusplus::tomlplusplus)

add_executable(kgtrain main.cc)
target_link_libraries(kgtrain PRIVATE kgserve_trainer CLI11::CLI11)
