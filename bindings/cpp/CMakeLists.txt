# Builds liboutfold.so, which holds both the C ABI and the C++ library, so that a program has one registry of handles.
cmake_minimum_required(VERSION 3.18...3.31)

get_filename_component(root "${CMAKE_CURRENT_SOURCE_DIR}/../.." ABSOLUTE)
file(STRINGS "${root}/Cargo.toml" version REGEX "^version = " LIMIT_COUNT 1)
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version}")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${root}/Cargo.toml" "${root}/capi/include/outfold.h")

set(top_level OFF)
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  set(top_level ON)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The type of the C++ build")
endif()

project(outfold VERSION ${version} DESCRIPTION "Choose and ship predictive models without leakage" LANGUAGES CXX)

set(cargo_target "${PROJECT_BINARY_DIR}/cargo")
if(DEFINED ENV{CARGO_TARGET_DIR})
  get_filename_component(cargo_target "$ENV{CARGO_TARGET_DIR}" ABSOLUTE BASE_DIR "${root}")
endif()
set(OUTFOLD_CARGO_TARGET_DIR "${cargo_target}" CACHE PATH "Cargo's target folder")
set(OUTFOLD_CARGO_PROFILE release CACHE STRING "Cargo's profile: release or dev")
option(OUTFOLD_RUN_CARGO "Build the Rust half. Without this, it must be in the target folder already" ON)
option(OUTFOLD_INSTALL "Install the library with this project" ${top_level})
option(OUTFOLD_EXAMPLES "Build the example and the benchmark's driver" OFF)
option(OUTFOLD_TESTS "Build those and the tests, which need GoogleTest and nlohmann/json" OFF)

# The Rust half: a static library, and the C++ that cxx generates for it.
string(REGEX REPLACE "^dev$" debug profile_folder "${OUTFOLD_CARGO_PROFILE}")
set(archive "${OUTFOLD_CARGO_TARGET_DIR}/${profile_folder}/liboutfold_cpp.a")
set(generated "${PROJECT_BINARY_DIR}/bridge")
set(commands)
set(products)
if(OUTFOLD_RUN_CARGO)
  find_program(OUTFOLD_CARGO cargo PATHS "$ENV{HOME}/.cargo/bin" REQUIRED)
  set(commands COMMAND "${CMAKE_COMMAND}" -E env "CARGO_TARGET_DIR=${OUTFOLD_CARGO_TARGET_DIR}"
      "${OUTFOLD_CARGO}" build --locked --package outfold-cpp --profile "${OUTFOLD_CARGO_PROFILE}")
  set(products "${archive}")
endif()
foreach(file outfold-cpp/src/lib.rs.h outfold-cpp/src/lib.rs.cc rust/cxx.h)
  list(APPEND commands COMMAND "${CMAKE_COMMAND}" -E copy_if_different
       "${OUTFOLD_CARGO_TARGET_DIR}/cxxbridge/${file}" "${generated}/${file}")
  list(APPEND products "${generated}/${file}")
endforeach()
add_custom_target(outfold_rust ${commands} BYPRODUCTS ${products} WORKING_DIRECTORY "${root}" USES_TERMINAL VERBATIM)

set(bridge "${generated}/outfold-cpp/src/lib.rs.cc")
add_library(outfold_c SHARED
  lib/base.cpp lib/callbacks.cpp lib/data.cpp lib/hosts.cpp lib/search.cpp lib/tables.cpp "${bridge}")
add_dependencies(outfold_c outfold_rust)
set_source_files_properties("${bridge}" PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_target_properties(outfold_c PROPERTIES
  EXPORT_NAME c OUTPUT_NAME outfold VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  UNITY_BUILD ON LINK_DEPENDS "${PROJECT_SOURCE_DIR}/cmake/exports.map")
target_compile_features(outfold_c PRIVATE cxx_std_17)
target_compile_options(outfold_c PRIVATE -fno-semantic-interposition)
target_include_directories(outfold_c PUBLIC "$<BUILD_INTERFACE:${root}/capi/include>" PRIVATE include lib)
target_include_directories(outfold_c SYSTEM PRIVATE "${generated}")
target_link_libraries(outfold_c PRIVATE "${archive}" pthread ${CMAKE_DL_LIBS} m)

# The linker would drop the functions of the C ABI that the C++ library does not call.
file(STRINGS "${root}/capi/include/outfold.h" declarations REGEX "^[A-Za-z].*[ *]outfold_[a-z0-9_]+\\(")
string(REGEX MATCHALL "outfold_[a-z0-9_]+" functions "${declarations}")
list(TRANSFORM functions PREPEND "LINKER:--undefined=")
target_link_options(outfold_c PRIVATE ${functions} "LINKER:--gc-sections,-Bsymbolic-functions"
  "LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map")

add_library(outfold_cpp INTERFACE)
set_target_properties(outfold_cpp PROPERTIES EXPORT_NAME cpp)
target_compile_features(outfold_cpp INTERFACE cxx_std_17)
target_include_directories(outfold_cpp INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>")
target_link_libraries(outfold_cpp INTERFACE outfold_c)

add_library(outfold::c ALIAS outfold_c)
add_library(outfold::cpp ALIAS outfold_cpp)

if(OUTFOLD_INSTALL)
  include(cmake/install.cmake)
endif()

if(OUTFOLD_EXAMPLES OR OUTFOLD_TESTS)
  add_executable(instrument examples/instrument.cpp)
  add_executable(bench_driver bench/driver.cpp)
  target_link_libraries(instrument PRIVATE outfold::cpp)
  target_link_libraries(bench_driver PRIVATE outfold::cpp)
endif()

if(OUTFOLD_TESTS)
  add_subdirectory(tests)
endif()
