# The built-in strategies see the public headers and nothing else.
add_library(clr_built_in_strategies OBJECT agem.c icarl.c joint.c naive.c replay.c)
target_include_directories(clr_built_in_strategies PRIVATE
  ../engine/include ../datasets/include ../buffers/include include)

add_library(clr_strategies STATIC
  loop/journal.c loop/learner.c loop/settings.c loop/stack.c loop/step.c loop/task.c
  $<TARGET_OBJECTS:clr_built_in_strategies>)
target_include_directories(clr_strategies PUBLIC . include)
target_link_libraries(clr_strategies PUBLIC clr_buffers)
