nopal_test(text_test SOURCES sampler_test.cpp text_stream_test.cpp LINKS nopal_text)

if(NOPAL_WITH_CONVERSION)
  nopal_test(tokenizer_test SOURCES tokenizer_test.cpp LINKS nopal_tokenizer_compiler)
  nopal_test_driver(tokenizer_driver SOURCES tokenizer_driver.cpp LINKS nopal_tokenizer_compiler)
endif()
