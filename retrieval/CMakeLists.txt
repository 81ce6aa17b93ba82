# Only its header: the library is loaded on first use.
find_package(SQLite3 3.24 REQUIRED)

nopal_library(nopal_retrieval
  SOURCES
    document.cpp html.cpp html_entities.cpp markdown.cpp pdf.cpp subtitles.cpp walk.cpp
    chunker.cpp index.cpp ranking.cpp sqlite.cpp store.cpp terms.cpp vector_table.cpp vectors.cpp
  LINKS nopal_encoding)
target_include_directories(nopal_retrieval SYSTEM PRIVATE ${SQLite3_INCLUDE_DIRS})
target_link_libraries(nopal_retrieval PRIVATE PkgConfig::UTF8PROC)
# A query multiplies every vector, and at -O2 GCC leaves that loop scalar.
set_source_files_properties(vectors.cpp PROPERTIES COMPILE_OPTIONS -O3)
