// The macros with which a Paddle-Lite program names what it links. They have no effect.
#pragma once

#define USE_LITE_OP(...)
#define USE_LITE_KERNEL(...)
#define USE_MIR_PASS(...)
