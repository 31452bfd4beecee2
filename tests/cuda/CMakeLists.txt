add_test(NAME cuda.libraries COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/test_libraries.py)
set_tests_properties(cuda.libraries PROPERTIES ENVIRONMENT
  "CLRUN=$<TARGET_FILE:clrun>;CLRUN_TEST_CC=${CMAKE_C_COMPILER};PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/cli")

if(NOT CUDNN_INCLUDE_DIR)
  message(STATUS "The tests on the stand-in for CUDA need cuDNN's headers")
  return()
endif()

# The plug-in's own host code and kernels, on a stand-in for CUDA, cuBLAS and cuDNN.
add_library(clr_standin OBJECT
  standin/cublas.c standin/kernels.c standin/libraries.c standin/memory.c standin/runtime.c standin/stream.c
  standin/accesses.c standin/fibers.c standin/threads.c
  standin/cudnn.c standin/cudnn_convolve.c standin/cudnn_graph.c standin/cudnn_norm.c)
target_include_directories(clr_standin PUBLIC .)
target_link_libraries(clr_standin PUBLIC clr_cuda_host)
# The compiler's race instrumentation reports each load and store of a kernel, and accesses.c receives them.
set_source_files_properties(standin/kernels.c planted_kernels.c PROPERTIES
  COMPILE_OPTIONS "-fno-sanitize=all;-fsanitize=thread;-O2;-Wno-pedantic")
# No code that runs on a fiber's stack has the sanitizers, so they need not be told of a switch.
set_source_files_properties(standin/accesses.c standin/fibers.c standin/threads.c PROPERTIES
  COMPILE_OPTIONS "-fno-sanitize=all;-O3")
set_source_files_properties(standin/cublas.c standin/cudnn_convolve.c standin/libraries.c PROPERTIES
  COMPILE_OPTIONS "-fno-sanitize=all;-O3")

foreach(name device steps features library_ops planted_bugs planted_library_bugs real_cudnn)
  add_executable(test_cuda_${name} test_${name}.c)
  target_link_libraries(test_cuda_${name} PRIVATE clr_standin clr_cuda_host clr_test_support)
  add_test(NAME cuda.${name} COMMAND test_cuda_${name})
endforeach()
# `make step-costs` runs it.
add_executable(step_costs step_costs.c)
target_link_libraries(step_costs PRIVATE clr_standin clr_cuda_host clr_test_support)
set_target_properties(step_costs PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_test(NAME cuda.step_costs COMMAND step_costs resnet-20 bf16)
set_tests_properties(cuda.step_costs PROPERTIES PASS_REGULAR_EXPRESSION "^upload of [0-9]+ bytes\ngraph of "
  FAIL_REGULAR_EXPRESSION "wait|cudaMalloc|download")
add_library(clr_gpu_runs OBJECT runs.c)
target_link_libraries(clr_gpu_runs PRIVATE clr_standin clr_test_support)
foreach(program test_cuda_device test_cuda_steps test_cuda_features step_costs)
  target_link_libraries(${program} PRIVATE clr_gpu_runs)
endforeach()
target_sources(test_cuda_planted_bugs PRIVATE planted_kernels.c)
target_link_options(test_cuda_planted_bugs PRIVATE LINKER:--wrap=cudaStreamSynchronize)

# test_command_line.py puts this beside a copy of clrun.
add_library(clr_standin_plugin MODULE $<TARGET_OBJECTS:clr_standin>)
target_link_libraries(clr_standin_plugin PRIVATE clr_cuda_host)
add_test(NAME cuda.command_line COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/test_command_line.py)
# The longest test starts first.
set_tests_properties(cuda.command_line PROPERTIES COST 100 LABELS many_runs ENVIRONMENT
  "CLRUN=$<TARGET_FILE:clrun>;STANDIN=$<TARGET_FILE:clr_standin_plugin>;PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/cli")

# The real cuDNN's functions get a table of their own, beside the stand-in's.
set(plug_in ${PROJECT_SOURCE_DIR}/engine/devices/cuda)
target_sources(test_cuda_real_cudnn PRIVATE ${plug_in}/cudnn/loading.c ${plug_in}/search.c)
set_source_files_properties(${plug_in}/cudnn/loading.c PROPERTIES COMPILE_DEFINITIONS clr_cudnn=real_cudnn)
set_tests_properties(cuda.real_cudnn PROPERTIES SKIP_RETURN_CODE 77 LABELS many_runs)
set_property(TEST cuda.libraries APPEND PROPERTY ENVIRONMENT "CUDNN_LOADER=$<TARGET_FILE:test_cuda_real_cudnn>")
