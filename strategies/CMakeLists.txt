# The built-in strategies see the public headers and nothing else.
file(GLOB built_in CONFIGURE_DEPENDS *.c)
add_library(clr_built_in_strategies OBJECT ${built_in})
target_compile_definitions(clr_built_in_strategies PRIVATE CLR_BUILT_IN)
target_include_directories(clr_built_in_strategies PRIVATE
  ../engine/include ../datasets/include ../buffers/include include)

file(GLOB loop CONFIGURE_DEPENDS loop/*.c)
add_library(clr_strategies STATIC ${loop} $<TARGET_OBJECTS:clr_built_in_strategies>)
target_include_directories(clr_strategies PUBLIC . include)
target_link_libraries(clr_strategies PUBLIC clr_buffers)
