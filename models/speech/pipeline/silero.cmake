# Unpacks Silero VAD from its makers' Python package, and sets silero_weights and silero_license.
set(NOPAL_SILERO_WHEEL "" CACHE FILEPATH "A copy of the silero-vad wheel, for a build without pip or a network")

set(version 6.3)
set(sha256 4ac390372ab796e13051684f3f61bb87e2ee49ed947626285f4d55a19e6a3b90)
set(name silero_vad-${version}-py3-none-any.whl)
set(unpacked ${PROJECT_BINARY_DIR}/silero-vad-${version})
set(silero_weights ${unpacked}/silero_vad/data/silero_vad_16k.safetensors)
set(silero_license ${unpacked}/silero_vad-${version}.dist-info/licenses/LICENSE)
if(EXISTS ${silero_weights} AND EXISTS ${silero_license})
  return()
endif()

function(is_pinned_wheel file result)
  if(EXISTS ${file})
    file(SHA256 ${file} found)
  endif()
  string(COMPARE EQUAL "${found}" ${sha256} equal)
  set(${result} ${equal} PARENT_SCOPE)
endfunction()

if(NOT "$ENV{XDG_CACHE_HOME}" STREQUAL "")
  set(cache $ENV{XDG_CACHE_HOME}/nopal-dev)
else()
  set(cache $ENV{HOME}/.cache/nopal-dev)
endif()
set(wheel ${cache}/${name})
if(NOPAL_SILERO_WHEEL)
  set(wheel ${NOPAL_SILERO_WHEEL})
endif()
is_pinned_wheel(${wheel} is_pinned)

set(reason "${wheel} is missing, or is another file")
if(NOT is_pinned AND NOT NOPAL_SILERO_WHEEL)
  message(NOTICE "Fetching silero-vad ${version} with pip")
  set(wheel ${unpacked}/${name})
  file(REMOVE ${wheel})
  execute_process(
    COMMAND python3 -m pip download --quiet --no-deps --only-binary :all: --ignore-requires-python --dest ${unpacked}
            silero-vad==${version}
    RESULT_VARIABLE status ERROR_VARIABLE errors)
  is_pinned_wheel(${wheel} is_pinned)
  if(is_pinned)
    # A cache that cannot be written costs only another download.
    execute_process(COMMAND ${CMAKE_COMMAND} -E make_directory ${cache} ERROR_QUIET)
    file(COPY_FILE ${wheel} ${cache}/${name} RESULT ignored)
  elseif(status EQUAL 0)
    set(reason "pip brought another file")
  else()
    set(reason "python3 -m pip failed (${status}): ${errors}")
  endif()
endif()
if(NOT is_pinned)
  message(FATAL_ERROR "Voice detection needs ${name}, with SHA-256 ${sha256}, but ${reason}\n"
    "Get it with `pip download --no-deps silero-vad==${version}`, and pass -DNOPAL_SILERO_WHEEL=FILE.")
endif()
# The tests compare with the ONNX model.
file(ARCHIVE_EXTRACT INPUT ${wheel} DESTINATION ${unpacked} PATTERNS *.safetensors */silero_vad.onnx */LICENSE)
