# shellcheck shell=bash disable=SC2034,SC2154
# 32-bit Arm Linux with NEON.
target=armv7 triple=arm-linux-gnueabihf debian_arch=armhf
# shellcheck source=/dev/null
source "$root/scripts/emulated.sh"

# A Cortex-A9 has NEON and no more: neither fused multiply-add nor integer division.
test_target() {
  build_tests
  test_on neon_v7 qemu-arm -cpu cortex-a9
  classify_on qemu-arm -cpu cortex-a9
  if [[ ${SKIFF_FULL-} == 1 ]]; then test_on portable qemu-arm -cpu cortex-a7; fi
}
