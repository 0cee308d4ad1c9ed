"""The whole accelerator through its AXI ports: results, registers, faults and recovery."""

import os
import random
from dataclasses import replace

import cocotb
from cocotb.triggers import ClockCycles
from cocotbext.axi import AxiResp

from board import ABORT, ACKNOWLEDGE, BUSY, DONE, PERIOD, Board, Error, Register
from descriptors import Combine, Mode, Transfer
from programs import INPUT_WORDS, Program, random_bytes

ROUNDS = int(os.environ.get("SKIFF_SEEDS", "2"))
PLAIN = {"max": False, "reduce": False, "wide": False, "lookup": False, "load_table": False}
ONE_PASS = {"taps": (1, 1), "depth": 1, "blocks": 1}

TIME_LIMIT = ROUNDS * 50_000 * PERIOD


def small_program(board: Board) -> Program:
    program = Program(board)
    program.add_layer(mode=Mode.DENSE, cols=3, rows=2, **PLAIN, **ONE_PASS)
    return program


async def check_recovery(board: Board) -> None:
    await board.settle()
    await small_program(board).check()


@cocotb.test(timeout_time=TIME_LIMIT)
async def random_layers(dut):
    board = await Board.start(dut)
    for k in range(ROUNDS):
        board.stall_chance = (0, 0.4, 0.1)[k % 3]
        program = Program(board)
        for _ in range(10):
            program.add_layer()
        await program.check(head=random.randrange(len(program.descriptors)))


