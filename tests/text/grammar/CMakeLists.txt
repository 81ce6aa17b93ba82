nopal_test_driver(grammar_driver SOURCES grammar_driver.cpp ${PROJECT_SOURCE_DIR}/sdk/c/messages.cpp
  ${PROJECT_SOURCE_DIR}/sdk/c/pcm.cpp ${PROJECT_SOURCE_DIR}/sdk/c/pixels.cpp LINKS nopal_engine)
