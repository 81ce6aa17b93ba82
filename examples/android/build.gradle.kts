plugins {
    id("com.android.application") version "8.13.2"
    kotlin("android") version "2.3.21"
}

android {
    namespace = "ai.nopal.example"
    compileSdk = 35
    defaultConfig {
        minSdk = 28
        targetSdk = 34
    }
    // A model is mapped where it lies in the package.
    androidResources.noCompress += "cact"
    // Qualcomm's DSP needs its skel library as a file.
    packaging.jniLibs.useLegacyPackaging = true
}

kotlin.jvmToolchain(17)

dependencies {
    implementation("nopal:nopal-android:0.1.0")
    implementation("org.jetbrains.kotlinx:kotlinx-coroutines-android:1.10.2")
}
