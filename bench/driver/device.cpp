#include "device.h"

#include <array>

#include "platform/library.h"

namespace skiff::bench {
namespace {

// The loader is opened on first use, so that the driver also serves machines that have none.
template <class Function>
Function* find_function(const char* name) {
  std::string cause;
  const auto library = platform::Library::open("libOpenCL.so.1", cause);
  if (!library) throw Error("cannot load OpenCL: " + cause);
  auto* function = library->find<Function>(name);
  if (function == nullptr) throw Error(std::string("the OpenCL library lacks ") + name);
  return function;
}

#define OPENCL(name) find_function<decltype(name)>(#name)

void check(cl_int status, const std::string& action) {
  if (status != CL_SUCCESS) {
    throw Error("cannot " + action + ": OpenCL status " + std::to_string(status));
  }
}

std::string text_of(cl_device_id device, cl_device_info property) {
  std::array<char, 1024> text{};
  check(OPENCL(clGetDeviceInfo)(device, property, text.size() - 1, text.data(), nullptr),
        "describe a device");
  return text.data();
}

cl_device_id find_device(const std::string& wanted) {
  constexpr cl_uint kMost = 32;
  std::array<cl_platform_id, kMost> platforms{};
  check(OPENCL(clGetPlatformIDs)(kMost, platforms.data(), nullptr), "find a platform");
  for (const cl_device_type type :
       std::array<cl_device_type, 2>{CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_ALL}) {
    for (cl_platform_id platform : platforms) {
      if (platform == nullptr) break;
      std::array<cl_device_id, kMost> devices{};
      const cl_int status = OPENCL(clGetDeviceIDs)(platform, type, kMost, devices.data(), nullptr);
      if (status != CL_DEVICE_NOT_FOUND) check(status, "list devices");
      for (cl_device_id device : devices) {
        if (device == nullptr) break;
        if (text_of(device, CL_DEVICE_NAME).find(wanted) != std::string::npos) return device;
      }
    }
  }
  throw Error("no OpenCL device has '" + wanted + "' in its name");
}

}  // namespace

Device::Device(const std::string& wanted)
    : device_(find_device(wanted)),
      context_(nullptr, OPENCL(clReleaseContext)),
      queue_(nullptr, OPENCL(clReleaseCommandQueue)) {
  cl_int status = CL_SUCCESS;
  context_.reset(OPENCL(clCreateContext)(nullptr, 1, &device_, nullptr, nullptr, &status));
  check(status, "create a context");
  queue_.reset(OPENCL(clCreateCommandQueue)(context_.get(), device_, 0, &status));
  check(status, "create a queue");
}

std::string Device::description() const {
  return text_of(device_, CL_DEVICE_NAME) + ", driver " + text_of(device_, CL_DRIVER_VERSION);
}

Tensor Device::upload(const Tensor& tensor) {
  cl_int status = CL_SUCCESS;
  cl_mem buffer =
      OPENCL(clCreateBuffer)(context_.get(), CL_MEM_READ_WRITE, tensor.bytes(), nullptr, &status);
  check(status, "create a buffer");
  buffers_.emplace_back(buffer, OPENCL(clReleaseMemObject));
  check(OPENCL(clEnqueueWriteBuffer)(queue_.get(), buffer, CL_TRUE, 0, tensor.bytes(),
                                     tensor.data(), 0, nullptr, nullptr),
        "write a buffer");
  return Tensor::view_opencl(tensor.dtype(), tensor.shape(), buffer);
}

Tensor Device::download(const Tensor& tensor) const {
  if (tensor.opencl_buffer() == nullptr) throw Error("an output did not stay on the device");
  Tensor copy(tensor.dtype(), tensor.shape());
  check(OPENCL(clEnqueueReadBuffer)(queue_.get(), static_cast<cl_mem>(tensor.opencl_buffer()),
                                    CL_TRUE, 0, copy.bytes(), copy.data(), 0, nullptr, nullptr),
        "read a buffer");
  return copy;
}

void Device::finish() const {
  static const auto kFinish = OPENCL(clFinish);  // timed, so it is looked up only once
  if (const cl_int status = kFinish(queue_.get())) check(status, "finish the queue");
}

}  // namespace skiff::bench
