// The Swift wrapper, on an ONNX model that is written here.
import Foundation
import Skiff
import XCTest

/// Protobuf's fields, for numbers and lengths under 128.
private func field(_ tag: UInt8, number: UInt8) -> [UInt8] { [tag << 3, number] }
private func field(_ tag: UInt8, _ parts: [UInt8]...) -> [UInt8] {
  let content = Array(parts.joined())
  return [tag << 3 | 2, UInt8(content.count)] + content
}
private func field(_ tag: UInt8, text: String) -> [UInt8] { field(tag, Array(text.utf8)) }

/// y = Relu(x), for any number of floats.
private func reluModel() -> Data {
  let shape = field(2, field(1, field(2, text: "n")))
  let floats = field(2, field(1, field(1, number: 1), shape))
  let node = field(1, field(1, text: "x"), field(2, text: "y"), field(4, text: "Relu"))
  let input = field(11, field(1, text: "x"), floats)
  let output = field(12, field(1, text: "y"), floats)
  let parts = [field(1, number: 8), field(7, node, input, output), field(8, field(2, number: 17))]
  return Data(parts.joined())
}

final class SkiffTests: XCTestCase {
  private func expectError(_ kind: SkiffError.Kind, _ words: String, _ action: () throws -> Any) {
    do {
      _ = try action()
      XCTFail("expected an error with: \(words)")
    } catch {
      XCTAssertEqual((error as? SkiffError)?.kind, kind)
      XCTAssert("\(error)".contains(words), "\(error)")
    }
  }

  func testDescribesAModel() throws {
    let model = try Model(data: reluModel())
    XCTAssertEqual(model.inputs.map { $0.name }, ["x"])
    XCTAssertEqual(model.inputs[0].shape, [-1])
    XCTAssertEqual(model.outputs[0].dtype, .float32)
    XCTAssertNil(model.metadata("absent"))
  }

  func testRunsAFileAtTwoShapes() throws {
    let file = FileManager.default.temporaryDirectory.appendingPathComponent("模型 \(UUID()).onnx")
    try reluModel().write(to: file)
    defer { try? FileManager.default.removeItem(at: file) }
    let predictor = try Predictor(Model(contentsOf: file), options: ["threads": 2, "device": "cpu"])
    let first = try predictor.run([Tensor([Float(-1), 2], shape: [2])])
    let second = try predictor.run([Tensor([Float(3), -4, 5], shape: [3])])
    XCTAssertEqual(try first[0].values(as: Float.self), [0, 2])
    XCTAssertEqual(try second[0].values(as: Float.self), [3, 0, 5])
    XCTAssertEqual(second[0].shape, [3])
    XCTAssertEqual(predictor.device, "cpu")
    XCTAssertEqual(predictor.warnings, [])
  }

  func testMistakesThrow() throws {
    let model = try Model(data: reluModel())
    expectError(.failure, "absent.onnx") { try Model(contentsOf: URL(fileURLWithPath: "absent.onnx")) }
    expectError(.invalidArgument, "treads") { try Predictor(model, options: ["treads": 2]) }
    expectError(.invalidArgument, "do not fill") { try Tensor([Float(1)], shape: [2]) }
    expectError(.invalidArgument, "found int8") { try Tensor(.int8, shape: [4]).values(as: Float.self) }
  }
}
