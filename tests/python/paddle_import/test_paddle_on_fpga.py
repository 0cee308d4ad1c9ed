"""A quantised Paddle program whose `mul` flattens a map, on the accelerator's RTL."""

import numpy as np
from operator_cases import f32, real, weight
from paddle_programs import Model, Weight, combined_parameters, old_static_mode

import skiff


def rounded(model, x, largest):
    y = model.variable()
    model.add(
        "fake_quantize_dequantize_moving_average_abs_max",
        {"X": x, "InScale": Weight(f32(largest))},
        {"Out": y, "OutScale": model.variable()},
        {"is_test": True},
    )
    return y


def rounded_weights(model, *shape):
    y = model.variable()
    outputs = {"Out": y, "OutScale": model.variable()}
    model.add("fake_quantize_dequantize_abs_max", {"X": weight(*shape)}, outputs, {})
    return y


def test_mul_over_a_flattened_map():
    with old_static_mode():
        model = Model()
        features, scores = model.variable(), model.variable()
        image = rounded(model, real(2, 3, 9, 9), 2)
        operands = {"Input": image, "Filter": rounded_weights(model, 5, 3, 3, 3)}
        model.add("conv2d", operands, {"Output": features}, {})
        operands = {"X": rounded(model, features, 9), "Y": rounded_weights(model, 5 * 7 * 7, 10)}
        model.add("mul", operands, {"Out": scores}, {"x_num_col_dims": 1})
        model.finish([scores])
        message, [from_paddle] = model.as_protobuf()
    loaded = skiff.load(message.SerializeToString(), combined_parameters(model.weights))
    predictor = skiff.Predictor(
        loaded, device="fpga:sim", fpga_configuration="small", fpga_memory="stress"
    )

    placed = [node.op for node in predictor.inspect(model.feeds).nodes if node.device == "fpga:sim"]
    assert placed == ["Conv", "Reshape", "MatMul"]
    [found] = predictor.run(model.feeds).values()
    [on_cpu] = skiff.Predictor(loaded, precision="int8").run(model.feeds).values()
    np.testing.assert_array_equal(found, on_cpu)
    # A feature that rounds the other way in Paddle's floats moves a score by one step at most.
    np.testing.assert_allclose(found, from_paddle, atol=2 * 9 / 127)
