// Paddle-Lite programs include this to keep its kernels in the link. Skiff needs no such help.
#pragma once

#include "paddle_lite_factory_helper.h"