@cocotb.test(timeout_time=TIME_LIMIT)
async def layers_at_the_limits(dut):
    board = await Board.start(dut)
    board.stall_chance = 0
    sums, line = await board.read(Register.SUMS), await board.read(Register.LINE)
    whole = {
        "width": line,
        "height": sums,
        "origin": (0, 0),
        "strides": (1, 1),
        "halve": (False, False),
    }
    layer = PLAIN | ONE_PASS | whole
    program = Program(board)
    program.add_layer(mode=Mode.DENSE, cols=32, rows=sums // 32, **layer | {"depth": 2})
    program.add_layer(mode=Mode.DEPTHWISE, cols=line, rows=3, **layer)
    await program.check()


@cocotb.test(timeout_time=TIME_LIMIT)
async def strided_transfers(dut):
    board = await Board.start(dut)
    program, lanes = Program(board), board.lanes
    area = program.place(random_bytes(INPUT_WORDS * 2 * lanes))
    for k in range(4 * ROUNDS):
        words, rows, planes = random.randint(1, 20), random.randint(1, 3), random.randint(1, 3)
        address, *steps = program.walk(rows, planes, unit=lanes)
        scratch = program.walk(words, rows, planes, unit=lanes)
        memory = (area + address, *steps)
        program.descriptors.append(Transfer(k % 2 == 1, memory, scratch, words, rows, planes))
        if len(program.descriptors) > 60:
            break
    await program.check()


@cocotb.test(timeout_time=TIME_LIMIT)
async def counters_and_stamps(dut):
    board = await Board.start(dut)
    program = Program(board)
    layers = [program.add_layer(stamp=k != 1) for k in range(3)]
    await program.check()
    cells = [d.blocks * d.passes * d.rows * d.cols for d in layers]
    fetched = len(program.descriptors) * 128 // board.lanes
    expected = {
        Register.TRANSFERS: 4,
        Register.COMPUTES: 3,
        Register.WORDS_READ: fetched + INPUT_WORDS + sum(d.filter_words for d in layers),
        Register.WORDS_WRITTEN: program.free_scratch // board.lanes - INPUT_WORDS,
        Register.ARRAY_CYCLES: sum(cells),
        Register.STAMPS: 2,
        Register.RING_HEAD: len(program.descriptors),
    }
    assert {register: await board.read(register) for register in expected} == expected
    for index, count in enumerate((cells[0], sum(cells))):
        await board.write(Register.STAMP_INDEX, index)
        cycles, array, filters, queue = [await board.read(Register.STAMP + 4 * k) for k in range(4)]
        assert array == count
        assert filters > 0
        assert queue > INPUT_WORDS  # the first layer waited for the load
        assert array + filters + queue < cycles < await board.read(Register.CYCLES)


@cocotb.test(timeout_time=TIME_LIMIT)
async def registers(dut):
    board = await Board.start(dut)
    assert await board.read(Register.ID) == 0x534B4601
    for register in list(Register)[1:7]:
        assert await board.read(register) == getattr(dut, register.name).value
    assert (await board.host.write(Register.TIMEOUT, b"\x01")).resp == AxiResp.SLVERR
    assert await board.read(Register.TIMEOUT) == 1 << 20

    await board.write(Register.IRQ_ENABLE, 0)
    await board.launch([])
    await board.settle()
    assert (await board.read(Register.STATUS), dut.irq.value) == (DONE, 0)
    await board.write(Register.IRQ_ENABLE, 1)
    assert await board.interrupt() == Error.NONE
    await board.write(Register.CONTROL, ACKNOWLEDGE)
    assert (await board.read(Register.STATUS), dut.irq.value) == (0, 0)

    await board.launch(small_program(board).encode())
    await board.write(Register.SIZE, 0)
    assert await board.interrupt() == Error.NONE
    assert await board.read(Register.SIZE) == len(board.memory.bytes)


@cocotb.test(timeout_time=TIME_LIMIT)
async def bad_descriptors(dut):
    board = await Board.start(dut)
    board.stall_chance = 0.1
    program = small_program(board)
    load, layer, store = (replace(d, after=0) for d in program.descriptors)
    lanes, size = board.lanes, len(board.memory.bytes)
    end, sums = await board.read(Register.SCRATCH_BYTES), await board.read(Register.SUMS)
    depthwise = replace(layer, mode=Mode.DEPTHWISE, cols=4, rows=3)
    unpadded = replace(layer, origin=(0, 0))
    cases = {
        Error.DESCRIPTOR: [
            replace(load, words=0),
            replace(load, memory=(1, 0, 0)),
            replace(store, scratch=(0, 1, 0, 0)),
            replace(layer, blocks=0),
            replace(layer, filter_words=0),
            replace(layer, mode=3),
            replace(layer, max=True),
            replace(layer, wide=True, lookup=True),
            replace(layer, combine=Combine.ADD, combine_scale=(1 << 16, 40)),
            replace(layer, out=(1, 0, 0, 0)),
            replace(layer, cols=sums + 1, rows=1, depth=2, width=0, filter_words=2 * lanes + 7),
            replace(depthwise, rows=2),
            replace(depthwise, halve=(True, False)),
            replace(depthwise, cols=await board.read(Register.LINE) + 1),
        ],
        Error.MEMORY_RANGE: [
            replace(load, memory=(size - lanes, 0, 0), words=2),
            replace(store, memory=(size - 6 * lanes, 3 * lanes, 0), rows=2),
            replace(store, memory=(-lanes, 0, 0)),
            replace(layer, filter_address=size - lanes),
        ],
        Error.SCRATCH_RANGE: [
            replace(load, scratch=(end - lanes, lanes, 0, 0)),
            replace(store, scratch=(lanes, -lanes, 0, 0)),
            replace(unpadded, input=(end, 0, 0, 0, 0, 0, 0)),
            replace(layer, cols=1, rows=1, out=(end, 0, 0, 0)),
        ],
        Error.FILTER_WORDS: [replace(layer, filter_words=layer.filter_words + k) for k in (-1, 1)],
    }
    for raw in (bytes(128), b"\xff" * 128, layer.encode()[:-1] + b"\x01"):
        assert await board.run([raw]) == Error.DESCRIPTOR
    for error, descriptors in cases.items():
        for descriptor in descriptors:
            assert await board.run([descriptor.encode()]) == error, descriptor
            assert await board.read(Register.TRANSFERS) == await board.read(Register.COMPUTES) == 0
        await check_recovery(board)
    await board.write(Register.RING_TAIL, 1000)
    assert await board.interrupt() == Error.DESCRIPTOR
    await check_recovery(board)


@cocotb.test(timeout_time=TIME_LIMIT)
async def bus_errors(dut):
    board = await Board.start(dut)
    program = small_program(board)
    load, layer, store = program.descriptors
    for at, error in (
        (128, Error.BUS_READ),
        (load.memory[0] + 9 * board.lanes, Error.BUS_READ),
        (layer.filter_address, Error.BUS_READ),
        (store.memory[0], Error.BUS_WRITE),
    ):
        board.memory.broken = range(at, at + 1)
        await board.launch(program.encode())
        assert await board.interrupt() == error
        await board.settle()
    board.memory.broken = range(0)
    await check_recovery(board)


@cocotb.test(timeout_time=TIME_LIMIT)
async def hangs(dut):
    board = await Board.start(dut)
    await board.write(Register.TIMEOUT, 400)
    program = small_program(board)
    load, layer, store = program.descriptors
    assert await board.run([layer.encode()]) == Error.TIMEOUT  # its load never comes
    for channel in ("ar", "r", "aw", "w", "b"):
        board.frozen = {channel}
        await ClockCycles(dut.aclk, 20)
        await board.launch([replace(store, words=40, after=0).encode(), load.encode()])
        assert await board.interrupt() == Error.TIMEOUT
        assert await board.read(Register.STATUS) & BUSY
        board.frozen = set()
        await board.settle()
    await check_recovery(board)


@cocotb.test(timeout_time=TIME_LIMIT)
async def aborts(dut):
    board = await Board.start(dut)
    board.stall_chance = 0.1
    for _ in range(ROUNDS):
        program = Program(board)
        for _ in range(4):
            program.add_layer()
        never = replace(program.descriptors[0], after=99)
        await board.launch([*program.encode(), never.encode()])
        await ClockCycles(dut.aclk, random.randrange(500, 1500))
        await board.write(Register.CONTROL, ABORT)
        assert await board.interrupt() == Error.ABORTED
        await check_recovery(board)
