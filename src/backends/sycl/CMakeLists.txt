# The library only finds and loads the SYCL plug-ins. They, and the kernels as SPIR-V, are the
# target `sycl`, which is left out when its tools are missing. A build in place makes it only on
# request, since any change to a kernel repeats a part of it.
target_sources(engine PRIVATE backend.cpp)

if("$ENV{TANGLEWOOD_SYCL}" STREQUAL 0)
  return()
endif()
function(leave_out needs)
  if("$ENV{TANGLEWOOD_SYCL}" STREQUAL 1)
    message(FATAL_ERROR "TANGLEWOOD_SYCL is 1, but SYCL needs x86-64 Linux and ${needs}: "
      "see docs/sycl.md")
  endif()
  message(STATUS "SYCL is left out: it needs ${needs}")
endfunction()

find_package(Python 3.10 COMPONENTS Interpreter)
if(NOT Python_FOUND)
  leave_out(Python)
  return()
endif()

# Intel's wheels put their files in a prefix. Under pip, Python's path leads to the prefix of the
# build's requirements, and Python's own prefix is the user's, with the libsycl of their torch.
set(TANGLEWOOD_SYCL_PREFIXES $ENV{TANGLEWOOD_SYCL_PREFIXES} CACHE STRING
  "Prefixes in which Intel's wheels are installed, separated by colons")
execute_process(COMMAND ${Python_EXECUTABLE} -c [[
import os, sys
on_path = [os.path.normpath(f"{p}/../../..") for p in sys.path if p.endswith("-packages")]
print(*on_path, sys.prefix, sep=":")]]
  OUTPUT_VARIABLE python_prefixes OUTPUT_STRIP_TRAILING_WHITESPACE)
string(REGEX MATCHALL "[^:]+" prefixes "${TANGLEWOOD_SYCL_PREFIXES}:${python_prefixes}")

set(TANGLEWOOD_SPIRV_CLANG "" CACHE FILEPATH "A clang to compile kernels, in place of Intel's")
set(TANGLEWOOD_SPIRV_TRANSLATOR "" CACHE FILEPATH "Its llvm-spirv")
if(TANGLEWOOD_SPIRV_CLANG AND TANGLEWOOD_SPIRV_TRANSLATOR)
  set(compiler --programs ${TANGLEWOOD_SPIRV_CLANG} ${TANGLEWOOD_SPIRV_TRANSLATOR})
else()
  # That of intel-opencl-rt 2026.2. Earlier ones cannot be kept from using SPIR-V's extensions.
  list(TRANSFORM prefixes APPEND "/lib/libcommon_clang.so.2026.22.*" OUTPUT_VARIABLE patterns)
  file(GLOB libraries ${patterns})
  if(NOT libraries)
    leave_out("the wheel intel-opencl-rt 2026.2")
    return()
  endif()
  list(GET libraries 0 library)
  set(compiler --library ${library})
endif()
if(NOT TANGLEWOOD_IN_PLACE)
  set(by_default ALL)
endif()

set(cache ${CMAKE_CURRENT_BINARY_DIR}/cache)
if(DEFINED ENV{TANGLEWOOD_SPIRV_CACHE})
  set(cache $ENV{TANGLEWOOD_SPIRV_CACHE})
endif()
set(modules $<TARGET_FILE_DIR:tanglewood>/spirv)
add_executable(list_programs EXCLUDE_FROM_ALL tools/list_programs.cpp)
target_link_libraries(list_programs PRIVATE engine)
add_custom_target(spirv ${by_default}
  COMMAND Python::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/tools/build_spirv.py
    --lister $<TARGET_FILE:list_programs> ${compiler} --cache ${cache} --output ${modules}
  COMMENT "Compiling the kernels to SPIR-V"
  VERBATIM)
tanglewood_install_beside_library(DIRECTORY ${modules})

# One plug-in for each major version of libsycl that the prefixes hold with its headers.
foreach(prefix IN LISTS prefixes)
  foreach(major 8 9)
    set(plugin tanglewood_sycl${major})
    if(TARGET ${plugin} OR NOT EXISTS ${prefix}/lib/libsycl.so.${major}
        OR NOT EXISTS ${prefix}/include/sycl/sycl.hpp)
      continue()
    endif()
    add_library(${plugin} MODULE plugin/plugin.cpp)
    target_include_directories(${plugin} PRIVATE ${PROJECT_SOURCE_DIR}/include)
    # The headers of version 8 keep OpenCL's in sycl/.
    target_include_directories(${plugin} SYSTEM PRIVATE ${prefix}/include ${prefix}/include/sycl)
    target_compile_definitions(${plugin} PRIVATE SYCL_DISABLE_FSYCL_SYCLHPP_WARNING)
    # What replaces the deprecated calls is missing from version 8.
    target_compile_options(${plugin} PRIVATE -Wall -Wextra -Wno-deprecated-declarations)
    target_link_libraries(${plugin} PRIVATE ${prefix}/lib/libsycl.so.${major})
    # The library loads libsycl first, so the plug-in must not name a folder for it.
    set_target_properties(${plugin} PROPERTIES
      CXX_VISIBILITY_PRESET hidden
      BUILD_WITH_INSTALL_RPATH ON
      INSTALL_RPATH ""
      EXCLUDE_FROM_ALL ${TANGLEWOOD_IN_PLACE}
      LIBRARY_OUTPUT_DIRECTORY $<TARGET_FILE_DIR:tanglewood>)
    if(major EQUAL 8) # clang-tidy cannot parse its headers
      set_target_properties(${plugin} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
    endif()
    tanglewood_install_beside_library(TARGETS ${plugin})
    list(APPEND plugins ${plugin})
  endforeach()
endforeach()
if(plugins)
  add_custom_target(sycl DEPENDS spirv ${plugins})
else()
  leave_out("the wheel intel-sycl-rt")
endif()
