# The library only finds and loads the SYCL plug-ins. They, and the kernels as SPIR-V, are the
# target `sycl`, which is left out when its tools are missing. A build in place makes it only on
# request, since any change to a kernel repeats a part of it.
target_sources(tanglewood PRIVATE backend.cpp)

find_package(Python 3.10 COMPONENTS Interpreter)
foreach(version 15 16 17 18 19 20 21)
  find_program(clang_${version} clang-${version})
  find_program(translator_${version} llvm-spirv-${version})
  if(clang_${version} AND translator_${version})
    set(TANGLEWOOD_SPIRV_CLANG ${clang_${version}} CACHE FILEPATH "clang, to compile kernels")
    set(TANGLEWOOD_SPIRV_TRANSLATOR ${translator_${version}} CACHE FILEPATH "Its llvm-spirv")
    break()
  endif()
endforeach()
if(NOT (Python_FOUND AND TANGLEWOOD_SPIRV_CLANG AND TANGLEWOOD_SPIRV_TRANSLATOR))
  message(STATUS "SYCL is left out: it needs Python, and clang and llvm-spirv of one version")
  return()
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
target_link_libraries(list_programs PRIVATE tanglewood)
add_custom_target(spirv ${by_default}
  COMMAND Python::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/tools/build_spirv.py
    --lister $<TARGET_FILE:list_programs> --clang ${TANGLEWOOD_SPIRV_CLANG}
    --translator ${TANGLEWOOD_SPIRV_TRANSLATOR} --cache ${cache} --output ${modules}
  COMMENT "Compiling the kernels to SPIR-V"
  VERBATIM)
tanglewood_install_beside_library(DIRECTORY ${modules})

# One plug-in for each major version of libsycl that these prefixes, or Python's own, hold.
set(TANGLEWOOD_SYCL_PREFIXES $ENV{TANGLEWOOD_SYCL_PREFIXES} CACHE STRING
  "Prefixes in which intel-sycl-rt is installed, separated by colons")
execute_process(COMMAND ${Python_EXECUTABLE} -c "import sys; print(sys.prefix)"
  OUTPUT_VARIABLE python_prefix OUTPUT_STRIP_TRAILING_WHITESPACE)
string(REPLACE ":" ";" prefixes "${TANGLEWOOD_SYCL_PREFIXES}")
foreach(prefix IN LISTS prefixes python_prefix)
  foreach(major 8 9)
    set(plugin tanglewood_sycl${major})
    if(TARGET ${plugin} OR NOT EXISTS ${prefix}/lib/libsycl.so.${major})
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
  message(STATUS "SYCL is left out: it needs the intel-sycl-rt wheel")
endif()
