cmake_minimum_required(VERSION 3.22)
project(nopal_examples C CXX)

if(NOT TARGET nopal::nopal)
  find_package(nopal REQUIRED)
endif()

add_executable(answer answer.c)
target_link_libraries(answer PRIVATE nopal::nopal)

foreach(name events tool_call typed)
  add_executable(${name} ${name}.cpp)
  target_compile_features(${name} PRIVATE cxx_std_17)
  target_link_libraries(${name} PRIVATE nopal::nopal)
endforeach()
