cmake_minimum_required(VERSION 3.18)
project(clrun VERSION 1.0.0 DESCRIPTION "Continual-learning experiments" LANGUAGES C)

option(CLR_WERROR "Treat compiler warnings as errors" OFF)
option(CLR_SANITIZE "Build with the address and undefined-behaviour sanitizers" OFF)
option(CLR_FUZZ "Build tests/fuzz with libFuzzer; needs Clang" OFF)
option(BUILD_TESTING "Build the tests" ON)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(cmake/compiler.cmake)
include(cmake/dependencies.cmake)
include(cmake/cuda.cmake)
include(cmake/layout.cmake)

# One target for each layer. A layer sees the headers of those below it, and no others.
add_subdirectory(engine)
add_subdirectory(datasets)
add_subdirectory(buffers)
add_subdirectory(learner)
add_subdirectory(strategies)
add_subdirectory(runner)
if(CLR_CUDA)
  add_dependencies(clrun clr-cuda)
endif()
add_subdirectory(packaging)

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
