nopal_library(nopal_npu
  SOURCES
    buckets.cpp builder.cpp chip.cpp constant.cpp formulas.cpp kv_copies.cpp library.cpp lower.cpp options.cpp
    plugin.cpp program.cpp staging.cpp
  LINKS nopal_kit ${CMAKE_DL_LIBS})
