# The CUDA plug-in has its own copy of this, which holds no state.
add_library(clr_base STATIC base/archive.c base/arena.c base/context.c base/draft.c base/files.c base/filter.c
  base/hash.c base/libraries.c base/places.c base/random.c)
set_source_files_properties(base/places.c PROPERTIES COMPILE_DEFINITIONS CLR_LIBRARY_TO_HEADERS="${library_to_headers}")
target_include_directories(clr_base PUBLIC . include)
target_include_directories(clr_base SYSTEM PUBLIC ${RANDOM123_INCLUDE_DIR})
target_link_libraries(clr_base PUBLIC m PRIVATE PkgConfig::xxhash ${CMAKE_DL_LIBS})

file(GLOB sources CONFIGURE_DEPENDS options/*.c devices/*.c devices/cpu/*.c autograd/*.c models/*.c
  models/checkpoints/*.c optimizers/*.c)
# The built-in models see the public headers and nothing else.
file(GLOB models CONFIGURE_DEPENDS models/built_in/*.c)
add_library(clr_models OBJECT ${models})
target_compile_definitions(clr_models PRIVATE CLR_BUILT_IN)
target_include_directories(clr_models PRIVATE include)
add_library(clr_engine STATIC ${sources} $<TARGET_OBJECTS:clr_models>)
target_link_libraries(clr_engine PUBLIC clr_base PkgConfig::utf8proc
  PRIVATE PkgConfig::jansson Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(clr_engine SYSTEM PRIVATE ${openblas_INCLUDE_DIRS})
set_source_files_properties(devices/cpu/openblas.c PROPERTIES COMPILE_DEFINITIONS CLR_OPENBLAS_LIBRARY="${openblas_soname}")

# The program refuses a plug-in that was built with other headers.
file(GLOB device_headers CONFIGURE_DEPENDS base/*.h devices/choice.h devices/device.h kernels/*.h)
clr_hash_files(device_interface ${device_headers})
set_source_files_properties(devices/choice.c PROPERTIES COMPILE_DEFINITIONS CLR_DEVICE_INTERFACE="${device_interface}")

# Builds devices/cpu/vector/ for one instruction set, as the object library clr_kernels_<isa>.
function(clr_add_kernel_set isa)
  set(engine ${PROJECT_SOURCE_DIR}/engine)
  set(sources attention.c convolve.c convolve_folded.c convolve_thin.c convolve_weights.c dense.c few_rows.c gather.c
    gelu.c launch.c outer.c outer_blocks.c outer_rows.c plasticity.c rows.c spans.c sparse.c tiles.c updates.c
    winograd.c winograd_points.c winograd_weights.c)
  list(TRANSFORM sources PREPEND ${engine}/devices/cpu/vector/)
  add_library(clr_kernels_${isa} OBJECT ${sources})
  target_include_directories(clr_kernels_${isa} PRIVATE ${engine} ${engine}/include)
  target_include_directories(clr_kernels_${isa} SYSTEM PRIVATE ${RANDOM123_INCLUDE_DIR})
  target_compile_definitions(clr_kernels_${isa} PRIVATE CLR_ISA=${isa})
  target_compile_options(clr_kernels_${isa} PRIVATE -fopenmp-simd ${ARGN})
endfunction()

clr_add_kernel_set(baseline)
target_sources(clr_engine PRIVATE $<TARGET_OBJECTS:clr_kernels_baseline>)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  clr_add_kernel_set(avx2 -mavx2 -mfma)
  clr_add_kernel_set(avx512 -mavx512f -mfma)
  # Code that this processor cannot run is not worth the sanitizers' long compilation.
  if(CLR_SANITIZE AND NOT clr_host_has_avx512)
    target_compile_options(clr_kernels_avx512 PRIVATE -fno-sanitize=all -O0 -w)
  endif()
  target_sources(clr_engine PRIVATE $<TARGET_OBJECTS:clr_kernels_avx2> $<TARGET_OBJECTS:clr_kernels_avx512>)
endif()

if(CLR_CUDA)
  add_subdirectory(devices/cuda)
endif()
