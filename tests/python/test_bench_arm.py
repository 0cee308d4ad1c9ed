"""How `python -m bench.arm` reads machine code, and what it gives to the simulator."""

from bench.arm import cores, loops

A55, STALLING, A76, _ = cores.CORES

LISTING = """
0000000000000000 <void tile<8, 2>(float*)>:
   0:\tldr\tq1, [x2]
   4:\tldr\tx6, [x3], #8
   8:\tcbz\tx6, 4 <void tile<8, 2>(float*)+0x4>
   c:\tldp\tq2, q3, [x6]
  10:\tfmla\tv4.4s, v2.4s, v1.s[0]
  14:\tfmla\tv5.4s, v3.4s, v1.s[0]
  18:\tb.ne\t4 <void tile<8, 2>(float*)+0x4>  // b.any
  1c:\tstr\tq4, [x0]
  20:\tcbnz\tx1, 0 <void tile<8, 2>(float*)>
  24:\tret
"""


def test_only_the_innermost_loop_that_multiplies_is_found():
    (loop,) = loops.inner_loops(LISTING)
    assert loop.function == "void tile<8, 2>(float*)"
    assert (loop.instructions[0], loop.instructions[-1]) == ("ldr x6, [x3], #8", "b.ne .")
    assert (loop.arithmetic, loop.products, loop.sums) == ("fp32", 8, 2)


def test_an_in_order_core_pairs_no_two_multiplies_and_may_stall_at_wide_loads():
    (loop,) = loops.inner_loops(LISTING)
    assert [cores.fewest_cycles(loop, core) for core in (A76, A55, STALLING)] == [1.5, 4, 7]
