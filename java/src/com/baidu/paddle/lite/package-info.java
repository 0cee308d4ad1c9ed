/** Paddle-Lite's Java interface, run by Skiff. docs/paddle-lite.md maps one to the other. */
package com.baidu.paddle.lite;
