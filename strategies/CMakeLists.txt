# The built-in strategies see the public headers and nothing else.
file(GLOB sources CONFIGURE_DEPENDS */*.c)
add_library(clr_strategies OBJECT ${sources})
target_compile_definitions(clr_strategies PRIVATE CLR_BUILT_IN)
target_include_directories(clr_strategies PRIVATE
  ../engine/include ../datasets/include ../buffers/include ../learner/include)
