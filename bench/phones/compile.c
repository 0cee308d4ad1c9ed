// compile FILE...: builds each OpenCL program for the first device. Mesa's compilers print their
// statistics to stderr, so each file's name goes there first.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <fcntl.h>
#include <stdio.h>

// rusticl waits for a program's constants to reach the GPU, and the shim makes no fences.
int drmSyncobjExportSyncFile(int device, unsigned object, int* file) {
  (void)device, (void)object;
  *file = open("/dev/null", O_RDONLY);
  return 0;
}

static char text[1 << 20];

static cl_int build(cl_context context, cl_device_id device, const char* path) {
  FILE* file = fopen(path, "r");
  if (file == NULL) return CL_INVALID_VALUE;
  const size_t size = fread(text, 1, sizeof(text), file);
  fclose(file);
  const char* start = text;
  cl_program program = clCreateProgramWithSource(context, 1, &start, &size, NULL);
  const cl_int status = clBuildProgram(program, 1, &device, "-cl-std=CL1.2 -w", NULL, NULL);
  if (status != CL_SUCCESS) {
    clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof(text), text, NULL);
    fputs(text, stderr);
  }
  clReleaseProgram(program);
  return status;
}

int main(int count, char** paths) {
  cl_platform_id platform = NULL;
  cl_device_id device = NULL;
  clGetPlatformIDs(1, &platform, NULL);
  if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 1, &device, NULL) != CL_SUCCESS) {
    fputs("Mesa has no such GPU\n", stderr);
    return 1;
  }
  clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof(text), text, NULL);
  puts(text);
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  for (int i = 1; i < count; ++i) {
    fprintf(stderr, "\nprogram %s\n", paths[i]);
    if (build(context, device, paths[i]) != CL_SUCCESS) return 1;
  }
  return 0;
}
