set(server api/messages.cpp api/metrics.cpp api/completion_request.cpp api/wire.cpp http/reply.cpp
           api/anthropic_request.cpp api/ollama_request.cpp api/responses_request.cpp http/multipart.cpp)
list(TRANSFORM server PREPEND ${PROJECT_SOURCE_DIR}/tools/server/)
add_compile_definitions(PLUGIN_FOLDER="${PROJECT_BINARY_DIR}/lib/nopal/backends" FORMATS_FOLDER="${PROJECT_SOURCE_DIR}/tests/formats")

if(NOT NOPAL_FUZZ)
  nopal_test_driver(fuzz_replay
    SOURCES replay.cpp harness.cpp model_maker.cpp ${server}
            cact.cpp events.cpp jinja.cpp media.cpp reply.cpp request.cpp schema.cpp sources.cpp stored.cpp tokenizer.cpp
    LINKS nopal nopal_audio nopal_image nopal_retrieval nopal_router nopal_source nopal_speech nopal_tokenizer_compiler
          nopal_chat nopal_engine archive)
  return()
endif()

# The rest is for the build that tools/fuzz makes. Only what is being tested steers the fuzzer, and code that no input
# reaches is compiled in haste.
add_library(fuzz_common STATIC harness.cpp mutator.cpp)
target_link_libraries(fuzz_common PUBLIC nopal_support)
add_library(fuzz_models STATIC model_maker.cpp)
target_link_libraries(fuzz_models PUBLIC nopal nopal_cact nopal_tokenizer_compiler)

function(add_flags flags)
  foreach(target IN LISTS ARGN)
    if(TARGET ${target})
      target_compile_options(${target} PRIVATE ${flags})
    endif()
  endforeach()
endfunction()
add_flags(-fno-sanitize=all fuzz_common fuzz_models)
add_flags("-fno-sanitize=all;-fsanitize=address" nopal_neon nopal_reference nopal_x86)
add_flags("-O0;-fno-sanitize=all"
  nopal_convert nopal_graph nopal_http nopal_hub nopal_recipes)

function(add_fuzzer name sources)
  add_executable(fuzz_${name} entry.cpp ${sources})
  target_compile_definitions(fuzz_${name} PRIVATE NOPAL_HARNESS=${name})
  target_compile_options(fuzz_${name} PRIVATE -O0)
  target_link_libraries(fuzz_${name} PRIVATE fuzz_common ${ARGN})
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
endfunction()
add_fuzzer(cact cact.cpp fuzz_models nopal_speech)
add_fuzzer(events events.cpp nopal_router)
add_fuzzer(gguf sources.cpp nopal_source nopal_tokenizer_compiler)
add_fuzzer(jinja jinja.cpp nopal_jinja)
add_fuzzer(media media.cpp nopal_audio nopal_image nopal_retrieval nopal_tokenizer archive)
add_fuzzer(reply reply.cpp nopal_chat)
add_fuzzer(request "request.cpp;${server}" fuzz_models)
add_fuzzer(safetensors sources.cpp nopal_source nopal_tokenizer_compiler)
add_fuzzer(schema schema.cpp nopal_chat)
add_fuzzer(stored stored.cpp fuzz_models nopal_engine)
add_fuzzer(tokenizer tokenizer.cpp nopal_tokenizer_compiler)
foreach(backend IN ITEMS neon reference x86)
  if(TARGET nopal_${backend})
    add_dependencies(fuzz_models nopal_${backend})
  endif()
endforeach()
