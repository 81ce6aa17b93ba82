# The JNI library finds these by name.
-keep class nopal.Native, nopal.Receiver { *; }
-keepclassmembers class * implements nopal.Receiver { receive(...); }
