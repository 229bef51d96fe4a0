find_package(GTest REQUIRED)

add_library(kgserve_test_support support.cc)
target_link_libraries(kgserve_test_support PUBLIC kgserve_core GTest::gmock GTest::gtest_main PRIVATE hwy::hwy)

# Other builds compile it too, so that it cannot fall behind.
add_library(kgserve_fuzz_target OBJECT fuzz_readers.cc)
target_link_libraries(kgserve_fuzz_target PUBLIC kgserve_core)
if(KGSERVE_FUZZ)
  add_executable(fuzz_readers)
  target_link_libraries(fuzz_readers PRIVATE kgserve_fuzz_target -fsanitize=fuzzer)
endif()

# Tests are mostly GoogleTest's templates, which take long to optimise and gain nothing from it.
add_compile_options(-O0)

function(add_test_folder folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cc)
  add_executable(${folder}_test ${sources})
  target_link_libraries(${folder}_test PRIVATE kgserve_test_support ${ARGN})
  set_target_properties(${folder}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  gtest_discover_tests(${folder}_test NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 300)
endfunction()

include(GoogleTest)
add_test_folder(core ZLIB::ZLIB)
add_test_folder(shard kgserve_shard)
add_test_folder(trainer kgserve_trainer)
add_test_folder(service kgserve_service)
add_test_folder(server kgserve_grpc kgserve_client)

# Again with oneDNN held to AVX2, which also turns bf16 off.
add_test(NAME avx2.core COMMAND core_test --gtest_filter=*Product*:*Search*:*ServedModel*)
add_test(NAME avx2.trainer COMMAND trainer_test --gtest_filter=*Gradients*:Fit.*)
set_tests_properties(avx2.core avx2.trainer PROPERTIES ENVIRONMENT ONEDNN_MAX_CPU_ISA=AVX2)
