# `cmake --install`, the portable archive and the Debian packages. Nothing installed holds the prefix's own path.
include(CMakePackageConfigHelpers)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME clrun)

install(TARGETS clrun clr EXPORT clrun INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES ${public_headers} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/clr)
if(CLR_CUDA)
  install(TARGETS clr-cuda LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT cuda)
endif()

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/clrun)
install(EXPORT clrun FILE clrun-config.cmake NAMESPACE clrun:: DESTINATION ${package})
write_basic_package_version_file(clrun-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/clrun-config-version.cmake DESTINATION ${package})
configure_file(clrun.pc.in clrun.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/clrun.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

install(DIRECTORY ${PROJECT_SOURCE_DIR}/experiments DESTINATION ${CMAKE_INSTALL_DATADIR}/clrun
        FILES_MATCHING PATTERN *.yaml PATTERN resnet18 EXCLUDE)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/strategies DESTINATION ${CMAKE_INSTALL_DATADIR}/clrun
        FILES_MATCHING PATTERN *.c)
install(PROGRAMS ${PROJECT_SOURCE_DIR}/bench/check_device.py DESTINATION ${CMAKE_INSTALL_DATADIR}/clrun/bench)
foreach(file IN ITEMS batch.yaml online.yaml timing.py
                      peers/__init__.py peers/at_precisions.py peers/frozen_vit.py peers/prompted_vit.py
                      peers/resnet.py peers/with_pytorch.py peers/workloads.py)
  get_filename_component(folder clrun/bench/${file} DIRECTORY)
  install(FILES ${PROJECT_SOURCE_DIR}/bench/${file} DESTINATION ${CMAKE_INSTALL_DATADIR}/${folder})
endforeach()
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs ${PROJECT_SOURCE_DIR}/examples DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/CHANGELOG.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
# The credit of the data that libclr holds.
install(FILES ${PROJECT_SOURCE_DIR}/datasets/sources/mnist_sample/README.md
        DESTINATION ${CMAKE_INSTALL_DOCDIR}/datasets/sources/mnist_sample)
install(FILES clrun.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES clrun.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME clrun)

include(portable.cmake)

# The command that a wheel installs.
add_executable(clrun_launcher wheel/launcher.c)
target_link_options(clrun_launcher PRIVATE -s)
set_target_properties(clrun_launcher PROPERTIES SKIP_BUILD_RPATH ON)

# The plug-in is a package of its own, so that clrun needs no CUDA. The components are listed, as CPack would otherwise
# ignore the settings of one that is alone.
get_cmake_property(CPACK_COMPONENTS_ALL COMPONENTS)
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The clrun developers")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_CLRUN_PACKAGE_NAME clrun)
set(CPACK_DEBIAN_CLRUN_DESCRIPTION "Trains networks on sequences of tasks, and stores every metric in SQLite.")
# No tool sees the libraries that are loaded and not linked.
string(REGEX REPLACE "^libcurl(-.*)\\.so\\.4$" "libcurl3\\1" curl_package ${curl_soname})
string(REPLACE ".so." "" curl_package ${curl_package})
set(CPACK_DEBIAN_CLRUN_PACKAGE_DEPENDS "libopenblas0, ${curl_package}, ca-certificates, gcc | c-compiler, libc6-dev")
set(CPACK_DEBIAN_CLRUN_PACKAGE_SUGGESTS "python3-numpy, python3-pandas")
set(CPACK_DEBIAN_CUDA_PACKAGE_NAME clrun-cuda)
set(CPACK_DEBIAN_CUDA_DESCRIPTION "The CUDA device. It needs NVIDIA's driver, and cuBLAS ${CUDAToolkit_VERSION_MAJOR}. Convnets also need cuDNN 9.")
set(CPACK_DEBIAN_CUDA_PACKAGE_DEPENDS "clrun (= ${PROJECT_VERSION})")
set(CPACK_OUTPUT_CONFIG_FILE ${PROJECT_BINARY_DIR}/CPackConfig.cmake)
include(CPack)
