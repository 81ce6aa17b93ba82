nopal_plugin(reference SOURCES reference/ops.cpp reference/plugin.cpp LINKS nopal_kit)

nopal_library(nopal_cpu
  SOURCES cpu/attention_stage.cpp cpu/backend.cpp cpu/delta_stage.cpp cpu/encoder_attention_stage.cpp
    cpu/expert_stage.cpp cpu/matmul_stage.cpp cpu/plan.cpp cpu/program.cpp cpu/row_stage.cpp
  LINKS nopal_kit)

# One tier's kernels. They are optimised in every build type, since they are templates that must inline. Multiplies
# and adds fuse only where the code says so, or a result could depend on which instantiation computed it.
# Link-time optimisation could mix the code of different instruction sets.
function(nopal_tier source)
  set(options -O2 -fno-lto -ffp-contract=off -fno-math-errno ${ARGN} ${NOPAL_KERNEL_SANITIZER})
  set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS "${options}")
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  set(avx2 -mavx2 -mfma -mf16c -mprfchw -mtune=skylake)
  nopal_tier(x86/avx2.cpp ${avx2})
  nopal_tier(x86/avx_vnni.cpp ${avx2} -mavxvnni)
  # GCC 12 warns about its own AVX-512 intrinsics.
  nopal_tier(x86/avx512.cpp ${avx2} -mavx512f -mavx512dq -mavx512bw -mavx512vl -mavx512vnni -mamx-tile -mamx-int8
    -Wno-uninitialized $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
  nopal_plugin(x86 SOURCES x86/avx2.cpp x86/avx512.cpp x86/avx_vnni.cpp x86/features.cpp x86/plugin.cpp LINKS nopal_cpu)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64|ARM64)$")
  # GCC's early scheduling hoists the loads of an unrolled tile until it runs out of registers.
  set(keep_order $<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>)
  nopal_tier(neon/neon.cpp -march=armv8-a ${keep_order})
  # Little cores run in order, and so gain from a schedule of their own. The others hardly mind which they get.
  set(for_little_cores $<$<NOT:$<CXX_COMPILER_ID:GNU>>:-mtune=cortex-a55>)
  nopal_tier(neon/dot.cpp -march=armv8.2-a+dotprod ${keep_order} ${for_little_cores})
  nopal_tier(neon/i8mm.cpp -march=armv8.2-a+dotprod+i8mm ${keep_order})
  nopal_tier(neon/sme2.cpp -march=armv8.2-a+dotprod ${keep_order})
  nopal_plugin(neon SOURCES neon/dot.cpp neon/i8mm.cpp neon/neon.cpp neon/plugin.cpp neon/sme2.cpp LINKS nopal_cpu)
endif()

add_subdirectory(npu)
add_subdirectory(coreml)
add_subdirectory(neuropilot)
add_subdirectory(qnn)
