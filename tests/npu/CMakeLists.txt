add_subdirectory(coreml)
add_subdirectory(neuropilot)
