// Frames that the device reads where they lie, through each extension that the spy acts out.
#include "skiff/shared_buffer.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fixture.h"
#include "skiff/level_input.h"

namespace skiff::gpu::opencl {
namespace {

class SharedFrames : public OpenClTest {
 protected:
  static constexpr size_t kBytes = 4096;
  static constexpr int64_t kRowPixels = 8;

  SharedFrames() {
    EXPECT_EQ(ftruncate(descriptor, kBytes), 0);
    frame = static_cast<uint8_t*>(
        mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0));
  }
  ~SharedFrames() override {
    munmap(frame, kBytes);
    close(descriptor);
  }

  SharedBuffer share(const char* extension) {
    constexpr cl_device_info kQcomPadding = 0x40A0;
    answer(CL_DEVICE_EXTENSIONS, extension);
    answer(kQcomPadding, 64);
    return std::string_view(extension).find("hardware") != std::string::npos
               ? SharedBuffer::from_hardware_buffer(reinterpret_cast<AHardwareBuffer*>(frame),
                                                    kBytes, options)
               : SharedBuffer::from_dma_buf(descriptor, kBytes, options);
  }

  /// Paints opaque RGBA with padded rows, and returns the picture that the model is to see.
  Tensor paint() {
    const Tensor levels = random_tensor({kBytes}, 0, 255);
    for (size_t i = 0; i < kBytes; ++i)
      frame[i] = i % 4 == 3 ? 255 : static_cast<uint8_t>(levels.values<float>()[i]);
    Tensor picture(DType::kFloat32, {1, 3, 5, 6});
    int i = 0;
    for (float& value : picture.values<float>()) {
      const uint8_t level = frame[(i / 6 % 5 * kRowPixels + i % 6) * 4 + i / 30];
      value = static_cast<float>(level) / 128 - 1;
      ++i;
    }
    return picture;
  }

  const int descriptor = memfd_create("frame", 0);
  uint8_t* frame = nullptr;
  const Shape frame_shape{1, 5, kRowPixels, 4};
  const Model plain =
      model_of({{1, 3, 5, 6}}, [](const Vars& x) -> Vars { return {conv(x[0], 4, 3)}; });
  const Model model = with_level_input(plain, {.gain = std::array{0x1p-7F, 0x1p-7F, 0x1p-7F},
                                               .offset = std::array{-1.0F, -1.0F, -1.0F},
                                               .row_pixels = kRowPixels});
};

TEST_F(SharedFrames, EachNewFrameIsReadInPlace) {
  Predictor predictor(model, options);
  predictor.profile({{"input0", Tensor::zeros(DType::kUInt8, frame_shape)}});
  const long objects = spy->live_objects;
  for (const char* extension :
       {"cl_arm_import_memory_dma_buf", "cl_arm_import_memory_android_hardware_buffer",
        "cl_qcom_dmabuf_host_ptr", "cl_qcom_ion_host_ptr",
        "cl_qcom_android_ahardwarebuffer_host_ptr", "cl_khr_external_memory_dma_buf"}) {
    SCOPED_TRACE(extension);
    const SharedBuffer shared = share(extension);
    const Tensor input = shared.tensor(DType::kUInt8, frame_shape);
    spy->on_launch = [&] {
      EXPECT_EQ(spy->acquired, std::string(extension).starts_with("cl_khr"));
    };
    for (int i = 0; i < 2; ++i) {
      const Tensor picture = paint();
      EXPECT_LE(error_of(plain, {picture}, run(predictor, {input})), kHalfTolerance);
      EXPECT_EQ(spy->acquired, 0);
    }
    EXPECT_NE(predictor.profile({{"input0", input}}).front().kernel, "upload");
    EXPECT_NE(fcntl(descriptor, F_GETFD), -1) << "the descriptor stays the caller's";
  }
  EXPECT_EQ(spy->live_objects, objects);
}

TEST_F(SharedFrames, AFailedRunGivesTheFrameBack) {
  Predictor predictor(model, options);
  const SharedBuffer shared = share("cl_khr_external_memory_dma_buf");
  spy->failing_word = "NDRange";
  spy->calls_to_failure = 1;
  EXPECT_CONTAINS(error_from([&] { run(predictor, {shared.tensor(DType::kUInt8, frame_shape)}); }),
                  "out of resources");
  EXPECT_EQ(spy->acquired, 0);
}

TEST_F(SharedFrames, WhatCannotWorkIsNamed) {
  EXPECT_CONTAINS(error_from([&] { share("cl_arm_import_memory"); }), "cannot import a dma-buf");
  EXPECT_CONTAINS(error_from([&] { share("hardware"); }), "cannot import an AHardwareBuffer");
  EXPECT_CONTAINS(error_from([&] { SharedBuffer::from_dma_buf(descriptor, kBytes, {}); }), "'cpu'");
  EXPECT_CONTAINS(error_from([&] { SharedBuffer::from_dma_buf(-1, kBytes, options); }), "-1");

  const SharedBuffer shared = share("cl_qcom_dmabuf_host_ptr");
  Predictor doubler(model_of({{kFree}}, [](const Vars& x) -> Vars { return {x[0] * 2}; }), options);
  EXPECT_CONTAINS(error_from([&] { run(doubler, {shared.tensor(DType::kFloat32, {1024})}); }),
                  "has 4032");
  std::array outputs{shared.tensor(DType::kFloat32, {4})};
  EXPECT_CONTAINS(error_from([&] { doubler.run_into(std::array{filled({4}, 1)}, outputs); }),
                  "only an input");
}

}  // namespace
}  // namespace skiff::gpu::opencl
