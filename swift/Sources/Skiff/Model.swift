// A loaded network, and what it declares.
import CSkiff
import Foundation

/// A model's input or output.
public struct TensorInfo: Equatable, Sendable {
  public let name: String
  public let dtype: DType
  /// -1 marks a free dimension. Nil where the file does not even fix the rank.
  public let shape: [Int]?
}

/// Immutable, so threads may share one. Its predictors share its weights.
public final class Model: @unchecked Sendable {
  let handle: OpaquePointer

  /// Opens a file, a folder, or the prefix that a model's files share.
  public init(contentsOf url: URL) throws {
    guard url.isFileURL else {
      throw SkiffError(kind: .invalidArgument, description: "\(url) is not a file's URL")
    }
    handle = try make { skiff_model_load(url.path, nil, &$0) }
  }

  /// Opens a model of one file from memory, which is copied.
  public init(data: Data) throws {
    handle = try data.withUnsafeBytes { (bytes: UnsafeRawBufferPointer) in
      try make { skiff_model_load_memory(bytes.baseAddress, bytes.count, nil, 0, nil, &$0) }
    }
  }

  deinit { skiff_model_destroy(handle) }

  public var inputs: [TensorInfo] {
    describe(skiff_model_input_count(handle)) { skiff_model_input(handle, $0, &$1) }
  }

  public var outputs: [TensorInfo] {
    describe(skiff_model_output_count(handle)) { skiff_model_output(handle, $0, &$1) }
  }

  /// The value that the file carries under `key`.
  public func metadata(_ key: String) -> String? {
    withExtendedLifetime(self) { skiff_model_metadata(handle, key).map { String(cString: $0) } }
  }

  private func describe(
    _ count: Int, by query: (Int, inout skiff_tensor_info) -> skiff_status
  ) -> [TensorInfo] {
    defer { withExtendedLifetime(self) {} }
    return (0..<count).map { index -> TensorInfo in
      var info = skiff_tensor_info()
      let status = query(index, &info)
      precondition(status == 0, "only an index out of range fails")
      return TensorInfo(
        name: String(cString: info.name), dtype: DType(rawValue: info.dtype)!,
        shape: info.rank < 0 ? nil : sizes(info.shape, rank: info.rank))
    }
  }
}
