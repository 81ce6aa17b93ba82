# A build for size still optimises the code that runs for every token or frame. Source files' own levels come last.
foreach(target nopal_cpu nopal_kit nopal_speech_parts nopal_speech_pipeline)
  target_compile_options(${target} PRIVATE $<$<CONFIG:MinSizeRel>:-O2>)
endforeach()
