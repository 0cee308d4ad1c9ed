// An OpenCL library that runs nothing. It poses as the GPU that CAPTURE_DEVICE names, and writes
// the text of each program to a numbered file in CAPTURE_FOLDER.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int object;  // stands for every handle but a buffer's

static cl_int answer(const void* bytes, size_t count, size_t room, void* value, size_t* size) {
  if (value != NULL) memcpy(memset(value, 0, room), bytes, count < room ? count : room);
  if (size != NULL) *size = count;
  return CL_SUCCESS;
}

static const char* device_text(cl_uint key) {
  switch (key) {
    case CL_DEVICE_NAME: return getenv("CAPTURE_DEVICE");
    case CL_DEVICE_EXTENSIONS: return getenv("CAPTURE_EXTENSIONS");
    case CL_DEVICE_PROFILE: return "FULL_PROFILE";
    case CL_DEVICE_OPENCL_C_VERSION: return "OpenCL C 1.2";
    case CL_DEVICE_VENDOR:
    case CL_DEVICE_VERSION:
    case CL_DRIVER_VERSION:
    case CL_PLATFORM_NAME:
    case CL_PLATFORM_VERSION: return "";
    default: return NULL;
  }
}

static cl_ulong device_number(cl_uint key) {
  switch (key) {
    case CL_DEVICE_TYPE: return CL_DEVICE_TYPE_GPU;
    case CL_DEVICE_MAX_COMPUTE_UNITS: return strtoul(getenv("CAPTURE_UNITS"), NULL, 10);
    case CL_DEVICE_MAX_CLOCK_FREQUENCY: return strtoul(getenv("CAPTURE_MEGAHERTZ"), NULL, 10);
    case CL_DEVICE_LOCAL_MEM_SIZE: return 32 << 10;
    case CL_DEVICE_MAX_PARAMETER_SIZE:
    case CL_DEVICE_MAX_WORK_GROUP_SIZE: return 1024;
    case CL_DEVICE_IMAGE2D_MAX_WIDTH:
    case CL_DEVICE_IMAGE2D_MAX_HEIGHT: return 16384;
    default: return INT32_MAX;  // every capability, and plenty of memory
  }
}

static cl_int get_info(void* handle, cl_uint key, size_t room, void* value, size_t* size) {
  (void)handle;
  const char* text = device_text(key);
  if (text != NULL) return answer(text, strlen(text) + 1, room, value, size);
  const size_t sides[] = {1024, 1024, 1024};
  if (key == CL_DEVICE_MAX_WORK_ITEM_SIZES) return answer(sides, sizeof(sides), room, value, size);
  const cl_ulong number = device_number(key);
  return answer(&number, sizeof(number), room, value, size);
}

static cl_int get_group_limit(void* kernel, void* device, cl_uint key, size_t room, void* value,
                              size_t* size) {
  (void)kernel, (void)key;
  return get_info(device, CL_DEVICE_MAX_WORK_GROUP_SIZE, room, value, size);
}

static cl_int get_platforms(cl_uint room, void** handles, cl_uint* count) {
  if (room > 0) *handles = &object;
  if (count != NULL) *count = 1;
  return CL_SUCCESS;
}

static cl_int get_devices(void* platform, cl_ulong type, cl_uint room, void** handles,
                          cl_uint* count) {
  (void)platform, (void)type;
  return get_platforms(room, handles, count);
}

static void* capture_program(void* context, cl_uint count, const char** texts) {
  static atomic_int programs;
  char path[4096];
  snprintf(path, sizeof(path), "%s/%03d.cl", getenv("CAPTURE_FOLDER"), programs++);
  FILE* file = fopen(path, "w");
  for (cl_uint i = 0; i < count; ++i) fputs(texts[i], file);
  fclose(file);
  return context;
}

// Buffers hold zeros, so no kernel seems to have reported an overflow.
static void* make_buffer(void* context, cl_ulong flags, size_t bytes) {
  (void)context, (void)flags;
  return calloc(bytes, 1);
}
static void* map_buffer(void* queue, void* buffer) {
  (void)queue;
  return buffer;
}
static void* make_object(void) { return &object; }
static cl_int succeed(void) { return CL_SUCCESS; }

typedef void (*Function)(void);

// The way in which Pixel phones hand out their functions. These ignore their later arguments.
Function loadOpenCLPointer(const char* name) {  // NOLINT(readability-identifier-naming)
  const struct {
    const char* prefix;
    Function function;
  } functions[] = {
      {"clGetPlatformIDs", (Function)get_platforms},
      {"clGetDeviceIDs", (Function)get_devices},
      {"clGetPlatformInfo", (Function)get_info},
      {"clGetDeviceInfo", (Function)get_info},
      {"clGetKernelWorkGroupInfo", (Function)get_group_limit},
      {"clCreateProgramWithSource", (Function)capture_program},
      {"clCreateBuffer", (Function)make_buffer},
      {"clEnqueueMapBuffer", (Function)map_buffer},
      {"clCreate", (Function)make_object},
      {"", (Function)succeed},
  };
  size_t row = 0;
  while (strncmp(name, functions[row].prefix, strlen(functions[row].prefix)) != 0) ++row;
  return functions[row].function;
}
