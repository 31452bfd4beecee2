add_executable(time_convolution pytorch/time_convolution.c)
target_link_libraries(time_convolution PRIVATE clr_engine)
set_target_properties(time_convolution PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# clrun compiles this module itself. Here it only meets the project's warnings.
add_library(record_module OBJECT pytorch/record.c)
target_link_libraries(record_module PRIVATE clr_strategies)
