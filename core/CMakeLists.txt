add_library(kgserve_base base/matrix.cc base/program.cc base/resources.cc base/text.cc base/thread_pool.cc)
target_link_libraries(kgserve_base
  PUBLIC absl::status absl::statusor fmt::fmt Threads::Threads
  PRIVATE ICU::uc)

file(GLOB sources CONFIGURE_DEPENDS
  kernels/*.cc graph/*.cc models/*.cc store/*.cc search/*.cc evidence/*.cc predict/*.cc)
add_library(kgserve_core ${sources})
target_link_libraries(kgserve_core
  PUBLIC kgserve_base absl::flat_hash_map absl::flat_hash_set
  PRIVATE DNNL::dnnl Eigen3::Eigen hwy::hwy nlohmann_json::nlohmann_json OpenMP::OpenMP_CXX
          PkgConfig::serd PkgConfig::xxhash ZLIB::ZLIB ICU::uc csv)
# Register tiles are arrays of vectors, which rules out the targets whose vectors have no fixed size.
target_compile_definitions(kgserve_core PUBLIC
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128|HWY_RVV)")
# Under AddressSanitizer, GCC 12 finds fault with its own <regex>.
set_source_files_properties(store/npy.cc PROPERTIES
  COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
