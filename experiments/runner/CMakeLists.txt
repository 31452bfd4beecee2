add_custom_target(clr_revision BYPRODUCTS revision.h VERBATIM
  COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DOUTPUT=${CMAKE_CURRENT_BINARY_DIR}/revision.h
          -P ${PROJECT_SOURCE_DIR}/cmake/revision.cmake)

add_library(clr_runner STATIC
  config/experiment.c config/sweep.c config/writer.c config/yaml_reader.c
  check/check.c check/gradients.c check/rehearsal.c
  modules/compile.c modules/load.c modules/scaffold.c
  results/database.c results/merge.c results/plans.c results/recorder.c results/schema.c
  report/comparison.c report/figures.c report/model.c report/page.c report/progress.c report/results_table.c
  report/statistics.c report/classes.c report/contact_sheet.c report/summary.c report/svg.c report/table.c report/versions.c
  run/build.c run/checkpoint.c run/data.c run/experiment.c run/jobs.c run/measure.c run/plan.c
  run/processes.c run/run.c run/signals.c
  selftest/direct_cases.c selftest/function_cases.c selftest/image_cases.c selftest/runs.c selftest/selftest.c
  selftest/timings.c selftest/trial.c)
add_dependencies(clr_runner clr_revision)
target_include_directories(clr_runner PUBLIC . PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(clr_runner PUBLIC clr_strategies PkgConfig::sqlite PRIVATE PkgConfig::png PkgConfig::yaml ${CMAKE_DL_LIBS})
set_source_files_properties(run/build.c PROPERTIES
  COMPILE_DEFINITIONS "CLR_VERSION=\"${PROJECT_VERSION}\";CLR_BUILD_TYPE=\"$<CONFIG>\"")

add_executable(clrun cli/authoring.c cli/catalog.c cli/cluster.c cli/command_line.c cli/data.c cli/devices.c
  cli/main.c cli/reading.c cli/reporting.c)
target_link_libraries(clrun PRIVATE clr_runner)
set_target_properties(clrun PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# Modules are compiled against a copy of the public headers beside clrun, and call the functions that it exports.
set_target_properties(clrun PROPERTIES ENABLE_EXPORTS ON)
file(GLOB public_headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/*/include/clr/*.h)
list(FILTER public_headers INCLUDE REGEX "/(engine|datasets|buffers|strategies)/include/clr/[^/]*$")
foreach(header IN LISTS public_headers)
  get_filename_component(name ${header} NAME)
  configure_file(${header} ${PROJECT_BINARY_DIR}/include/clr/${name} COPYONLY)
  file(READ ${header} text)
  string(SHA1 public_interface "${public_interface}${text}")
endforeach()
set_source_files_properties(modules/compile.c PROPERTIES
  COMPILE_DEFINITIONS CLR_PUBLIC_INTERFACE="${public_interface}-${CMAKE_SYSTEM_PROCESSOR}")
set(template ${CMAKE_CURRENT_SOURCE_DIR}/modules/template.c)
set_source_files_properties(modules/scaffold.c PROPERTIES
  COMPILE_DEFINITIONS CLR_TEMPLATE_FILE="${template}" OBJECT_DEPENDS ${template})
