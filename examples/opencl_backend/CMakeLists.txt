# A backend that is built outside tanglewood's tree; docs/extending.md walks through it.
cmake_minimum_required(VERSION 3.25)
project(opencl_backend LANGUAGES C)

find_package(OpenCL 2.1 REQUIRED)
find_package(Python REQUIRED COMPONENTS Interpreter)
execute_process(COMMAND ${Python_EXECUTABLE} -c "import tanglewood; print(tanglewood.get_include())"
  OUTPUT_VARIABLE tanglewood_include OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)

add_library(opencl_backend MODULE backend.c)
target_include_directories(opencl_backend PRIVATE ${tanglewood_include})
target_link_libraries(opencl_backend PRIVATE OpenCL::OpenCL)
