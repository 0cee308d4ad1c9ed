<?xml version="1.0" encoding="utf-8"?>
<manifest xmlns:android="http://schemas.android.com/apk/res/android">
  <uses-permission android:name="android.permission.CAMERA"/>
  <uses-feature android:name="android.hardware.camera.any"/>

  <application android:label="Skiff camera" android:theme="@android:style/Theme.Material.NoActionBar">
    <!-- A preview is upright in the device's natural orientation, which "nosensor" keeps. -->
    <activity android:name=".CameraActivity" android:exported="true" android:screenOrientation="nosensor">
      <intent-filter>
        <action android:name="android.intent.action.MAIN"/>
        <category android:name="android.intent.category.LAUNCHER"/>
      </intent-filter>
    </activity>
  </application>
</manifest>
