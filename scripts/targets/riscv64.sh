# shellcheck shell=bash disable=SC2034,SC2154
# 64-bit RISC-V Linux, with or without the vector extension.
target=riscv64 triple=riscv64-linux-gnu debian_arch=riscv64
# shellcheck source=/dev/null
source "$root/scripts/emulated.sh"

test_target() {
  build_tests
  # Lanes that an instruction need not keep are spoiled, as hardware may do.
  local vectors=rv64,v=true,vext_spec=v1.0,rvv_ta_all_1s=true,rvv_ma_all_1s=true core
  test_on rvv qemu-riscv64 -cpu $vectors,vlen=128
  test_on rvv qemu-riscv64 -cpu $vectors,vlen=256
  test_on rvv256 qemu-riscv64 -cpu $vectors,vlen=256
  test_on portable qemu-riscv64 -cpu rv64,v=false
  for core in $vectors,vlen={128,256} rv64,v=false; do classify_on qemu-riscv64 -cpu "$core"; done
}
