// Dense, row-major arrays, and the types of their elements.
import CSkiff

/// In the order of the C interface's numbers.
public enum DType: Int32, Sendable {
  case float32, float16, bfloat16, float64
  case int8, int16, int32, int64
  case uint8, uint16, uint32, uint64
  case bool
}

/// A Swift type that is laid out as one kind of element.
public protocol Scalar { static var dtype: DType { get } }

extension Float: Scalar { public static var dtype: DType { .float32 } }
extension Double: Scalar { public static var dtype: DType { .float64 } }
extension Int8: Scalar { public static var dtype: DType { .int8 } }
extension Int16: Scalar { public static var dtype: DType { .int16 } }
extension Int32: Scalar { public static var dtype: DType { .int32 } }
extension Int64: Scalar { public static var dtype: DType { .int64 } }
extension UInt8: Scalar { public static var dtype: DType { .uint8 } }
extension UInt16: Scalar { public static var dtype: DType { .uint16 } }
extension UInt32: Scalar { public static var dtype: DType { .uint32 } }
extension UInt64: Scalar { public static var dtype: DType { .uint64 } }
extension Bool: Scalar { public static var dtype: DType { .bool } }
#if arch(arm64)
  extension Float16: Scalar { public static var dtype: DType { .float16 } }
#endif

public final class Tensor {
  let handle: OpaquePointer

  init(owning handle: OpaquePointer) { self.handle = handle }
  deinit { skiff_tensor_destroy(handle) }

  /// Zeros, which `withUnsafeMutableBytes` can fill in place.
  public convenience init(_ dtype: DType, shape: [Int]) throws {
    let sizes = shape.map { Int64($0) }
    let handle = try make { skiff_tensor_create(dtype.rawValue, sizes, Int32(sizes.count), &$0) }
    self.init(owning: handle)
  }

  /// A copy of `values`, which must fill the shape.
  public convenience init<T: Scalar>(_ values: [T], shape: [Int]) throws {
    try self.init(T.dtype, shape: shape)
    guard values.count * MemoryLayout<T>.stride == skiff_tensor_bytes(handle) else {
      throw SkiffError(
        kind: .invalidArgument, description: "\(values.count) values do not fill the shape \(shape)")
    }
    withUnsafeMutableBytes { bytes in values.withUnsafeBytes { bytes.copyMemory(from: $0) } }
  }

  public var dtype: DType { DType(rawValue: skiff_tensor_dtype(handle))! }

  public var shape: [Int] {
    withExtendedLifetime(self) { sizes(skiff_tensor_shape(handle), rank: skiff_tensor_rank(handle)) }
  }

  /// A copy of the elements. Throws unless T is their type.
  public func values<T: Scalar>(as type: T.Type = T.self) throws -> [T] {
    guard dtype == T.dtype else {
      throw SkiffError(kind: .invalidArgument, description: "expected \(T.dtype), found \(dtype)")
    }
    return withUnsafeMutableBytes { Array($0.bindMemory(to: T.self)) }
  }

  public func withUnsafeMutableBytes<Result>(
    _ body: (UnsafeMutableRawBufferPointer) throws -> Result
  ) rethrows -> Result {
    defer { withExtendedLifetime(self) {} }
    return try body(.init(start: skiff_tensor_data(handle), count: skiff_tensor_bytes(handle)))
  }
}

func sizes(_ first: UnsafePointer<Int64>?, rank: Int32) -> [Int] {
  UnsafeBufferPointer(start: first, count: Int(rank)).map { Int($0) }
}
