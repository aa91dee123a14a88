# A user's project. It finds the installed package, or with URL and TAG fetches the sources.
cmake_minimum_required(VERSION 3.18...3.31)
project(consumer C CXX)

if(URL)
  include(FetchContent)
  FetchContent_Declare(outfold GIT_REPOSITORY ${URL} GIT_TAG ${TAG} SOURCE_SUBDIR bindings/cpp)
  FetchContent_MakeAvailable(outfold)
else()
  find_package(outfold ${VERSION} EXACT REQUIRED)
endif()

add_executable(search search.c)
target_link_libraries(search PRIVATE outfold::c)

add_library(from_c SHARED from_c.c)
target_link_libraries(from_c PRIVATE outfold::c)

add_executable(proof proof.cpp)
target_link_libraries(proof PRIVATE from_c outfold::cpp)
