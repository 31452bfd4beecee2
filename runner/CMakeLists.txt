add_custom_target(clr_revision BYPRODUCTS revision.h VERBATIM
  COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DOUTPUT=${CMAKE_CURRENT_BINARY_DIR}/revision.h
          -P ${PROJECT_SOURCE_DIR}/cmake/revision.cmake)

file(GLOB sources CONFIGURE_DEPENDS config/*.c check/*.c host/*.c learners/*.c modules/*.c results/*.c report/*.c report/*/*.c
  run/*.c selftest/*.c)
add_library(clr_runner STATIC ${sources})
add_dependencies(clr_runner clr_revision)
target_include_directories(clr_runner PUBLIC . include PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(clr_runner PUBLIC clr_learner PkgConfig::sqlite PRIVATE PkgConfig::jansson PkgConfig::png PkgConfig::yaml ${CMAKE_DL_LIBS})
target_link_libraries(clr_runner PRIVATE ${BACKTRACE_LIBRARY})
target_link_options(clr_runner INTERFACE LINKER:--exclude-libs,libbacktrace.a)
set_source_files_properties(host/crashes.c PROPERTIES COMPILE_OPTIONS -idirafter${BACKTRACE_INCLUDE_DIR})
set_source_files_properties(host/build.c PROPERTIES
  COMPILE_DEFINITIONS "CLR_VERSION=\"${PROJECT_VERSION}\";CLR_BUILD_TYPE=\"$<CONFIG>\"")

# libclr is all of clrun. It exports the functions of the public headers, and binds its own calls to them.
file(GLOB sources CONFIGURE_DEPENDS cli/*.c embed/*.c)
list(FILTER sources EXCLUDE REGEX "cli/main\\.c$")
add_library(clr SHARED ${sources})
# Whole, as only modules call some of the public functions.
set(clr_layers -Wl,--whole-archive clr_learner clr_buffers clr_datasets clr_engine -Wl,--no-whole-archive clr_runner)
set(clr_layers ${clr_layers} PARENT_SCOPE)
target_link_libraries(clr PRIVATE ${clr_layers})
target_include_directories(clr INTERFACE $<BUILD_INTERFACE:${built_headers}>)
target_compile_features(clr INTERFACE c_std_11)
# It is never unloaded, as its threads outlive a call.
target_link_options(clr PRIVATE LINKER:-Bsymbolic-functions LINKER:-z,nodelete)
set_target_properties(clr PROPERTIES SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${built_libraries})

add_executable(clrun cli/main.c)
target_link_libraries(clrun PRIVATE clr)
set_target_properties(clrun PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
  BUILD_RPATH $ORIGIN/${CMAKE_INSTALL_LIBDIR} INSTALL_RPATH $ORIGIN/${program_to_library})

# Modules are compiled again when the headers change.
clr_hash_files(public_interface ${public_headers})
set_source_files_properties(modules/compile.c PROPERTIES
  COMPILE_DEFINITIONS CLR_PUBLIC_INTERFACE="${public_interface}-${CMAKE_SYSTEM_PROCESSOR}")
set(templates ${CMAKE_CURRENT_SOURCE_DIR}/modules/templates)
set_source_files_properties(modules/scaffold.c PROPERTIES
  COMPILE_DEFINITIONS CLR_TEMPLATES="${templates}" OBJECT_DEPENDS "${templates}/strategy.c;${templates}/model.c")
