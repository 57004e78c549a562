# What `cmake --install` gives C++ users. A wheel has its own layout.
include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tanglewood)

install(TARGETS tanglewood EXPORT tanglewood INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/ TYPE INCLUDE)
install(EXPORT tanglewood NAMESPACE tanglewood:: FILE tanglewood-config.cmake
  DESTINATION ${package_folder})
write_basic_package_version_file(tanglewood-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/tanglewood-config-version.cmake DESTINATION ${package_folder})
