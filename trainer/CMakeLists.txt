file(GLOB sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX "/main.cc$")
add_library(kgserve_trainer ${sources})
target_link_libraries(kgserve_trainer
  PUBLIC kgserve_core nlohmann_json::nlohmann_json
  PRIVATE kgserve_shard Boost::headers Eigen3::Eigen faiss OpenMP::OpenMP_CXX PkgConfig::xxhash
          tomlplusplus::tomlplusplus)

if(KGSERVE_MPI)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI COMPONENTS CXX)
endif()
if(MPI_FOUND)
  target_sources(kgserve_trainer PRIVATE mpi/present.cc)
  target_link_libraries(kgserve_trainer PRIVATE MPI::MPI_CXX)
else()
  target_sources(kgserve_trainer PRIVATE mpi/absent.cc)
endif()

add_executable(kgtrain main.cc)
target_link_libraries(kgtrain PRIVATE kgserve_trainer CLI11::CLI11)

file(GLOB presets CONFIGURE_DEPENDS presets/*.toml)
embed_text(kgserve_trainer PresetFiles trainer/preset_files.h ${presets})
embed_text(kgserve_trainer ReportFiles trainer/report_files.h report/report.html report/report.js)
