// A stand-in for NVRTC. Its "cubin" is a length, then a shared library that the host's compiler has built.

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

namespace {

constexpr int SUCCESS = 0, COMPILATION_FAILED = 6;

// As NVRTC is told, nothing is contracted. The sanitizer traps where a GPU would fault, or its compiler do anything.
constexpr char COMPILE[] =
    "c++ -std=c++17 -O1 -w -shared -fPIC -fno-strict-aliasing -ffp-contract=off "
    "-fsanitize=alignment,bounds,shift,signed-integer-overflow,integer-divide-by-zero -fsanitize-undefined-trap-on-error "
    "-fvisibility-inlines-hidden -include device.h";

// The scheduler is in the driver.
constexpr char LINK[] = " -Ldriver -lcuda 2>&1";

struct Program {
  std::string source, log, image;
};

std::string read_all(FILE* file) {
  std::string bytes;
  for (int byte; (byte = getc(file)) != EOF;) bytes += char(byte);
  return bytes;
}

// The word before the parameters of the first `__global__` function.
std::string kernel_name(const std::string& source) {
  const size_t start = source.find("__global__"), end = source.rfind('(', source.find('{', start));
  const size_t first = source.rfind(' ', end) + 1;
  return source.substr(first, end - first);
}

int setting(const char* name, int otherwise) { return getenv(name) ? atoi(getenv(name)) : otherwise; }

template <class T> int give(T* to, T value) { return *to = value, SUCCESS; }
int give(char* to, const std::string& bytes) { return bytes.copy(to, bytes.size()), SUCCESS; }

}  // namespace

extern "C" {

int nvrtcVersion(int* major, int* minor) { return *minor = 0, give(major, setting("EMULATED_NVRTC", 12)); }
int nvrtcGetNumSupportedArchs(int* count) { return give(count, 1); }
int nvrtcGetSupportedArchs(int* archs) { return give(archs, 75); }
const char* nvrtcGetErrorString(int) { return "the host's compiler failed"; }

int nvrtcCreateProgram(Program** program, const char* source, const char*, int, const void*, const void*) {
  return give(program, new Program{source, "", ""});
}
int nvrtcDestroyProgram(Program** program) { return delete *program, SUCCESS; }

int nvrtcCompileProgram(Program* program, int, const char**) {
  std::string path = std::string(getenv("EMULATED_HOME")) + "/source-XXXXXX";
  FILE* source = fdopen(mkstemp(path.data()), "w");
  if (!source) return COMPILATION_FAILED;
  fprintf(source, "%s\nnamespace gf { extern \"C\" void entry(void** arguments) { call_kernel(%s, arguments); } }\n",
          program->source.c_str(), kernel_name(program->source).c_str());
  fclose(source);

  const std::string name = path.substr(path.rfind('/') + 1), output = path + ".so";
  const std::string command = "cd \"$EMULATED_HOME\" && " + (COMPILE + (" -x c++ " + name)) + " -o " + name + ".so" + LINK;
  FILE* compiler = popen(command.c_str(), "re");
  program->log = read_all(compiler);
  pclose(compiler);
  unlink(path.c_str());

  FILE* library = fopen(output.c_str(), "rb");
  if (!library) return COMPILATION_FAILED;
  const std::string bytes = read_all(library);
  const size_t size = bytes.size();
  program->image = std::string(reinterpret_cast<const char*>(&size), sizeof size) + bytes;
  fclose(library);
  unlink(output.c_str());
  return SUCCESS;
}

int nvrtcGetProgramLogSize(Program* program, size_t* size) { return give(size, program->log.size()); }
int nvrtcGetProgramLog(Program* program, char* log) { return give(log, program->log); }
int nvrtcGetCUBINSize(Program* program, size_t* size) { return give(size, program->image.size()); }
int nvrtcGetCUBIN(Program* program, char* image) { return give(image, program->image); }
int nvrtcGetPTXSize(Program* program, size_t* size) { return nvrtcGetCUBINSize(program, size); }
int nvrtcGetPTX(Program* program, char* image) { return nvrtcGetCUBIN(program, image); }

}  // extern "C"
