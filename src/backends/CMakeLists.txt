# A backend is one folder, and one line here. None needs its vendor's tools to be built.
string(COMPARE EQUAL ${CMAKE_SYSTEM_NAME} Linux on_linux)
option(USE_CUDA "Build the CUDA backend" ${on_linux})
option(USE_SYCL "Build the SYCL backend" ${on_linux})

tanglewood_add_sources(cpu)
add_subdirectory(plugin)
if(USE_CUDA)
  tanglewood_add_sources(cuda)
endif()
tanglewood_add_sources(metal)
if(USE_SYCL)
  add_subdirectory(sycl)
endif()
