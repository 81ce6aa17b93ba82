pluginManagement.repositories {
    google()
    mavenCentral()
}

dependencyResolutionManagement.repositories {
    // What `tools/package.py android` made.
    maven(url = "../../dist/maven")
    google()
    mavenCentral()
}

rootProject.name = "nopal-example"
