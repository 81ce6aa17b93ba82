if(NOT CMAKE_BUILD_TYPE STREQUAL "MinSizeRel")
  return()
endif()

# A build for size still optimises the code that runs for every token or frame. Source files' own levels come last.
target_compile_options(nopal_cpu PRIVATE -O2)
set_property(SOURCE plugin-api/kit/experts.cpp plugin-api/kit/kv.cpp plugin-api/kit/weights.cpp
  models/speech/mel.cpp models/speech/pipeline/voice_detector.cpp
  TARGET_DIRECTORY nopal_kit nopal_speech_parts nopal_speech_pipeline APPEND PROPERTY COMPILE_OPTIONS -O2)

# The names of types are long, and only the command, the converter and the tests ask for them.
if(NOT NOPAL_BUILD_TESTS AND NOT NOPAL_WITH_CONVERSION)
  get_property(libraries GLOBAL PROPERTY NOPAL_LIBRARIES)
  foreach(target nopal ${libraries})
    get_target_property(folder ${target} SOURCE_DIR)
    file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${folder})
    if(folder MATCHES "^(engine|host|hub|media|models|router|sdk$|text)")
      target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-fno-rtti>)
    endif()
  endforeach()
  # The command shares support/, whose virtual tables therefore differ, though only in a slot that the library never reads.
  target_link_options(nopal PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-odr>)
endif()

if(APPLE)
  return()
endif()

# Templates leave many identical functions. lld and gold can merge them, and GNU ld cannot. But GNU ld can pack the
# relocations, which gold cannot, and that saves the library more. The C library must then be glibc 2.36 or later.
include(CheckCSourceCompiles)
include(CheckLinkerFlag)
check_linker_flag(CXX "-Wl,--icf=safe" NOPAL_LINKER_FOLDS)
check_linker_flag(CXX "-fuse-ld=gold" NOPAL_HAS_GOLD)
check_linker_flag(CXX "-Wl,--fatal-warnings,-z,pack-relative-relocs" NOPAL_LINKER_PACKS)
check_c_source_compiles("#include <features.h>\nint main(void) { _Static_assert(__GLIBC_PREREQ(2, 36), \"\"); }"
  NOPAL_LIBC_UNPACKS)
foreach(target nopal cactus ${plugin_targets})
  # For link-time optimisation. In one partition, GCC shares more between functions.
  target_link_options(${target} PRIVATE -ffunction-sections -fdata-sections $<$<CXX_COMPILER_ID:GNU>:-flto-partition=one>)
  if(NOPAL_LINKER_FOLDS)
    target_link_options(${target} PRIVATE -Wl,--icf=safe)
  endif()
  if(target STREQUAL "nopal" AND NOT NOPAL_LINK_PLUGINS AND NOPAL_LINKER_PACKS AND NOPAL_LIBC_UNPACKS)
    target_link_options(${target} PRIVATE -Wl,-z,pack-relative-relocs)
  elseif(NOPAL_HAS_GOLD AND NOT NOPAL_LINKER_FOLDS)
    target_link_options(${target} PRIVATE -fuse-ld=gold -Wl,--icf=safe)
  endif()
endforeach()
