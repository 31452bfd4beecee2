add_library(clr_buffers STATIC archive.c buffer.c columns.c feature_selectors.c grouping.c members.c ownership.c quotas.c sampling.c selectors.c update.c)
target_include_directories(clr_buffers PUBLIC . include)
target_link_libraries(clr_buffers PUBLIC clr_datasets)
