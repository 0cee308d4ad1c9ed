"""Running models."""

import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

from numpy.typing import NDArray

from skiff import _native
from skiff._arrays import Array, native_inputs
from skiff._errors import Warner
from skiff._model import Model, Source, as_model
from skiff._options import ExtraOptions, native_options
from skiff._report import MemoryUse, PeakRates, PlanReport, StepProfile, TensorInfo, plan_report

if TYPE_CHECKING:
    from typing_extensions import Unpack  # in typing only from Python 3.11

Inputs: TypeAlias = Mapping[str, Array] | Array


class Predictor:
    """Runs a model on a device.

    Any input shape that the model allows may come on any call. Calls release the GIL. Threads
    that share a predictor take turns; to run side by side, give each its own from one Model.
    Whatever Skiff does other than what was asked is reported once, as a RuntimeWarning.
    A predictor can be pickled, with its model, and keeps working in a forked child.

    Args:
        model: A Model, or anything that `skiff.load` takes.
        device: "cpu", "opencl", "opencl:N", "fpga", "fpga:sim", "reference", or "auto", which
            measures and remembers.
        precision: "fp32", "fp16", "bf16" or "int8". The default is fp32 on the CPU. On OpenCL it
            is fp16, checked against fp32, with the layers that need it kept in fp32.
        threads: 0 takes the fast cores that this process may use.
        strict: Make an error of any compute node that would leave the device.
        options: The others of docs/options.md, such as `cache_dir` and `tune_seconds`.
    """

    def __init__(
        self,
        model: Model | Source,
        device: str = "cpu",
        precision: str | None = None,
        threads: int = 0,
        strict: bool = False,
        **options: "Unpack[ExtraOptions]",
    ) -> None:
        settings = native_options(
            device=device, precision=precision, threads=threads, strict=strict, **options
        )
        self._model = as_model(model)
        self._reopen = functools.partial(
            type(self), self._model, device, precision, threads, strict, **options
        )
        self._input_names = [name for name, _, _ in self._model._native.inputs()]
        self._native = _native.make_predictor(self._model._native, settings)
        self._warn = Warner(depth=1)
        self._warn(self._native.warnings())

    def __reduce__(self) -> tuple[Any, ...]:
        return self._reopen, ()

    @property
    def model(self) -> Model:
        return self._model

    @property
    def inputs(self) -> list[TensorInfo]:
        return self._model.inputs

    @property
    def outputs(self) -> list[TensorInfo]:
        return self._model.outputs

    @property
    def device(self) -> str:
        """The device in use, such as "opencl:0". With "auto" it is the CPU at first."""
        return self._native.device()

    @property
    def precision(self) -> str:
        """The precision in use, such as "fp16"."""
        return self._native.precision()

    def run(self, inputs: Inputs) -> dict[str, NDArray[Any]]:
        """Returns the outputs by name, in the model's order. The caller owns them.

        Args:
            inputs: Arrays by name, or one array for a model with one input. NumPy's and any that
                speak DLPack will do, with any strides, but each type must be the model's own.
        """
        outputs, messages = self._native.run(self._feed(inputs))
        self._warn(messages)
        return outputs

    def profile(self, inputs: Inputs) -> list[StepProfile]:
        """Runs once and times every step."""
        steps = self._native.profile(self._feed(inputs))
        self._warn(self._native.warnings())
        return [StepProfile(*step) for step in steps]

    def inspect(self, inputs: Inputs) -> PlanReport:
        """Runs once and tells what ran where, and why."""
        plan = self._native.inspect(self._feed(inputs))
        self._warn(self._native.warnings())
        return plan_report(plan)

    def memory(self) -> MemoryUse:
        """The bytes held now, on the host and on the device."""
        return MemoryUse(*self._native.memory())

    def peak_rates(self) -> PeakRates:
        """Measures the device's ceilings, which takes a fraction of a second."""
        return PeakRates(*self._native.peak_rates())

    def trim(self) -> None:
        """Drops the cached plans and their memory. The next run plans again."""
        self._native.trim()

    def cancel(self) -> None:
        """Makes the run that another thread is in stop soon and raise Error."""
        self._native.cancel()

    def _feed(self, inputs: Inputs) -> "list[_native.Input]":
        return native_inputs(self._input_names, inputs)
