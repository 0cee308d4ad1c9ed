// Failures of the C interface, as Swift errors.
import CSkiff
import Foundation

public struct SkiffError: LocalizedError, CustomStringConvertible {
  /// The C interface's statuses.
  public enum Kind: Int32, Sendable {
    /// A bad model, input or option value, or a failing device.
    case failure = 1
    /// A valid model that needs what this library lacks.
    case unsupported
    case invalidArgument
    case cancelled
  }

  public let kind: Kind
  /// Names the cause.
  public let description: String

  public var errorDescription: String? { description }
}

func check(_ status: skiff_status) throws {
  if status == 0 { return }
  throw SkiffError(
    kind: SkiffError.Kind(rawValue: status) ?? .failure,
    description: String(cString: skiff_last_error()))
}

/// The handle that a call stores through its last argument.
func make(_ call: (inout OpaquePointer?) -> skiff_status) throws -> OpaquePointer {
  var handle: OpaquePointer?
  try check(call(&handle))
  return handle!
}
