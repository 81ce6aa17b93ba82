#include <jni.h>

#include "../cpp/nopal_module.h"

// NOLINTNEXTLINE(readability-identifier-naming): JNI chooses the name
extern "C" JNIEXPORT jint JNI_OnLoad(JavaVM* /*machine*/, void* /*reserved*/) {
  nopal::register_react_native_module();
  return JNI_VERSION_1_6;
}
