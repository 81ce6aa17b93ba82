# The JNI library finds these by name.
-keep class nopal.Listener, nopal.Native, nopal.Receiver { *; }
-keepclassmembers class * implements nopal.Receiver { receive(...); }
