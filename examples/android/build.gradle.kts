// An app that names what the camera sees. docs/android.md says how to give it a model.
plugins {
    id("com.android.application") version "8.7.3"
}

android {
    namespace = "skiff.example"
    compileSdk = 35

    defaultConfig {
        minSdk = 24
        targetSdk = 35
        versionCode = 1
    }

    // So that the model is mapped from the APK, and not copied.
    androidResources {
        noCompress += "skiff"
    }
}

dependencies {
    implementation(fileTree("../../dist") { include("skiff-android-*.aar") })
}
