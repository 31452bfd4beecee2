pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)
find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)

add_library(clr_test_support STATIC support/support.c)
target_include_directories(clr_test_support PUBLIC .)
target_link_libraries(clr_test_support PUBLIC clr_runner PkgConfig::cmocka)

file(GLOB unit_tests CONFIGURE_DEPENDS unit/test_*.c)
foreach(source IN LISTS unit_tests)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE clr_test_support)
  string(REPLACE "test_" "unit." test ${name})
  add_test(NAME ${test} COMMAND ${name})
endforeach()

# This one sees only what a user's program does.
add_executable(test_estimator embed/test_estimator.c)
target_link_libraries(test_estimator PRIVATE clr PkgConfig::cmocka m)
add_test(NAME unit.estimator COMMAND test_estimator)

# Without AVX-512, its shapes of tiles are tested with 16 emulated lanes.
if(NOT clr_host_has_avx512)
  clr_add_kernel_set(emulated -DCLR_EMULATED_LANES=16 -Wno-psabi -O1)
  foreach(test IN ITEMS test_ops test_convolutions)
    target_sources(${test} PRIVATE $<TARGET_OBJECTS:clr_kernels_emulated>)
    target_compile_definitions(${test} PRIVATE HAS_EMULATED_LANES)
  endforeach()
  # clang-tidy already reads these files with 16 lanes, for AVX-512.
  set_target_properties(clr_kernels_emulated PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endif()
target_link_options(test_ops PRIVATE LINKER:--wrap=clr_check_gradient)

# The tests of users' files have NumPy, pandas and Pillow write them. A distribution's packages serve its own Python,
# which may not be the first on the path.
set(has_packages "from importlib.util import find_spec
assert all(map(find_spec, ['numpy', 'pandas', 'PIL', 'sklearn', 'yaml']))")
foreach(python IN ITEMS ${Python3_EXECUTABLE} /usr/bin/python3)
  execute_process(COMMAND ${python} -c "${has_packages}" RESULT_VARIABLE lacking OUTPUT_QUIET ERROR_QUIET)
  if(NOT lacking)
    set(test_python ${python})
    break()
  endif()
endforeach()
if(lacking)
  set(test_python ${Python3_EXECUTABLE})
  message(STATUS "No Python has NumPy, pandas, Pillow, scikit-learn and PyYAML: the tests that need them will fail")
endif()

file(GLOB command_line_tests CONFIGURE_DEPENDS cli/test_*.py)
foreach(script IN LISTS command_line_tests)
  get_filename_component(name ${script} NAME_WE)
  string(REPLACE "test_" "cli." test ${name})
  add_test(NAME ${test} COMMAND ${test_python} -B ${script})
  set_tests_properties(${test} PROPERTIES ENVIRONMENT
    "CLRUN=$<TARGET_FILE:clrun>;CLRUN_TEST_CC=${CMAKE_C_COMPILER};CLRUN_TEST_CFLAGS=${clr_sanitizers}")
endforeach()

# Python cannot load a library that was built with the sanitizers.
if(NOT CLR_SANITIZE)
  file(GLOB package_tests CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/python/tests/test_*.py)
  foreach(script IN LISTS package_tests)
    get_filename_component(name ${script} NAME_WE)
    string(REPLACE "test_" "python." test ${name})
    add_test(NAME ${test} COMMAND ${test_python} -B -m unittest ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/python/tests)
    set_tests_properties(${test} PROPERTIES ENVIRONMENT
      "PYTHONPATH=${PROJECT_BINARY_DIR}/python;CLRUN=$<TARGET_FILE:clrun>;CLRUN_TEST_CC=${CMAKE_C_COMPILER}")
  endforeach()
endif()

# These repeat, in many processes, code that shorter tests run too. CI leaves them out under the sanitizers.
set_tests_properties(cli.defaults cli.faults cli.growth cli.guides cli.install cli.kills cli.manual cli.measures cli.repeating
  cli.reproduce cli.resume cli.shards cli.sharing cli.slurm cli.streams cli.sweeps PROPERTIES LABELS many_runs)

add_executable(scarce_memory faults/scarce_memory.c)
target_link_libraries(scarce_memory PRIVATE clr Threads::Threads ${CMAKE_DL_LIBS})
target_compile_definitions(scarce_memory PRIVATE CLR_REAL="$<IF:$<BOOL:${CLR_SANITIZE}>,__interceptor_,__libc_>")
# The sanitizer allocates before it is ready to check anything.
target_compile_options(scarce_memory PRIVATE -fno-builtin -fno-sanitize=all)

add_subdirectory(fuzz)

# The tests build these as a user does. Here they get the compiler's warnings and clang-tidy.
file(GLOB outside_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/examples/*.c ${PROJECT_SOURCE_DIR}/runner/modules/templates/*.c released/*/*.c)
add_library(outside_code OBJECT ${outside_sources})
target_link_libraries(outside_code PRIVATE clr)

# Exit status 2: no plug-in, driver or GPU.
add_test(NAME gpu.selftest COMMAND clrun selftest --device cuda)
set_tests_properties(gpu.selftest PROPERTIES SKIP_RETURN_CODE 2)
if(CLR_CUDA)
  add_subdirectory(cuda)
endif()
