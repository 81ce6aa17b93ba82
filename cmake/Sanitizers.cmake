# The flags of `./dev test --sanitize`.
set(NOPAL_SANITIZE "" CACHE STRING "address, which also finds undefined behaviour, or thread")
if(NOT NOPAL_SANITIZE)
  return()
endif()

# Assertions stay on, and no target asks for a level of its own.
set(CMAKE_BUILD_TYPE None)
if(NOPAL_SANITIZE STREQUAL "address")
  # A program goes on after a report, so that one run shows them all.
  set(sanitizer -fsanitize=address,undefined,float-cast-overflow -fno-sanitize=vptr -fsanitize-recover=address)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  # Checks made by calls compile sooner, but are too slow for the backends' arithmetic.
  set(is_hot "$<IN_LIST:$<TARGET_PROPERTY:NAME>,nopal_cpu;nopal_kit;nopal_neon;nopal_reference;nopal_x86>")
  set(by_calls $<$<CXX_COMPILER_ID:GNU>:--param=asan-instrumentation-with-call-threshold=0>)
  add_compile_options("$<$<NOT:${is_hot}>:${by_calls}>")
  # These checks would keep a kernel's tiles out of registers. What they could find there, the other ones do.
  set(NOPAL_KERNEL_SANITIZER -fno-sanitize-address-use-after-scope -fno-sanitize=null,object-size,pointer-overflow)
elseif(NOPAL_SANITIZE STREQUAL "thread")
  set(sanitizer -fsanitize=thread)
else()
  message(FATAL_ERROR "NOPAL_SANITIZE is ${NOPAL_SANITIZE}, not address or thread")
endif()

# GCC sees uninitialised values in the checks that it adds itself.
add_compile_options(${sanitizer} -Og -g1 -fno-omit-frame-pointer $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
add_link_options(${sanitizer})
