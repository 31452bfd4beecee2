add_library(clr_datasets STATIC
  classes.c dataset.c parts.c shape.c statistics.c
  sources/download.c sources/idx.c sources/idx_file.c sources/mnist.c sources/mnist_sample/mnist_sample.c
  sources/label_table.c sources/synthetic.c
  sources/csv/cells.c sources/csv/columns.c sources/csv/csv.c sources/csv/rows.c sources/csv/table.c
  scenarios/dealing.c scenarios/disturbances.c scenarios/given.c scenarios/instances.c
  scenarios/split.c scenarios/stream.c scenarios/transformed.c
  batches/batch.c batches/labels.c batches/subsets.c)
target_include_directories(clr_datasets PUBLIC . include)
target_link_libraries(clr_datasets PUBLIC clr_engine
  PRIVATE PkgConfig::archive PkgConfig::curl PkgConfig::jpeg PkgConfig::nettle PkgConfig::png PkgConfig::zlib
          ${CSV_LIBRARY} Threads::Threads)

set(sample ${CMAKE_CURRENT_SOURCE_DIR}/sources/mnist_sample/pixels.zlib)
set_source_files_properties(sources/mnist_sample/mnist_sample.c PROPERTIES
  COMPILE_DEFINITIONS CLR_SAMPLE_FILE="${sample}" OBJECT_DEPENDS ${sample})
