# `cmake --install`, and `cpack`, which makes a Debian package of the programs.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

install(TARGETS kgtrain kgserve kgctl COMPONENT programs)
install(FILES README.md CHANGELOG.md TYPE DOC COMPONENT programs)
install(DIRECTORY docs TYPE DOC COMPONENT programs)
install(FILES examples/geography.tsv DESTINATION ${CMAKE_INSTALL_DOCDIR}/examples COMPONENT programs)
install(DIRECTORY proto/kgserve TYPE INCLUDE COMPONENT client PATTERN wire EXCLUDE)

set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/kgserve)
set_target_properties(kgserve_client PROPERTIES EXPORT_NAME client)
install(TARGETS kgserve_client kgserve_proto kgserve_messages EXPORT kgserve COMPONENT client
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR} ${CMAKE_INSTALL_INCLUDEDIR}/kgserve)
install(FILES client/client.h client/load.h
  DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/kgserve/client COMPONENT client)
install(DIRECTORY ${PROJECT_BINARY_DIR}/proto/kgserve TYPE INCLUDE COMPONENT client
  FILES_MATCHING PATTERN *.h PATTERN wire EXCLUDE)
install(EXPORT kgserve NAMESPACE kgserve:: FILE kgserve-targets.cmake DESTINATION ${config_folder}
  COMPONENT client)
write_basic_package_version_file(kgserve-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/kgserve-config.cmake ${PROJECT_BINARY_DIR}/kgserve-config-version.cmake
  DESTINATION ${config_folder} COMPONENT client)

# The unit names /usr/bin, and needs the user that the package makes.
install(FILES deploy/debian/kgserve.service DESTINATION lib/systemd/system
  COMPONENT service EXCLUDE_FROM_ALL)

set(CPACK_GENERATOR DEB)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_COMPONENTS_ALL programs service)
set(CPACK_COMPONENTS_GROUPING ALL_COMPONENTS_IN_ONE)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The kgserve project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "link prediction for knowledge graphs")
set(CPACK_PACKAGE_DESCRIPTION "Trains a model of a file of facts, and serves the missing ones over gRPC and HTTP.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# FAISS would settle for the reference BLAS, on which clustering is many times slower.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libopenblas0-openmp | libopenblas0, passwd")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
foreach(script postinst prerm)
  list(APPEND CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${PROJECT_SOURCE_DIR}/deploy/debian/${script})
endforeach()
include(CPack)
