#pragma once

namespace nopal {

// Must run before JavaScript starts. In an app, android/on_load.cpp and ios/NopalLoader.mm call it.
void register_react_native_module();

}  // namespace nopal
