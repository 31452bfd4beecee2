# The target `bundle`: an installed prefix with the libraries that it needs. The portable archive and the wheel hold it.
set(bundle_name clrun-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(library_prefix libclr-)

# libclr again, with the few readers of libarchive that it uses linked in. The whole of that library would bring
# libxml2 and ICU, which nearly double the archive, and would need a newer glibc than any of the others.
add_library(clr_portable SHARED EXCLUDE_FROM_ALL $<TARGET_OBJECTS:clr> ${PROJECT_SOURCE_DIR}/engine/base/libraries.c)
target_compile_definitions(clr_portable PRIVATE CLR_LIBRARY_PREFIX="${library_prefix}")
target_link_libraries(clr_portable PRIVATE ${clr_layers}
  -l:libarchive.a ${archive_STATIC_LDFLAGS})
target_link_options(clr_portable PRIVATE
  LINKER:-Bsymbolic-functions,-z,nodelete,--as-needed,--no-undefined,--exclude-libs,libarchive.a)
get_target_property(soversion clr SOVERSION)
set_target_properties(clr_portable PROPERTIES OUTPUT_NAME clr SOVERSION ${soversion} SKIP_BUILD_RPATH ON)

add_custom_target(bundle VERBATIM USES_TERMINAL COMMAND ${CMAKE_COMMAND}
  -DBUILD=${PROJECT_BINARY_DIR} -DBUNDLE=${PROJECT_BINARY_DIR}/bundle -DNAME=${bundle_name}
  -DBINDIR=${CMAKE_INSTALL_BINDIR} -DLIBDIR=${CMAKE_INSTALL_LIBDIR} -DDOCDIR=${CMAKE_INSTALL_DOCDIR}
  -DLIBCLR=$<TARGET_FILE:clr_portable> -DOPENBLAS=${pkgcfg_lib_openblas_openblas} -DOPENBLAS_NAME=${openblas_soname}
  -DCURL=${curl_file} -DCURL_NAME=${curl_soname} -DLIBRARY_PREFIX=${library_prefix}
  "-DCOMPILED_IN=${pkgcfg_lib_archive_archive};${BACKTRACE_LIBRARY};${RANDOM123_INCLUDE_DIR}/Random123/philox.h"
  -DTOOLKIT=${CUDAToolkit_BIN_DIR}/.. -P ${CMAKE_CURRENT_LIST_DIR}/bundle.cmake)
add_dependencies(bundle clrun clr_portable clrun_launcher)

configure_file(archive.cmake.in archive.cmake @ONLY)
