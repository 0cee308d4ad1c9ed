<?xml version="1.0" encoding="utf-8"?>
<!-- Gradle merges this into the app's manifest. An app that targets Android 12 or later may open only
     the vendor libraries that it names. With required="false" it still installs without them. -->
<manifest xmlns:android="http://schemas.android.com/apk/res/android" package="skiff.android">
  <uses-sdk android:minSdkVersion="24"/>
  <application>
    <uses-native-library android:name="libOpenCL.so" android:required="false"/>
    <uses-native-library android:name="libGLES_mali.so" android:required="false"/>
    <uses-native-library android:name="libmali.so" android:required="false"/>
    <uses-native-library android:name="libPVROCL.so" android:required="false"/>
    <uses-native-library android:name="libOpenCL-pixel.so" android:required="false"/>
    <uses-native-library android:name="libOpenCL-car.so" android:required="false"/>
  </application>
</manifest>
