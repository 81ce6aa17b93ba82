<?xml version="1.0" encoding="utf-8"?>
<manifest xmlns:android="http://schemas.android.com/apk/res/android" package="ai.nopal">
  <!-- Earlier versions lack posix_spawn and iconv. -->
  <uses-sdk android:minSdkVersion="28" />
  <application>
    <!-- From Android 12 on, an app may load only those of a vendor's libraries that it names. -->
    <uses-native-library android:name="libcdsprpc.so" android:required="false" />
    <uses-native-library android:name="libneuronusdk_adapter.mtk.so" android:required="false" />
    <uses-native-library android:name="libneuronusdk_adapter.9.mtk.so" android:required="false" />
    <uses-native-library android:name="libneuronusdk_adapter.so" android:required="false" />
    <uses-native-library android:name="libneuron_adapter.so" android:required="false" />
    <uses-native-library android:name="libneuron_adapter_mgvi.so" android:required="false" />
    <uses-native-library android:name="libneuron_sys_util.mtk.so" android:required="false" />
    <uses-native-library android:name="libapuwareutils.mtk.so" android:required="false" />
    <uses-native-library android:name="libapuwareutils_v2.mtk.so" android:required="false" />
  </application>
</manifest>
