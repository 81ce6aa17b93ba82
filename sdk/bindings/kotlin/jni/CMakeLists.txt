# libnopal_jni, over an installed Nopal, or as a part of its build with NOPAL_BUILD_JNI.
cmake_minimum_required(VERSION 3.22)
project(nopal_jni CXX)

if(NOT TARGET nopal::nopal)
  find_package(nopal 0.1 REQUIRED)
endif()
add_library(nopal_jni SHARED nopal_jni.cpp)
target_compile_features(nopal_jni PRIVATE cxx_std_20)
target_link_libraries(nopal_jni PRIVATE nopal::nopal)
set_target_properties(nopal_jni PROPERTIES CXX_VISIBILITY_PRESET hidden)

# FindJNI would want libraries that a headless JDK lacks, and only the headers are needed.
if(NOT ANDROID)
  find_program(JAVAC javac HINTS $ENV{JAVA_HOME}/bin REQUIRED)
  file(REAL_PATH ${JAVAC} compiler)
  cmake_path(GET compiler PARENT_PATH programs)
  string(TOLOWER ${CMAKE_HOST_SYSTEM_NAME} system)
  target_include_directories(nopal_jni SYSTEM PRIVATE ${programs}/../include ${programs}/../include/${system})
endif()
