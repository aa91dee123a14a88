# The library, its headers, its CMake package and its pkg-config files. The installed tree may be moved.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package "${CMAKE_INSTALL_LIBDIR}/cmake/outfold")
install(TARGETS outfold_c outfold_cpp EXPORT outfold INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(EXPORT outfold NAMESPACE outfold:: FILE outfold-targets.cmake DESTINATION "${package}")
install(DIRECTORY include/ "${root}/capi/include/" TYPE INCLUDE)
install(FILES "${root}/LICENSE-APACHE" "${root}/LICENSE-MIT" TYPE DOC)

write_basic_package_version_file(outfold-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/outfold-config.cmake "${PROJECT_BINARY_DIR}/outfold-config-version.cmake" DESTINATION "${package}")

file(RELATIVE_PATH to_headers "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
foreach(name outfold outfold-cpp)
  configure_file(cmake/outfold.pc.in ${name}.pc @ONLY)
  install(FILES "${PROJECT_BINARY_DIR}/${name}.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
endforeach()
