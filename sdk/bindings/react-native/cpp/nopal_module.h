#pragma once

namespace nopal {

// Call it before JavaScript starts: from JNI_OnLoad on Android, and from the app's delegate on iOS.
void register_react_native_module();

}  // namespace nopal
