nopal_library(nopal_cact
  SOURCES builder.cpp component.cpp ranges.cpp reader.cpp tensor.cpp writer.cpp
  LINKS nopal_kit nopal_support)
