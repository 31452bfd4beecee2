add_custom_target(clr_revision BYPRODUCTS revision.h VERBATIM
  COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DOUTPUT=${CMAKE_CURRENT_BINARY_DIR}/revision.h
          -P ${PROJECT_SOURCE_DIR}/cmake/revision.cmake)

add_library(clr_runner STATIC
  config/experiment.c config/writer.c config/yaml_reader.c
  results/database.c results/recorder.c results/schema.c
  report/comparison.c report/progress.c report/table.c
  run/build.c run/data.c run/experiment.c run/run.c
  selftest/direct_cases.c selftest/function_cases.c selftest/runs.c selftest/selftest.c selftest/timings.c
  selftest/trial.c)
add_dependencies(clr_runner clr_revision)
target_include_directories(clr_runner PUBLIC . PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(clr_runner PUBLIC clr_strategies PkgConfig::sqlite PRIVATE PkgConfig::yaml)
set_source_files_properties(run/build.c PROPERTIES
  COMPILE_DEFINITIONS "CLR_VERSION=\"${PROJECT_VERSION}\";CLR_BUILD_TYPE=\"$<CONFIG>\"")

add_executable(clrun cli/catalog.c cli/command_line.c cli/devices.c cli/main.c cli/reading.c)
target_link_libraries(clrun PRIVATE clr_runner)
set_target_properties(clrun PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
