// Runs a model on a device.
import CSkiff

/// The value of an option. A literal is enough: `["threads": 2, "precision": "fp16"]`.
public enum Option: ExpressibleByStringLiteral, ExpressibleByIntegerLiteral,
  ExpressibleByFloatLiteral, ExpressibleByBooleanLiteral
{
  case text(String)
  case number(Double)

  public init(stringLiteral value: String) { self = .text(value) }
  public init(integerLiteral value: Int) { self = .number(Double(value)) }
  public init(floatLiteral value: Double) { self = .number(value) }
  public init(booleanLiteral value: Bool) { self = .number(value ? 1 : 0) }
}

/// One thread at a time may use a predictor, and it may move between threads.
public final class Predictor {
  public let model: Model
  private let handle: OpaquePointer

  public init(_ model: Model, options: [String: Option] = [:]) throws {
    let settings = try make { skiff_options_create(&$0) }
    defer { skiff_options_destroy(settings) }
    for (name, option) in options {
      switch option {
      case .text(let text): try check(skiff_options_set_text(settings, name, text))
      case .number(let number): try check(skiff_options_set_number(settings, name, number))
      }
    }
    self.model = model
    handle = try make { skiff_predictor_create(model.handle, settings, &$0) }
  }

  deinit { skiff_predictor_destroy(handle) }

  /// Both lists are in the model's order. The outputs are new, so a later run leaves them alone.
  public func run(_ inputs: [Tensor]) throws -> [Tensor] {
    defer { withExtendedLifetime((self, inputs)) {} }
    let given: [OpaquePointer?] = inputs.map { $0.handle }
    let count = skiff_model_output_count(model.handle)
    var made = [OpaquePointer?](repeating: nil, count: count)
    try check(skiff_predictor_run(handle, given, given.count, &made, count))
    return made.map { Tensor(owning: $0!) }
  }

  /// The one call that another thread may make during a run, which then throws soon.
  public func cancel() { skiff_predictor_cancel(handle) }

  /// Drops the cached plans and their memory, as after a memory warning.
  public func trim() throws { try check(skiff_predictor_trim(handle)) }

  /// The device in use, such as "cpu".
  public var device: String {
    withExtendedLifetime(self) { String(cString: skiff_predictor_device(handle)) }
  }

  /// What Skiff did other than what was asked.
  public var warnings: [String] {
    defer { withExtendedLifetime(self) {} }
    var all: [String] = []
    while let text = skiff_predictor_warning(handle, all.count) { all.append(String(cString: text)) }
    return all
  }
}
