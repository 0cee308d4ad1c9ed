"""The accelerator on a bus of cocotbext-axi models, which stall at random on every channel."""

import logging
import random
import re
from enum import IntEnum
from pathlib import Path

import cocotb
import numpy as np
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, RisingEdge, Timer, with_timeout
from cocotbext import axi

from descriptors import DESCRIPTOR_BYTES

TOP = Path(__file__).parents[1] / "rtl" / "skiff_accelerator.sv"
BASE = 0x87_6543_2000
PERIOD = 2  # in the simulator's steps


class Register(IntEnum):
    ID = 0x00
    LANES = 0x04
    SCRATCH_BYTES = 0x08
    FILTER_WORDS = 0x0C
    SUMS = 0x10
    LINE = 0x14
    QUEUE = 0x18
    CONTROL = 0x20
    STATUS = 0x24
    IRQ_ENABLE = 0x28
    TIMEOUT = 0x2C
    BASE_LOW = 0x30
    BASE_HIGH = 0x34
    SIZE = 0x38
    RING_ADDRESS = 0x3C
    RING_ENTRIES = 0x40
    RING_HEAD = 0x44
    RING_TAIL = 0x48
    TRANSFERS = 0x50
    COMPUTES = 0x54
    WORDS_READ = 0x58
    WORDS_WRITTEN = 0x5C
    CYCLES = 0x60
    ARRAY_CYCLES = 0x64
    FILTER_STALLS = 0x68
    QUEUE_STALLS = 0x6C
    STAMPS = 0x70
    STAMP_INDEX = 0x74
    STAMP = 0x80


class Error(IntEnum):
    NONE = 0
    DESCRIPTOR = 1
    MEMORY_RANGE = 2
    SCRATCH_RANGE = 3
    BUS_READ = 4
    BUS_WRITE = 5
    TIMEOUT = 6
    ABORTED = 7
    FILTER_WORDS = 8


BUSY, DONE = 1, 2
ACKNOWLEDGE, ABORT = 1, 2


class Memory:
    """The buffer behind both ports. The bus models answer an exception with SLVERR."""

    def __init__(self, size: int):
        self.bytes = np.zeros(size, np.int8)
        self.broken = range(0)
        self.strays: list[int] = []

    def _at(self, address: int, length: int) -> np.ndarray:
        offset = address - BASE
        if not 0 <= offset <= len(self.bytes) - length:
            self.strays.append(offset)
        if offset in self.broken:
            raise OSError("a broken cell")
        return self.bytes[offset : offset + length]

    async def read(self, address: int, length: int) -> bytes:
        return self._at(address, length).tobytes()

    async def write(self, address: int, data: bytes) -> None:
        self._at(address, len(data))[:] = np.frombuffer(data, np.int8)


class Board:
    def __init__(self, dut):
        self.dut = dut
        self.stall_chance = 0.3
        self.frozen: set[str] = set()  # channels of the memory ports that do not move at all
        self.lanes = 2 * len(dut.m_axi0_wstrb)
        self.memory = Memory(8192 * self.lanes)

        # The models search through all names, which under Verilator finds copies of the ports
        # that cannot be driven. cocotb remembers what was first asked for by name.
        for name in re.findall(r"put +logic.* (\w+),?$", TOP.read_text(), re.MULTILINE):
            getattr(dut, name)
        logging.getLogger(f"cocotb.{dut._name}").setLevel("ERROR")
        self.host = axi.AxiLiteMaster(axi.AxiLiteBus.from_prefix(dut, "s_axil"), dut.aclk)
        port0 = axi.AxiSlave(axi.AxiBus.from_prefix(dut, "m_axi0"), dut.aclk, target=self.memory)
        port1 = axi.AxiSlaveRead(
            axi.AxiReadBus.from_prefix(dut, "m_axi1"), dut.aclk, target=self.memory
        )
        for name in ("ar", "r", "aw", "w", "b"):
            for side in (port0.read_if, port0.write_if, port1):
                self._stall(side, name, can_freeze=True)
            for side in (self.host.read_if, self.host.write_if):
                self._stall(side, name, can_freeze=False)

    def _stall(self, side, name: str, can_freeze: bool) -> None:
        async def stall(channel) -> None:
            while True:
                frozen = can_freeze and name in self.frozen
                channel.pause = frozen or random.random() < self.stall_chance
                await Timer(PERIOD * random.choice((1, 1, 2, 3, 20)))

        if channel := getattr(side, f"{name}_channel", None):
            cocotb.start_soon(stall(channel))

    @classmethod
    async def start(cls, dut) -> "Board":
        dut.aresetn.value = 0
        cocotb.start_soon(Clock(dut.aclk, PERIOD).start())
        await ClockCycles(dut.aclk, 2)
        board = cls(dut)
        await ClockCycles(dut.aclk, 2)
        dut.aresetn.value = 1
        await board.write(Register.BASE_LOW, BASE % (1 << 32))
        await board.write(Register.BASE_HIGH, BASE >> 32)
        await board.write(Register.SIZE, len(board.memory.bytes))
        await board.write(Register.IRQ_ENABLE, 1)
        return board

    async def read(self, register: int) -> int:
        return await self.host.read_dword(register)

    async def write(self, register: int, value: int) -> None:
        await self.host.write_dword(register, value)

    async def launch(self, descriptors: list[bytes], head: int = 0) -> None:
        """Writes a ring at the start of the buffer, and rings the doorbell."""
        entries = len(descriptors) + 1
        ring = self.memory.bytes[: entries * DESCRIPTOR_BYTES].reshape(entries, -1)
        for k, descriptor in enumerate(descriptors):
            ring[(head + k) % entries] = np.frombuffer(descriptor, np.int8)
        await self.write(Register.RING_ENTRIES, entries)
        await self.write(Register.RING_HEAD, head)
        await self.write(Register.RING_TAIL, (head - 1) % entries)

    async def interrupt(self) -> Error:
        if not self.dut.irq.value:
            await with_timeout(RisingEdge(self.dut.irq), 50_000 * PERIOD)
        return Error(await self.read(Register.STATUS) >> 8)

    async def settle(self) -> None:
        for _ in range(500):
            if not await self.read(Register.STATUS) & BUSY:
                assert not self.memory.strays, "the device left its buffer"
                return
        raise AssertionError("the device stays busy")

    async def run(self, descriptors: list[bytes], head: int = 0) -> Error:
        await self.launch(descriptors, head)
        error = await self.interrupt()
        await self.settle()
        return error
